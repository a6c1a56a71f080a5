"""The report, as a file and in real browsers."""

# ruff: noqa: F811

import base64
import io
import re
import shutil
import subprocess

import cvxpy as cp
import matplotlib.image
import matplotlib.style
import numpy as np
import pytest
import scipy.sparse as sp
from browsers import browser, errors, visit  # noqa: F401
from sklearn.datasets import load_svmlight_file, make_moons

import svmqp as sq
from svmqp.teach import Source, explain, report
from svmqp.teach.plots.fonts import can_draw

X, SIDES = make_moons(40, noise=0.25, random_state=0)
LABELS, NAMES = np.array(["<i>$a_1$", "好瓜 & co"]), ["密度 <x>", "$_cost$"]
TITLE, NOTE = "</title><b>$5_000</b> 西瓜", "Dropped <none> & kept {{ all }}."


def residual_rows(html):
    """The sortable table's cells, by their headings."""
    table = html.partition('<table id="residuals"')[2]
    headings = re.findall(r">([^<]+)</th>", table)
    rows = re.findall(r"<tr [^>]*>(<td.*)</tr>", table)
    return [dict(zip(headings, re.findall(r"<td[^>]*>([^<]*)</td>", row), strict=True)) for row in rows]


@pytest.fixture(scope="module")
def solution():
    return sq.c_svc(X, LABELS[SIDES], sq.RBF(1), C=12).solve("smo")


@pytest.fixture(scope="module")
def page(solution, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "r.html"
    return report(solution, path, title=TITLE, feature_names=NAMES, notes=[NOTE])


@pytest.mark.parametrize("width", [1280, 800, 360])
def test_the_page_fits_and_needs_no_network(browser, page, width):
    ask = visit(browser, page, width)
    assert ask("document.documentElement.scrollWidth <= innerWidth")
    assert ask("all('.wide, .formula, .scrolls').filter(part => part.scrollWidth > part.clientWidth + 1).length") == 0
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert "://" not in page.read_text(encoding="utf-8")
    assert errors(browser) == []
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


@pytest.mark.parametrize("heading, column", [("α", "alpha"), ("f(x)", "f")])
def test_a_click_sorts_by_number_and_a_second_reverses(browser, page, solution, heading, column):
    ask, values = visit(browser, page), solution.table()[column].to_numpy()
    for expected in np.sort(values)[::-1], np.sort(values):
        browser.find_element("xpath", f"//*[@id='residuals']//th[text()='{heading}']").click()
        points = ask("all('#residuals td:first-child').map(cell => +cell.innerText)")
        np.testing.assert_array_equal(values[points], expected)


def test_a_click_sorts_words(browser, page):
    ask = visit(browser, page)
    browser.find_element("xpath", "//*[@id='residuals']//th[text()='case']").click()
    cases = ask("all('#residuals td:nth-child(4)').map(cell => cell.innerText)")
    assert list(dict.fromkeys(cases)) == ["zero", "free", "bounded"]
    assert cases == sorted(cases, reverse=True)


def test_a_large_uncertified_problem_lists_its_violators():
    points, sides = make_moons(1500, noise=0.3, random_state=0)
    with pytest.warns(sq.NotCertifiedWarning):
        stopped = sq.c_svc(points, sides, sq.RBF(1)).solve("smo", max_iter=20)
    html = report(stopped)
    assert 'class="failed">NOT certified' in html
    assert "The limit max_iter stopped the solve after 20 iterations" in html
    surplus, alpha = (2 * sides - 1) * stopped.decision_values - 1, stopped.alpha
    violators = np.flatnonzero(((surplus < -1e-8) & (alpha < 1)) | ((surplus > 1e-8) & (alpha > 0)))
    assert [int(row["row"]) for row in residual_rows(html) if "violator" in row["note"]] == violators.tolist()


def test_every_misclassified_row_is_listed_by_its_line():
    points, sides = make_moons(3000, noise=0.7, random_state=0)
    solution = sq.c_svc(points, sides, sq.RBF(1)).solve("smo", 1e-3)
    source = Source(lines=2 * np.arange(3000) + 5, labels={0: "01", 1: "+1"})
    html = report(solution, source=source, facts={"test": "accuracy 75%"})
    rows, wrong = residual_rows(html), np.flatnonzero(solution.model.predict(points) != sides)
    assert len(wrong) > 500 and len(rows) == len(wrong) + 500
    assert [int(row["line"]) for row in rows if row["note"] == "misclassified"] == (2 * wrong + 5).tolist()
    assert {row["label"] for row in rows} == {"01", "+1"} and len({row["case"] for row in rows}) == 3
    assert f"({len(wrong)} of 3,000 misclassified)" in html and "<dd>accuracy 75%</dd>" in html


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    """Of three pairs, only the two with the far class are solved within the limit."""
    points = np.r_[X, [[9, 9]]]
    dual = sq.one_vs_one(points, [*np.array(["a", "b"])[SIDES], "c"], C=100, class_weight={"c": 3})
    with pytest.warns(sq.NotCertifiedWarning):
        solution = dual.solve("smo", max_iter=12)
    return solution, report(solution, tmp_path_factory.mktemp("report") / "r.html", source=Source(command_line=True))


def test_each_pair_has_its_verdict_and_the_table_filters(browser, several):
    solution, page = several
    ask = visit(browser, page)
    assert ask("all('#verdict')[0].innerText").startswith("NOT certified: 1 of 3 problems failed")
    assert "--max-iter" in ask("all('#verdict')[0].innerText") and "a: 1, b: 1, c: 3" in ask("all('dl')[0].innerText")
    verdicts = ask("all('#verdicts tbody tr').map(row => [row.cells[0].innerText, row.cells[1].innerText])")
    assert verdicts[0] == ["a against b", "NOT certified"] and [each[1] for each in verdicts[1:]] == ["certified"] * 2
    for choice in "a against c", "free":
        browser.find_element("xpath", f"//option[text()='{choice}']").click()
    shown = ask("all('#residuals tbody tr').filter(row => row.offsetHeight).map(row => +row.cells[0].innerText)")
    pair = solution["a", "c"]
    assert shown == pair.formulation.training.rows[pair.free].tolist()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_on_a4_every_page_of_the_table_has_all_its_headings(browser, several):
    from selenium.webdriver.common.print_page_options import PrintOptions

    visit(browser, several[1])
    options = PrintOptions()
    options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
    pdf = base64.b64decode(browser.print_page(options))
    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True).stdout.decode()
    pages = [page for page in text.split("\f") if re.search(r"\d +[ab] against [bc] +[abc] +[abc] ", page)]
    assert len(pages) > 1 and all("slackness" in page and "note" in page for page in pages)
    assert sum(len(re.findall(r"\d +[ab] against [bc] +[abc] +[abc] ", page)) for page in pages) == 82


