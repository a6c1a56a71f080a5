"""A primal's derivation is right: its printed formulas are read back and evaluated at the solution."""

import re

import cvxpy as cp
import numpy as np
import pytest
from derivations import LABELS, POLY, TARGETS, WEIGHTS, Reader, X, Z, along
from markdown_it import MarkdownIt
from test_explain import THREE, flat, joined, section, shown_text, typeset
from test_plots import artist, axes, drawn, traced
from test_report import residual_rows

import svmqp as sq
from svmqp.teach import check, explain, plots, report, smo_steps
from svmqp.teach.derived.steps import Derived
from svmqp.teach.document import Table
from svmqp.teach.numerals import Numerals

PAIRS = np.argsort(TARGETS)[[5, 7, 9, 13, 13, 2]], np.argsort(TARGETS)[[4, 1, 8, 0, 12, 1]]


def shortfall(f):
    return 1 - cp.multiply(LABELS, f(X))


def weighted_slacks(f, g):
    slack = cp.Variable(14, name="slack")
    return WEIGHTS @ slack, [shortfall(f) <= slack, slack >= 0]


def free_margin(f, g):
    rho = cp.Variable(name="rho")
    return cp.sum(cp.pos(rho - cp.multiply(LABELS, f(X)))) - 6 * rho, []


def trend(f, g):
    return cp.norm1(TARGETS - f(X) - np.c_[np.sin(X), X[:, 0] ** 3] @ cp.Variable(3)), []


def thresholds(f, g):
    theta, rank = cp.Variable(3), np.arange(14) % 3
    return cp.sum(cp.pos(1 - cp.multiply(LABELS, f(X) - theta[rank]))) + cp.sum_squares(theta), [cp.diff(theta) >= 0.2]


def privileged(f, g):
    slack = g(X[::-1] ** 2)
    return g.norm_squared() / 5 + 2 * cp.sum(slack), [shortfall(f) <= slack, slack >= 0]


def largest_of_two(f, g):
    truth = np.c_[LABELS > 0, LABELS < 0] * 1.0
    scores = cp.vstack([f(X), g(X)]).T
    return g.norm_squared() / 2 + cp.sum(cp.max(scores + 1 - truth, axis=1)) - cp.sum(cp.multiply(truth, scores)), []


def in_a_loop(f, g):
    return -9 * cp.sum(f(Z[1:])), [LABELS[i % 14] * f(X[[i % 14]] + i / 50)[0] <= 1 + i % 4 for i in range(20)] + [
        f(Z[:1]) == 0.5
    ]


PRIMALS = {
    "hinge": lambda f, g: (0.7 * cp.sum(cp.pos(shortfall(f))), []),
    "squared hinge": lambda f, g: (WEIGHTS @ cp.square(cp.pos(shortfall(f))), []),
    "pinball": lambda f, g: (cp.sum(cp.maximum(shortfall(f), -0.4 * shortfall(f))), []),
    "tube, new points": lambda f, g: (cp.sum(cp.pos(cp.abs(TARGETS - f(X)) - 0.2)), [f(Z) <= 0.5, cp.sum(f(Z)) == 0]),
    "huber": lambda f, g: (cp.sum(cp.huber(TARGETS - f(X), 0.3)), []),
    "ranking": lambda f, g: (cp.sum(cp.pos(1 - f(X)[PAIRS[0]] + f(X)[PAIRS[1]])) + cp.square(f.intercept), []),
} | {
    case.__name__: case
    for case in (weighted_slacks, free_margin, trend, thresholds, privileged, largest_of_two, in_a_loop)
}


def primal_of(name):
    f, g = sq.Function(POLY), sq.Function(POLY)
    loss, constraints = PRIMALS[name](f, g)
    return sq.Primal(f.norm_squared() / 2 + loss, constraints)


def letters(solution):
    """The value of each letter, and of f and φ at each set of points, which are worked out from the explicit map."""
    derived = Derived(solution.formulation)
    list(derived.problem_steps(Numerals()))
    names, vectors, values = derived.names, {}, {"½": 0.5}
    for block in derived.dual.blocks:
        vectors[block.symbol] = solution.alpha[block.variables]
    for unknown in derived.layout.unknowns:
        (source,) = unknown.sources
        vectors[unknown.symbol] = np.ravel(
            solution[cp.abs(source.args[0]) if isinstance(source, cp.norm1) else source], "F"
        )
    picks = {datum.symbol: datum.values for datum in names.legend.data if datum.kind == "indices"}
    vectors |= {datum.symbol: datum.values for datum in names.legend.data if datum.kind == "vector"}
    for datum in names.legend.data:
        if datum.kind == "matrix":
            values[f"{datum.symbol}ᵢⱼ"] = datum.values.toarray()[:, :, None, None]
    for role in derived.layout.roles:
        model = solution[role.use.function]
        values[role.w] = (model.w.coef @ POLY.features(model.w.points))[None, None, None]
        for letter, points in names.points.items():
            vectors[f"{role.name}({letter}"] = model.decision_function(points)
            vectors[f"{role.phi}({letter}"] = POLY.features(points)
    for symbol, vector in vectors.items():
        end = ")" if "(" in symbol else ""
        values |= {f"{symbol}ᵢ{end}": along(0, vector), f"{symbol}ⱼ{end}": along(1, vector)}
        values |= {f"{symbol}[{p}ᵢ]{end}": along(0, vector[at]) for p, at in picks.items() if at.max() < len(vector)}
        if len(vector) == 1:
            values[symbol + end] = along(0, vector)
    return values | {f"[{p}ᵢ = j]": 1.0 * (at[:, None] == np.arange(3))[:, :, None, None] for p, at in picks.items()}


