"""The textbook's residuals, plain SMO, marking, and the player."""

# ruff: noqa: F811

import io
import json
import re
from contextlib import redirect_stdout
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from browsers import browser, errors, visit  # noqa: F401
from derivations import BUILD, Reader
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.duals.whatif import exact_path
from svmqp.teach import check, player, smo_steps

THREE = np.array([[3, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
XOR = sq.hard_margin([[1, 1], [1, -1], [-1, 1], [-1, -1]], [-1, 1, 1, -1], sq.Polynomial(2, coef0=1))
X, SIDES = make_moons(24, noise=0.3, random_state=0)
Y, RBF = 2 * SIDES - 1, sq.RBF(1)
MOONS = sq.c_svc(X, Y, RBF, C=2)


@given(st.lists(st.sampled_from([0, 0, 2, 0.5, 1.25, -0.25]), min_size=23, max_size=23))
def test_the_textbooks_residuals_follow_their_definitions(others):
    alpha = np.array([1.0, *others])
    sums, free = RBF(X) @ (alpha * Y), (alpha > 0) & (alpha < 2)
    surplus = Y * (sums + np.mean((Y - sums)[free])) - 1
    assert MOONS.certify(alpha).textbook() == pytest.approx(
        {
            "stationarity": abs(alpha @ Y),
            "primal_feasibility": max(0, *-surplus[alpha != 2]),
            "dual_feasibility": max(0, -alpha.min()),
            "complementary_slackness": max(0, *np.abs(alpha) * surplus),
        }
    )


def test_a_step_by_hand():
    (step,) = smo_steps(sq.hard_margin(*THREE))
    assert (step.pair, step.eta, step.clipped, step.b, step.alpha.tolist()) == ((0, 2), 8, False, -2, [0.25, 0, 0.25])
    (step,) = smo_steps(sq.c_svc(*THREE, C=0.1))
    assert (step.unclipped, step.limits, step.clipped) == (0.25, (0, 0.1), True)
    assert step.b == pytest.approx(-0.3)


@given(st.integers(0, 1000), st.sampled_from([0.1, 1, 10]))
def test_every_step_follows_platts_formulas(seed, C):
    random = np.random.default_rng(seed)
    points, y = random.normal(size=(8, 2)), np.array([1, -1] * 4)
    K, alpha, b = RBF(points), np.zeros(8), 0.0
    steps = smo_steps(sq.c_svc(points, y, RBF, C), tol=1e-4)
    for step in steps:
        (i, j), E = step.pair, K @ (alpha * y) + b - y
        eta, together = K[i, i] + K[j, j] - 2 * K[i, j], alpha[j] + y[i] * y[j] * alpha[i]
        L, H = (max(0, together - C), min(C, together)) if y[i] == y[j] else (max(0, together), min(C, C + together))
        new = np.clip(alpha[j] + y[j] * (E[i] - E[j]) / eta, L, H)
        alpha[i], alpha[j] = alpha[i] + y[i] * y[j] * (alpha[j] - new), new
        np.testing.assert_allclose([step.eta, *step.errors, *step.limits], [eta, E[i], E[j], L, H], atol=1e-9)
        np.testing.assert_allclose(step.alpha, alpha, atol=1e-9)
        b = step.b
    assert steps.converged


@pytest.mark.parametrize("name", ["c_svc", "hard", "squared", "svr", "quantile"])
def test_the_steps_end_at_the_optimum(name):
    dual = BUILD[name](RBF)
    steps, solution = smo_steps(dual), dual.solve("smo")
    assert np.diff([step.objective for step in steps]).max() < 1e-12
    assert dual.certify(steps[-1].alpha, 2e-8).ok and steps[-1].b == pytest.approx(solution.intercept, abs=1e-6)


@pytest.mark.parametrize(
    "dual", [sq.c_svc(X + 1000, Y), sq.c_svc(-np.square(X[:, None] - X).sum(axis=2), Y, sq.Precomputed())]
)
def test_b_belongs_to_the_data_as_given_when_the_gram_matrix_is_centred(dual):
    assert smo_steps(dual)[-1].b == pytest.approx(dual.solve("smo").intercept, rel=1e-6)


def test_the_printed_arithmetic_adds_up():
    steps = smo_steps(sq.c_svc([[1, 1], [1, -1], [-1, 1], [-1, -2], [2, 0]], [-1, 1, 1, -1, 1]))
    for step in steps:
        lines = dict(step.explain().blocks[0].lines)
        for name in "curvature", "best value", "partner":
            assert Reader({"∞": np.inf}).holds(" = ".join(lines[name].split(" = ")[-2:])), lines[name]
    assert "clipped to" in str(steps) and not re.search(r"\\", steps._repr_html_())


def test_dictated_pairs_limits_and_refusals():
    steps = smo_steps(sq.hard_margin(*THREE), pairs=[(1, 2)])
    assert steps[0].alpha == pytest.approx([0, 2 / 13, 2 / 13]) and not steps.converged
    assert smo_steps(sq.hard_margin(*THREE), start=steps[0].alpha)[-1].alpha == pytest.approx([0.25, 0, 0.25], abs=1e-7)
    assert smo_steps(sq.c_svc([[1], [1]], [0, 1], C=3))[0].alpha.tolist() == [3, 3]  # η = 0
    with pytest.warns(sq.NotCertifiedWarning, match="max_steps=2"):
        assert len(smo_steps(MOONS, max_steps=2)) == 2
    for dual, options, words in [
        (BUILD["nu_svc"](), {}, "only constraints"),
        (MOONS, {"pairs": [(1, 1)]}, "two different"),
        (MOONS, {"start": np.arange(24)}, "feasible"),
        (sq.hard_margin([[0], [1], [2]], [0, 1, 0]), {}, "not separable"),
        (sq.one_vs_one(X, np.arange(24) % 3), {}, "one dual"),
    ]:
        with pytest.raises(sq.SvmqpError, match=words):
            smo_steps(dual, **options)


@pytest.mark.parametrize(
    "alpha, b, faults",
    [
        ([0.25, 0, 0.25], -2, []),
        (["1/4", "0", Fraction(1, 4)], "−2", []),
        ([0.3, 0, 0.3], None, [("complementary_slackness", 0)]),
        (["0.251", 0, "0.251"], None, [("complementary_slackness", 0)]),
        ([0, 0, 0], 0.5, [("primal_feasibility", 2)]),
        ([0, "2/13", "2/13"], None, [("primal_feasibility", 0)]),
        ([0.25, 0, 0.25], -1, [("primal_feasibility", 2), ("complementary_slackness", 0)]),
        ([0.25, 0, 0.5], -2, [("stationarity", None), ("primal_feasibility", 0), ("complementary_slackness", 2)]),
        ([0.5, -0.25, 0.25], None, [("dual_feasibility", 1)]),
    ],
)
def test_marks_of_the_three_points(alpha, b, faults):
    mark = check(sq.hard_margin(*THREE), alpha, b)
    found = [(fault.condition, fault.point) for fault in mark.faults]
    assert mark.ok == bool(mark) == (not faults) and found[: len(faults)] == faults
    assert mark.why.startswith("Not correct" if faults else "Correct")


@pytest.mark.parametrize("name", BUILD)
@pytest.mark.parametrize("decimals", [2, 4])
def test_a_rounded_optimum_passes_and_a_wrong_digit_fails(name, decimals):
    dual = BUILD[name](RBF)
    solution = dual.solve("smo")
    alpha, b = solution.alpha.round(decimals), f"{solution.intercept:.{decimals}f}"
    assert check(dual, alpha, b if dual.formulation.equalities else None).ok
    alpha[alpha.argmax()] -= 2 * 10.0**-decimals
    assert not check(dual, [f"{value:.{decimals}f}" for value in alpha]).ok


def test_every_optimum_is_accepted():
    square = sq.hard_margin([[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1])
    assert [check(square, alpha, -1).ok for alpha in ([0.5, 0, 0.5, 0], [0.17, 0.33, 0.17, 0.33])] == [True, True]
    assert not check(square, [0.5, 0, 0, 0.5]).ok
    soft = sq.c_svc(*THREE, C=0.1)
    assert [check(soft, [0.1, 0, 0.1], b).ok for b in (-0.4, -0.21, -0.18, -0.5)] == [True, True, False, False]
    assert check(XOR, [0.13] * 4).ok and check(XOR, [0.12] * 4, 0).ok and not check(XOR, ["0.130"] * 4).ok
    assert check(XOR, [0.1251] * 4, decimals=3).ok
    assert check(sq.hard_margin(THREE[0] + 1000, THREE[1]), [0.25, 0, 0.25], -1002).ok


def test_a_mark_prints_on_any_stream_and_bad_answers_are_named():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")):
        assert "alpha is not optimal" in str(check(XOR, [1, 0, 0, 0]))
    for alpha, words in ([1, 2], "4 entries"), ([1, 2, 3, "x"], "entry 'x'"), ([1, 2, 3, np.nan], "entry nan"):
        with pytest.raises(sq.InputError, match=words):
            check(XOR, alpha)


def test_a_students_own_dual():
    (points, y), dual = THREE, sq.c_svc(*THREE, C=1)
    alpha, positive = cp.Variable(3), cp.Variable(3, nonneg=True)
    half, box = cp.sum_squares(points.T @ cp.multiply(y, alpha)) / 2, [alpha >= 0, alpha <= 1]
    cost, balance = half - cp.sum(alpha), y @ alpha == 0
    gain = cp.sum(positive) - cp.sum_squares(points.T @ cp.multiply(y, positive)) / 2
    assert check(dual, cp.Problem(cp.Minimize(cost), [balance, *box])).ok and alpha.value is None
    assert check(dual, cp.Problem(cp.Maximize(gain), [y @ positive == 0, positive <= 1])).ok
    for wrong, constraints, words in [
        (cost + half, [balance, *box], "quadratic term is 2 times"),
        (half + cp.sum(alpha), [balance, *box], "linear term has the wrong sign"),
        (cp.sum_squares(points.T @ alpha) / 2 - cp.sum(alpha), [balance, *box], "Check the labels"),
        (cost, box, "breaks the equality"),
        (cost, [balance, alpha >= 0], "above its bound"),  # which leaves the optimum as it is
        (cost, [balance, alpha <= 1], "below its bound"),
        (cost, [balance, alpha >= 0, alpha <= 0.5], "too tight"),
    ]:
        (fault,) = check(dual, cp.Problem(cp.Minimize(wrong), constraints)).faults
        assert words in fault.words


@pytest.mark.parametrize("name", ["nu_svc", "svr", "one_class", "hard", "no intercept"])
def test_a_declared_dual_is_its_own(name):
    dual = BUILD[name]()
    assert check(dual, dual.problem).ok


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    dual = sq.c_svc(X, np.array(["</script>", "好 $5"])[SIDES], RBF, C=2)
    return player(dual, tmp_path_factory.mktemp("player") / "p.html", C=(0.1, 20), feature_names=["<b>", "y"])


def frames_of(html):
    return json.loads(re.search('id="data">(.*?)</script>', html)[1])["frames"]


def test_the_frames_are_smos_steps_and_the_optima(page):
    frames, steps = frames_of(page.read_text(encoding="utf-8")), smo_steps(MOONS, tol=1e-6)
    for frame, step in zip(frames["smo"][1:100], steps):
        np.testing.assert_allclose(frame["alpha"], step.alpha, rtol=1e-5)
        np.testing.assert_allclose(frame["margin"], Y * (RBF(X) @ (step.alpha * Y) + step.b), atol=1e-4)
    assert all(frames["smo"][0]["violates"]) and not any(frames["smo"][-1]["violates"])
    assert sum(bool(frame["marked"]) for frame in frames["C"]) == len(exact_path(MOONS, C=(0.1, 20)).breakpoints)
    for frame in frames["C"][::10]:
        np.testing.assert_allclose(frame["alpha"], sq.c_svc(X, Y, RBF, frame["cap"][0]).solve("smo").alpha, atol=1e-3)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_sliders_move_everything_together(browser, page, width):
    ask, step = visit(browser, page, width), smo_steps(MOONS)[1]
    state = "[all('#boundary')[0].getAttribute('d'), all('#points td:nth-child(3)').map(cell => +cell.innerText)]"
    for _ in range(2):
        browser.find_element("css selector", "[aria-label='SMO: forward']").click()
    boundary, alpha = ask(state)
    assert alpha == pytest.approx(step.alpha, rel=1e-4) and "Step 2" in ask("all('#words')[0].innerText")
    assert ask("all('.moved td:first-child').map(cell => +cell.innerText)") == sorted(step.pair)
    browser.find_element("id", "C").send_keys("\ue010")  # the End key
    assert ask(state)[1] == pytest.approx(sq.c_svc(X, Y, RBF, 20).solve("smo").alpha, rel=1e-4)
    assert ask(state)[0] not in ("", boundary) and "</script>" in ask("all('.key')[0].innerText")
    assert ask("document.documentElement.scrollWidth <= innerWidth") and errors(browser) == []
    assert "://" not in page.read_text(encoding="utf-8")


def test_other_shapes_play_along_f_and_other_duals_are_refused():
    frames = frames_of(player(sq.hard_margin([[0, 0, 0], [1, 1, 2]], [0, 1])))
    assert frames["smo"][0]["x"] == [500, 500] and frames["smo"][1]["x"][0] < 500 < frames["smo"][1]["x"][1]
    for dual, options, words in (BUILD["svr"](), {}, "use report"), (MOONS, {"C": (2, 1)}, "upper end"):
        with pytest.raises(sq.InputError, match=words):
            player(dual, **options)