def test_the_pictures_stay_white_under_a_dark_style():
    with matplotlib.style.context("dark_background"):
        html = report(sq.one_class(sq.RBF(1)(X), sq.Precomputed()))
    image = matplotlib.image.imread(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', html)[1])))
    assert np.median(image) == 1 and image[..., :3].min() < 0.2


def test_words_that_no_installed_font_has_are_left_to_the_browser():
    html = report(sq.c_svc(X, np.array(["a", "\U00013000"])[SIDES]))  # an Egyptian hieroglyph
    kind, image = re.search('data:image/(.*?);base64,([^"]+)', html).groups()
    assert can_draw("\U00013000") if kind == "png" else "\U00013000" in base64.b64decode(image).decode()


def test_hashed_features_are_named_without_their_width():
    columns = np.tile([5, 1_999_999_999], 40)
    wide = sp.csr_array((X.ravel(), columns, 2 * np.arange(41)), (40, 2_000_000_000))
    assert "The training points and the model" in report(
        sq.c_svc(wide, SIDES, sq.RBF(1)), feature_names=range(2 * 10**9)
    )


def test_several_classes_list_the_callers_rows():
    labels = np.resize(["a", "b", "c"], 40)
    rows = residual_rows(report(sq.one_vs_one(X, labels, sq.RBF(1))))
    assert len(rows) == 80
    assert all(row["label"] == labels[int(row["row"])] and row["label"] in row["problem"].split() for row in rows)


def test_twins_and_added_multipliers_are_named():
    dual = sq.epsilon_svr(X[:5], X[:5, 0], sq.RBF(1)).known_values([[0, 0]], 1.0)
    rows = residual_rows(report(dual.penalized(cp.sum_squares(dual.alpha))))
    assert [row["variable"] for row in rows] == ["α"] * 5 + ["α*"] * 5 + ["lower bound 0", "upper bound 0"]
    assert [row["row"] for row in rows] == [*"0123401234", "", ""]


def test_plots_that_cannot_apply_are_left_out():
    html = report(sq.one_class(sq.RBF(1)(X), sq.Precomputed()))
    assert "The eigenvalues of the Gram matrix" in html
    assert "The training points and the model" not in html


@pytest.mark.parametrize("build, labels", [(sq.c_svc, [0, 0, 1, 1]), (sq.one_vs_one, [0, 1, 2, 2])])
def test_strings_have_a_report_without_a_boundary(build, labels):
    html = report(build(["ACGT", "AAGT", "TTTT", "TTCT"], labels, sq.Spectrum(2)))
    assert "known by their kernel values" in html and "The training points and the model" not in html


def test_a_kernel_that_is_psd_only_under_the_balance_keeps_its_intercept():
    solution = sq.c_svc(-np.square(X[:, None] - X).sum(axis=2), SIDES, sq.Precomputed()).solve()
    text = " ".join(str(explain(solution)).split())
    assert "coefficients that sum to zero" in text and f"{abs(solution.intercept):.6g} " in text.split("f(x) = ")[1]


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
    assert 500 < len(residual_rows(path.read_text(encoding="utf-8"))) <= 5500