class PrimalReader(Reader):
    def __call__(self, formula):
        return super().__call__(formula.replace(" ≐ ", " = "))

    def holds(self, relations, where=True):
        return super().holds(relations.replace(" = j]", " ≐ j]"), where)

    def power(self):
        if self.left[:5] != list("huber"):
            return super().power()
        end = self.left.index(",")
        size, threshold = np.abs(Reader(self.values)(" ".join(self.left[6:end]))), float(self.left[end + 1])
        self.left = self.left[end + 3 :]
        return np.where(size < threshold, size**2, 2 * threshold * size - threshold**2)


@pytest.mark.parametrize("name", PRIMALS)
def test_every_printed_identity_holds(name):
    solution = primal_of(name).solve("clarabel", 1e-10)
    explanation, values = explain(solution), letters(solution)
    read, optimum = PrimalReader(values), pytest.approx(solution.kkt.primal_objective, rel=1e-5, abs=1e-5)
    for title, sign in ("The primal, entry by entry", 1), ("The dual", -1):
        cost, *constraints = joined(section(explanation, title)[0])
        assert sign * read(cost).item() == optimum
        assert all(map(read.holds, constraints))
    counted = 0
    for _, (when,), (then,), (count,) in section(explanation, "The KKT cases", Table)[0].rows:
        counted += int(count)
        assert read.holds(then, in_case(read, when))
    assert counted == len(solution.alpha)


def in_case(read, when):
    parts, member = re.split(" ([=<]) ", when), True
    for left, relation, right in zip(parts[::2], parts[1::2], parts[2::2]):
        excess = read(left) - read(right)
        member = member & (np.abs(excess) < 1e-5 if relation == "=" else excess < -1e-5)
    return member


@pytest.mark.parametrize("name", PRIMALS)
def test_stationarity_is_the_slope_of_the_printed_lagrangian(name):
    """At any multipliers, the slope of L in a variable is, up to its sign, the left of its line less the right."""
    solution, random = primal_of(name).solve("clarabel"), np.random.default_rng(0)
    explanation, values, layout = explain(solution), letters(solution), Derived(solution.formulation).layout
    for family in layout.families:
        vector = random.normal(size=len(family.rows))
        values |= {family.multiplier + family.index: along(0, vector), f"{family.multiplier}ⱼ": along(1, vector)}
    (lagrangian,) = joined(section(explanation, "The Lagrangian")[0])
    for role in layout.roles:  # so that f follows w and b
        spelled = f"({role.w}·{role.phi}(\\1) + {role.b})"
        lagrangian = re.sub(rf"{role.name}\(([xz](?:\[.*?\]|[ᵢⱼ]?))\)", spelled, lagrangian)
    for lead, result in section(explanation, "Stationarity")[0].lines:
        variable = lead.removeprefix("∂L/∂").removesuffix(" = 0")
        step, stem = random.normal(size=np.shape(values[variable])), variable.rstrip("ᵢⱼ")
        ends = []
        for sign in 1, -1:
            moved = values | {variable: values[variable] + sign * step}
            if stem != variable:
                vector = moved[variable].ravel()
                moved |= {f"{stem}ᵢ": along(0, vector), f"{stem}ⱼ": along(1, vector)}
                for datum in layout.legend.data:
                    if f"{stem}[{datum.symbol}ᵢ]" in values:
                        moved[f"{stem}[{datum.symbol}ᵢ]"] = along(0, vector[datum.values])
            ends.append(PrimalReader(moved)(lagrangian.removeprefix("L = ")).item())
        left, right = map(PrimalReader(values), result.removeprefix("⇒  ").rsplit(" = ", 1))
        assert abs(ends[0] - ends[1]) / 2 == pytest.approx(abs(((left - right) * step).sum()), rel=1e-4, abs=1e-4), lead


def three_points(function="f", slack="slack"):
    f, xi = sq.Function(name=function), cp.Variable(3, name=slack)
    return sq.Primal(f.norm_squared() / 2 + 2 * cp.sum(xi), [cp.multiply(THREE[1], f(THREE[0])) >= 1 - xi, xi >= 0])


