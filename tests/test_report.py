"""The report, as a file and in a real browser."""

import os
import re
import shutil

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file, make_moons

import svmqp as sq
from svmqp.teach import report

X, SIDES = make_moons(40, noise=0.25, random_state=0)
LABELS, NAMES = np.array(["<i>$a_1$", "好瓜 & co"]), ["密度 <x>", "$_cost$"]
TITLE, NOTE = "</title><b>$5_000</b> 西瓜", "Dropped <none> & kept {{ all }}."


def residual_rows(html):
    """The sortable table's cells, by their headings."""
    table = html.partition('<table id="residuals">')[2]
    headings = re.findall(r">([^<]+)</button>", table)
    rows = re.findall(r"<tr>(<td.*)</tr>", table)
    return [dict(zip(headings, re.findall(r"<td[^>]*>([^<]*)</td>", row), strict=True)) for row in rows]


@pytest.fixture(scope="module")
def solution():
    return sq.c_svc(X, LABELS[SIDES], sq.RBF(1), C=12).solve("smo")


@pytest.fixture(scope="module")
def page(solution, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "r.html"
    return report(solution, path, title=TITLE, feature_names=NAMES, notes=[NOTE])


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "disable-dev-shm-usage"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def visit(browser, page, width=1280):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(page.as_uri())
    return lambda script: browser.execute_script(f"const all = s => [...document.querySelectorAll(s)]; return {script}")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_and_needs_no_network(browser, page, width):
    ask = visit(browser, page, width)
    assert ask("document.documentElement.scrollWidth") <= width
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert "://" not in page.read_text(encoding="utf-8")
    assert browser.get_log("browser") == []
    tops = ask("['#verdict', 'img', '#derivation math', '#residuals'].map(s => all(s)[0].getBoundingClientRect().top)")
    assert tops == sorted(tops)
    assert tops[0] < 200
    assert ask("all('img').map(image => image.naturalWidth)") == [840] * 5
    # A fraction is typeset if its numerator stands above its denominator.
    above, below = ask("[...all('mfrac')[0].children].map(part => part.getBoundingClientRect().top)")
    assert above < below


def test_the_users_words_show_as_typed(browser, page):
    ask = visit(browser, page)
    assert browser.title == ask("all('h1')[0].innerText") == TITLE
    assert ask("all('#notes')[0].innerText") == NOTE
    assert all(word in ask("all('#derivation')[0].innerText") for word in [*LABELS, *NAMES])
    assert ask("all('#residuals td:nth-child(2)').map(cell => cell.innerText)") == LABELS[SIDES].tolist()


@pytest.mark.parametrize("heading, column", [("α", "alpha"), ("f(x)", "f"), ("stationarity", "stationarity")])
def test_a_click_sorts_by_number_and_a_second_reverses(browser, page, solution, heading, column):
    ask, values = visit(browser, page), solution.table()[column].to_numpy()
    for expected in np.sort(values)[::-1], np.sort(values):
        browser.find_element("xpath", f"//button[text()='{heading}']").click()
        points = ask("all('#residuals td:first-child').map(cell => +cell.innerText)")
        np.testing.assert_array_equal(values[points], expected)


def test_a_click_sorts_words(browser, page):
    ask = visit(browser, page)
    browser.find_element("xpath", "//button[text()='case']").click()
    cases = ask("all('#residuals td:nth-child(5)').map(cell => cell.innerText)")
    assert list(dict.fromkeys(cases)) == ["zero", "free", "bounded"]
    assert cases == sorted(cases, reverse=True)


def test_a_large_uncertified_problem_lists_its_worst_points():
    points, sides = make_moons(1500, noise=0.3, random_state=0)
    with pytest.warns(sq.NotCertifiedWarning):
        stopped = sq.c_svc(points, sides, sq.RBF(1)).solve("smo", max_iter=20)
    html = report(stopped)
    assert 'class="failed">NOT certified' in html
    assert "The 500 of 1,500 variables" in html
    worst, listed = stopped.table().iloc[:, -4:].max(axis=1), [int(row["point"]) for row in residual_rows(html)]
    assert worst[listed].min() >= worst.drop(listed).max() > 0


def test_several_classes_list_the_callers_rows():
    labels = np.resize(["a", "b", "c"], 40)
    rows = residual_rows(report(sq.one_vs_one(X, labels, sq.RBF(1))))
    assert len(rows) == 80
    assert all(row["label"] == labels[int(row["point"])] and row["label"] in row["problem"].split() for row in rows)


def test_twins_and_added_multipliers_are_named():
    dual = sq.epsilon_svr(X[:5], X[:5, 0], sq.RBF(1)).known_values([[0, 0]], 1.0)
    rows = residual_rows(report(dual.penalized(cp.sum_squares(dual.alpha))))
    assert [row["variable"] for row in rows] == ["α"] * 5 + ["α*"] * 5 + ["lower bound 0", "upper bound 0"]
    assert [row["point"] for row in rows] == [*"0123401234", "", ""]


def test_plots_that_cannot_apply_are_left_out():
    html = report(sq.one_class(sq.RBF(1)(X), sq.Precomputed()))
    assert "The eigenvalues of the Gram matrix" in html
    assert "The training points and the model" not in html


def test_bad_input_names_the_way_out(solution, tmp_path):
    with pytest.raises(sq.InputError, match="Cannot write"):
        report(solution, tmp_path / "missing" / "r.html")
    with pytest.raises(sq.InputError, match="must list 2 names"):
        report(solution, tmp_path / "r.html", feature_names=["one"])
    with pytest.raises(sq.InputError, match="file's name"):
        report(solution, 3)
    with pytest.raises(sq.InputError, match="dual or its solution"):
        report(solution.model)
    assert not list(tmp_path.iterdir())


def test_a9a_stays_small(data_folder, tmp_path):
    points, labels = load_svmlight_file(data_folder / "libsvm" / "a9a")
    path = report(sq.c_svc(points, labels, sq.RBF(0.05)).solve("smo", 1e-3), tmp_path / "a9a.html")
    assert path.stat().st_size < 5e6
    assert len(residual_rows(path.read_text(encoding="utf-8"))) == 500