def test_the_soft_margin_reads_like_the_textbook():
    text = flat(explain(three_points()))
    for line in "w = Σᵢ αᵢyᵢφ(xᵢ)", "∂L/∂slackᵢ = 0 ⇒ αᵢ + ηᵢ = 2", "0 ≤ αᵢ ≤ 2", "α = (1/4, 0, 1/4)", "b = −2":
        assert line in text


def test_the_classroom_takes_a_primal():
    assert check(three_points(), [0.25, 0, 0.25], -2).ok and not check(three_points(), [0.25, 0, 0.25], -1).ok
    assert smo_steps(three_points())[-1].alpha.tolist() == [0.25, 0, 0.25]


def test_names_stay_text(tmp_path):
    names = "<b>$f_1$", "\\input{x}|&%"
    explanation = explain(three_points(*names))
    assert "<b>" not in explanation.html() and "<b>" not in MarkdownIt().render(explanation.markdown())
    for text in flat(explanation), shown_text(explanation.html()), typeset(explanation.latex(), tmp_path)[1]:
        assert all(name in text for name in names)


def conic_primals():
    f = sq.Function(POLY)
    yield sq.Primal(f.norm_squared() / 2 + cp.sum(cp.logistic(-cp.multiply(LABELS, f(X)))))
    yield sq.Primal(cp.sum(cp.pos(shortfall(f))), [f.norm_squared() <= 0.3])


def test_a_bound_on_the_norm_bounds_the_coefficients():
    f = sq.Function(POLY)
    solution = sq.Primal(cp.sum(cp.pos(shortfall(f))) + 0.5 * f.norm()).solve()
    read = PrimalReader(letters(solution))
    cost, *constraints = joined(section(explain(solution), "The dual")[0])
    assert -read(cost).item() == pytest.approx(solution.kkt.primal_objective)
    (ball,) = (line for line in constraints if line.startswith("‖"))
    assert read.holds(ball.replace("‖ ≤ λ", "‖² = λ²")) and all(
        read.holds(line) for line in constraints if line != ball
    )


def test_every_kind_typesets(tmp_path):
    hinge = primal_of("hinge").dual()
    duals = [*map(primal_of, PRIMALS), *conic_primals(), sq.crammer_singer(X, np.arange(14) % 3, POLY)]
    duals.append(hinge.subject_to(cap=cp.sum(hinge.alpha) <= 2).known_values(Z[:1], [1.0]))
    explanations = [explain(dual) for dual in duals]
    for explanation in explanations:
        assert "\\" not in shown_text(explanation.html()) and explanation.text("ascii").count("\\") <= 1
    whole = type(explanations[0])("All", [block for each in explanations for block in each.blocks])
    assert typeset(whole.latex(), tmp_path)[1].count("Strong duality") == len(duals)


def test_an_unfinished_answer_flags_its_violators():
    with pytest.warns(sq.NotCertifiedWarning):
        solution = primal_of("hinge").solve("smo", max_iter=1)
    surplus, alpha = LABELS * solution.model.decision_function(X) - 1, solution.alpha
    violators = np.flatnonzero(((surplus < -1e-8) & (alpha < 0.7)) | ((surplus > 1e-8) & (alpha > 0)))
    assert f"{len(violators)} of its 14 entries violate" in flat(explain(solution))
    assert [int(row["entry"]) for row in residual_rows(report(solution)) if row["note"]] == violators.tolist()


def test_plots_of_a_primal():
    solution = primal_of("pinball").solve()
    assert (
        np.abs(solution.model.decision_function(traced(plots.plot_boundary(solution, axes()), "boundary"))).max() < 5e-3
    )
    ax = plots.plot_alpha(solution, axes())
    expected = np.c_[LABELS * solution.model.decision_function(X) - 1, solution.alpha]
    np.testing.assert_allclose(drawn(ax, "multipliers"), expected, atol=1e-8)
    assert ax.get_xlabel() == "yᵢf(xᵢ) − 1"
    with pytest.raises(sq.InputError, match="one function of two features"):
        plots.plot_boundary(primal_of("privileged"), axes())
    f = sq.Function(sq.RBF(1))
    solution = sq.Primal(f.norm_squared() + cp.norm1(TARGETS - f(X[:, :1]))).solve()
    x, values = artist(plots.plot_boundary(solution, axes()), "curve 0").get_data()
    np.testing.assert_allclose(values, solution[f].decision_function(x[:, None]))


def test_reports_of_several_functions_and_of_cones():
    labels = np.array(["a", "b", "c"])[np.arange(14) % 3]
    solution = sq.crammer_singer(X, labels, POLY).solve()
    html, wrong = report(solution), np.flatnonzero(solution.model.predict(X) != labels)
    assert {int(row["row"]) for row in residual_rows(html) if row["note"]} == set(wrong.tolist())
    assert f"({len(wrong)} of 14 misclassified)" in html and "The training points and the model" in html
    assert "in a cone" in report(next(conic_primals()))
