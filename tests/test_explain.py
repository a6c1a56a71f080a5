"""The derivation is right: its printed formulas are read back and evaluated at the solution."""

import io
import re
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import redirect_stdout
from dataclasses import replace
from html.parser import HTMLParser

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from derivations import BUILD, LABELS, POLY, WEIGHTS, Reader, X, Z, along, symbols
from markdown_it import MarkdownIt

import svmqp as sq
from svmqp.teach import Source, explain
from svmqp.teach.document import Formulas, Heading, Matrix, Table
from svmqp.teach.explanation import statement

THREE = np.array([[3, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
XOR = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([-1, 1, 1, -1])
AWKWARD = ["<b>$a_1$ & 50%", "好瓜 #{x}|\\"]


def section(explanation, title, kind=Formulas):
    blocks = explanation.blocks[explanation.blocks.index(Heading(title)) + 1 :]
    end = next((at for at, block in enumerate(blocks) if isinstance(block, Heading)), None)
    return [block for block in blocks[:end] if isinstance(block, kind)]


def joined(block):
    """The formulas, with each indented line continuing the one before."""
    return re.sub(r"\n +", " ", "\n".join(formula for _, formula in block.lines)).split("\n")


def flat(explanation):
    return " ".join(str(explanation).split())


def check_intercept(explanation, values):
    read = Reader(values)
    worked = [block for block in section(explanation, "The intercept") if "Σ" in block.lines[0][1]]
    for block, j in zip(worked, re.findall(r"Point j = (\d+)", flat(explanation)), strict=True):
        assert read.holds(joined(block)[0], along(1, np.arange(14)) == int(j))


def members(read, when):
    """Which of the points are in the case that a printed range of α describes."""
    parts = re.split(" ([=<>]) ", when)
    member = np.ones((14, 1, 1, 1), bool)
    for left, relation, right in zip(parts[::2], parts[1::2], parts[2::2]):
        excess = read(left) - read(right)
        member &= {"=": np.abs(excess) < 1e-12, "<": excess < -1e-12, ">": excess > 1e-12}[relation]
    return member


def check_cases(explanation, values):
    read = Reader(values)
    for _, (when,), (then,), (count,), *_ in section(explanation, "Each point's KKT case", Table)[0].rows:
        member = members(read, when)
        assert member.sum() == int(count)
        assert read.holds(then, member)


@pytest.mark.parametrize("variant", ["plain", "weighted", "constrained"])
@pytest.mark.parametrize("name", BUILD)
def test_every_printed_identity_holds(name, variant):
    weights = WEIGHTS if variant == "weighted" else np.ones(14)
    dual = BUILD[name](sample_weight=weights)
    if variant == "constrained":
        a = np.array([[1.0, 0.5, 0], [0.5, 1, 0.2]])
        free = a @ dual.solve("smo").model.decision_function(Z)
        dual = dual.constrain(Z, a, free + [0.1, -5], free + [5, -0.1])
    solution = dual.solve("smo", 1e-10)
    assert variant != "constrained" or solution.prices[0] > 0 > solution.prices[1]
    explanation, values = explain(solution), symbols(solution, weights)
    read, optimum = Reader(values), pytest.approx(-solution.objective, rel=1e-6)

    cost, *constraints = joined(section(explanation, "The primal")[0])
    assert read(cost).item() == optimum
    assert all(map(read.holds, constraints))

    lagrangian = joined(section(explanation, "The Lagrangian")[0])[0].removeprefix("L = ")
    assert read(lagrangian).item() == optimum
    for lead, result in section(explanation, "Stationarity")[0].lines:
        variable = lead.removeprefix("∂L/∂").removesuffix(" = 0")
        step = np.random.default_rng(1).normal(size=np.shape(values[variable]))
        up, down = (Reader(values | {variable: values[variable] + sign * step})(lagrangian) for sign in (1, -1))
        assert up.item() == pytest.approx(down.item(), abs=1e-5), lead
        assert read.holds(result.removeprefix("⇒  ")), result

    assert read.holds(joined(section(explanation, "The kernel trick")[0])[0])
    cost, *constraints = joined(section(explanation, "The dual")[0])
    assert -read(cost).item() == optimum
    assert all(map(read.holds, constraints))

    if dual.formulation.equalities:
        check_intercept(explanation, values)
    check_cases(explanation, values)
    new = {"k(x, xᵢ)": along(0, POLY(X, Z[:1])), "k(x, x)": POLY(Z[:1]).item(), "φ(x)": POLY.features(Z[:1])}
    new |= {"f(x)": solution.model.decision_function(Z)[0], "x⁽¹⁾": Z[0, 0], "x⁽²⁾": Z[0, 1]}
    general, *explicit = section(explanation, "The decision function")
    for formula in [general.lines[0][1], *(joined(block)[1] for block in explicit)]:
        assert Reader(values | new).holds(formula), formula
    primal, bound = joined(section(explanation, "Strong duality")[0])
    assert Reader(values | dict.fromkeys("PD", -solution.objective)).holds(f"{primal},  {bound}")


@pytest.mark.parametrize("name", ["c_svc", "squared", "nu_svc", "svr", "one_class"])
def test_edits_shift_the_intercept_and_the_cases(name):
    dual = BUILD[name]()
    limit = dual.solve("smo").alpha[:7].sum() * 0.9
    edited = dual.subject_to(budget=cp.sum(dual.alpha[:7]) <= limit).penalized(0.1 * cp.sum_squares(dual.alpha))
    solution = edited.solve()
    explanation, values = explain(solution), symbols(solution, np.ones(14))
    check_intercept(explanation, values)
    check_cases(explanation, values)
    rows = {row[0][0]: row for row in section(explanation, "Your edits", Table)[0].rows}
    assert set(rows) == {"penalty", "budget"}
    assert float(rows["budget"][2][0]) == pytest.approx(solution.kkt.added["budget"], rel=1e-5)


def test_an_edit_with_a_cone_closes_the_gap():
    dual = BUILD["c_svc"]()
    explanation = explain(dual.subject_to(cp.diag(dual.alpha[:2]) >> 0.1 * np.eye(2)))
    primal, bound = joined(section(explanation, "Strong duality")[0])
    assert primal.removeprefix("P") == bound.removeprefix("D")


@pytest.mark.parametrize("dual", [sq.c_svc(*THREE, C=0.2), sq.nu_svr([[1], [3]], [1, 2]), sq.svdd(THREE[0], POLY)])
def test_a_tiny_dual_is_written_out(dual):
    solution = dual.solve("smo")
    names = ["α₀", "α₁", "α₀*", "α₁*"] if len(solution.alpha) == 4 else ["α₀", "α₁", "α₂"]
    cost, *constraints = joined(section(explain(solution), "The dual")[1])
    read = Reader(dict(zip(names, solution.alpha)))
    assert read(cost) == pytest.approx(solution.objective)
    assert all(map(read.holds, constraints))


def test_textbook_answers_are_fractions():
    text = flat(explain(sq.hard_margin(*THREE)))
    for line in "α* = (1/4, 0, 1/4)", "= 1 − 3 = −2", "w = (1/2, 1/2)", "K = [ 21 25 7 ]", "D = 1/4":
        assert line in text
    text = flat(explain(sq.hard_margin(*XOR, sq.Polynomial(2, coef0=1))))
    assert "α* = (1/8, 1/8, 1/8, 1/8)" in text
    assert "f(x) = −x⁽¹⁾x⁽²⁾ " in text
    assert "R² = 2b + ‖w‖² = 13/4" in flat(explain(sq.svdd(THREE[0])))  # half the way from (1, 1) to (4, 3), squared


def test_an_interval_names_the_points_that_set_it():
    text = flat(explain(sq.c_svc(*THREE, C=0.1)))
    assert "Point 1 needs b* ≥ −2/5. Point 0 needs b* ≤ −1/5." in text
    assert "the midpoint: b* = −3/10" in text


@pytest.mark.parametrize(
    "dual",
    [
        sq.hard_margin(THREE[0] * (1 + 1e-11), THREE[1]),
        sq.hard_margin(*XOR, sq.RBF(500)),
        sq.c_svc(*THREE, C=1e-13),
        sq.c_svc(THREE[0] * 1e-8, THREE[1]),
    ],
)
def test_numbers_that_are_only_near_fractions_stay_decimal(dual):
    assert not re.search(r"\d/\d|rational", str(explain(dual.solve("smo"))))


def number(cell):
    return float(cell.replace("−", "-"))


def test_a_projection_shows_both_matrices_and_predicts_through_it():
    kernel = sq.Sigmoid(1, -1)
    solution = sq.c_svc(X[:6], [0, 1] * 3, kernel).solve("smo")
    explanation = explain(solution)
    values, V = np.linalg.eigh(kernel(X[:6]))
    raw, projected = (np.vectorize(number)(each.cells) for each in section(explanation, "The kernel trick", Matrix))
    np.testing.assert_allclose(raw, kernel(X[:6]), rtol=1e-3)
    np.testing.assert_allclose(projected, V * np.maximum(values, 0) @ V.T, rtol=1e-3)
    formula, c = joined(section(explanation, "The decision function")[0])
    c = [number(cell) for cell in c.removeprefix("c = (")[:-1].split(", ")]
    np.testing.assert_allclose(c, V[:, values > 0] @ V[:, values > 0].T @ solution.coef, rtol=1e-5)
    new = {
        "cᵢ": along(0, c),
        "k(x, xᵢ)": along(0, kernel(X[:6], Z[:1])),
        "f(x)": solution.model.decision_function(Z)[0],
    }
    assert Reader(new).holds(formula)


def test_centred_features_give_f_in_the_original_ones():
    text = flat(explain(sq.hard_margin(THREE[0] + 1000, THREE[1])))
    assert "x stands for x − (1002.67, 1002.33)" in text
    assert "f(x) = 0.5 x⁽¹⁾ + 0.5 x⁽²⁾ − 1002 " in text


def test_an_uncertified_answer_is_never_called_optimal():
    with pytest.warns(sq.NotCertifiedWarning):
        solution = BUILD["c_svc"]().solve("smo", max_iter=1)
    explanation = explain(solution)
    assert explanation.blocks[0].text[0].startswith("NOT certified")
    assert Heading("The optimum") not in explanation.blocks
    assert "value is optimal" not in flat(explanation)
    assert "The limit max_iter stopped the solve" in flat(explanation) and "start=" in flat(explanation)
    assert "Raise or drop --max-iter." in flat(explain(solution, source=Source(command_line=True)))


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("name", BUILD)
def test_an_unfinished_answer_counts_its_violators(name, steps):
    solution = BUILD[name]().solve("smo", max_iter=steps)
    explanation = explain(solution)
    if solution.kkt.ok or "there is no f" in flat(explanation):
        assert solution.kkt.ok or solution.offsets["rho"] <= 1e-12
        return
    read, violators = Reader(symbols(solution, np.ones(14))), 0
    for _, (when,), (then,), (meet,), (violate,) in section(explanation, "Each point's KKT case", Table)[0].rows:
        holds = [read.holds(then, along(0, np.arange(14)) == at) for at in np.flatnonzero(members(read, when))]
        assert (sum(holds), len(holds) - sum(holds)) == (int(meet), int(violate))
        violators += int(violate)
    assert violators and "b*" not in flat(explanation)


def test_an_answer_that_fits_no_intercept_gets_no_interval():
    with pytest.warns(sq.NotCertifiedWarning):
        text = flat(explain(sq.c_svc(*THREE).solve("smo", max_iter=0)))
    assert "needs b ≥ 1. Point 2 needs b ≤ −1. No b does both" in text and "≤ b ≤" not in text


def test_an_infeasible_w_has_no_primal_value():
    with pytest.warns(sq.NotCertifiedWarning):
        explanation = explain(BUILD["hard"]().solve("smo", max_iter=1))
    assert [line[0] for line in joined(section(explanation, "The duality gap")[0])] == ["D"]


@pytest.mark.parametrize("change", [{"linear": -2 * LABELS}, {"upper": 1.0 * (LABELS > 0)}, {"ridge": np.ones(14)}])
def test_a_formulation_altered_by_hand_is_refused(change):
    form = BUILD["c_svc"]().formulation
    with pytest.raises(sq.InputError, match="altered by hand"):
        explain(sq.Dual(replace(form, qp=replace(form.qp, **change))))


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_stream_gets_readable_text(encoding):
    explanations = [explain(sq.hard_margin(THREE[0], ["好", "好", "é"])), explain(BUILD["nu_svr"]())]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        print(*explanations, flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert "alpha* = (1/4, 0, 1/4)" in text and "w = sum_i alpha_i y_i phi(x_i)" in text
    assert set(re.findall(r"\\\w+", text)) == {"\\u597d"} | ({"\\xe9"} if encoding == "ascii" else set())


class HashedNames:
    def __len__(self):
        return 2_000_000_000

    def __getitem__(self, column):
        return f"hash {column}"


def test_the_width_of_sparse_data_costs_nothing():
    wide = sp.csr_array(([1.0, 1, 3, 2, -1, -1], [5, 1_999_999_999] * 3, [0, 2, 4, 6]), (3, 2_000_000_000))
    solution = sq.hard_margin(wide, THREE[1], intercept=False).solve("smo")
    tracemalloc.start()
    text, peak = flat(explain(solution, feature_names=HashedNames())), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "f(x) = 0.5 hash 5 + 0.5 hash 1999999999 " in text and peak < 50e6


def test_a_source_leads_back_to_the_file():
    source = Source(lines=[2, 3, 7], labels={1: "+1", -1: "01"}, origin=[10, 0], spread=[2, 0.5])
    text = flat(explain(sq.hard_margin(*THREE), feature_names=["$a", "b"], source=source))
    assert "“01” is y = −1, and “+1” is y = +1" in text and "1/4 k(x, x₂) − 1/4 k(x, x₇)" in text
    assert "f(x) = 0.25 $a + b − 4.5" in text  # ½ (a − 10)/2 + ½ b/0.5 − 2


def test_one_against_the_rest_keeps_its_label():
    text = flat(explain(sq.one_vs_rest(X, np.resize(["d", "b", "c"], 14))))
    assert "“the rest” is y = −1, and “b” is y = +1" in text and "True" not in text


def test_a_dual_is_stated_without_a_solve():
    stated = statement(sq.hard_margin(*XOR))  # which has no solution
    assert "minimise ½ Σᵢ Σⱼ αᵢαⱼyᵢyⱼKᵢⱼ − Σᵢ αᵢ subject to Σᵢ αᵢyᵢ = 0 αᵢ ≥ 0" in flat(stated)
    assert "<math" in stated.html()


@pytest.mark.parametrize("build, first", [(sq.one_vs_one, "b against c"), (sq.one_vs_rest, "b against the rest")])
def test_several_classes_give_a_summary_and_the_first_problem(build, first):
    solution = build(X, np.resize(["d", "b", "c"], 14), sq.RBF()).solve("smo")
    explanation, problems = explain(solution), list(solution.solutions.values())
    rows = section(explanation, "The problems", Table)[0].rows
    assert rows[0][0] == [first]
    assert [number(row[3][0]) for row in rows] == pytest.approx([each.objective for each in problems], rel=1e-5)
    listed = [int(row[0][0]) for row in section(explanation, "The data", Table)[0].rows]
    assert listed == problems[0].formulation.training.rows[:12].tolist()


def test_a_large_problem_is_abbreviated_without_its_gram_matrix():
    points = sp.random_array((25_000, 40), density=0.1, format="csr", random_state=0)  # too many for `gram.matrix`
    text = str(explain(sq.one_class(points, sq.RBF(0.1), nu=0.001).solve("smo", 1e-2)))
    assert "25,000 points" in text
    assert len(text.splitlines()) < 220


def test_explain_loads_no_plotting_library():
    code = "import sys; from svmqp.teach import explain; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_bad_input_names_the_way_out():
    with pytest.raises(sq.InputError, match="got ndarray.*c_svc"):
        explain(X)
    with pytest.raises(sq.InputError, match="must list 2 names"):
        explain(sq.c_svc(*THREE), feature_names="ab")
    with pytest.raises(sq.NotSeparableError):
        explain(sq.hard_margin(*XOR))


def shown_text(html):
    parser, parts = HTMLParser(), []
    parser.handle_data = parts.append
    parser.feed(html)
    return "".join(parts)


def with_labels(labels):
    return explain(sq.hard_margin(THREE[0], [labels[0], labels[0], labels[1]]), feature_names=labels)


def test_labels_show_as_typed():
    explanation = with_labels(AWKWARD)
    markdown = MarkdownIt().enable("table").render(explanation.markdown())
    for text in flat(explanation), shown_text(markdown), shown_text(explanation._repr_html_()):
        assert [text.count(label) for label in AWKWARD] == [3, 3]


def test_results_display_as_escaped_tables():
    dual = sq.c_svc(*THREE)
    several = sq.one_vs_one(X, np.resize(["<b>", "$", "好"], 14)).solve("smo")
    expected = [
        (dual.solve("smo"), "<td>objective</td><td>-0.25</td>"),
        (dual.certify([0, 0, 0]), "NOT certified"),
        (sq.compare(dual, ["smo", "<b>"]), "<td>&lt;b&gt;</td>"),
        (sq.path(dual, C=[0.1, 1]), "<td>0.1</td><td>2</td><td>-0.16</td>"),
        (several, "&lt;b&gt;"),
    ]
    for result, cell in expected:
        assert cell in result._repr_html_()
        assert "<b>" not in result._repr_html_()


def every_kind():
    """Derivations that between them use every symbol and every kind of block."""
    duals = [build(sample_weight=WEIGHTS).constrain(Z, [1, 0, 0], upper=99) for build in BUILD.values()]
    mixed = (sq.RBF(1e-7) + 2 * sq.Laplacian()) * sq.Sigmoid(1, -1)
    duals += [BUILD["c_svc"](mixed), BUILD["svr"](lambda A, B: A @ B.T), sq.one_vs_rest(X, np.arange(14) % 3)]
    duals += [sq.c_svc(POLY(X), LABELS, sq.Precomputed()), sq.c_svc(THREE[0] + 1000, THREE[1], C=0.1)]
    edited = duals[0].subject_to(my_cap=duals[0].alpha <= 0.5).penalized(cp.norm1(duals[0].alpha))
    return [explain(dual.solve("smo")) for dual in duals] + [explain(edited)]


def typeset(source, folder):
    """The text of the PDF, from the program that the source's first line names."""
    program = source.split("\n")[0].split()[-1]
    if not (shutil.which(program) and shutil.which("pdftotext")):
        pytest.skip(f"needs {program} and pdftotext")
    (folder / "a.tex").write_text(source, encoding="utf-8")
    run = {"cwd": folder, "capture_output": True, "encoding": "utf-8", "errors": "replace"}
    result = subprocess.run([program, "-interaction=nonstopmode", "-halt-on-error", "a.tex"], **run)
    assert result.returncode == 0, result.stdout[-1500:]
    assert "Overfull" not in result.stdout
    if "Missing character" in (folder / "a.log").read_text(errors="replace") and program == "xelatex":
        pytest.skip("needs a Chinese font")
    return program, " ".join(subprocess.run(["pdftotext", "a.pdf", "-"], **run).stdout.split())


def test_every_kind_of_derivation_typesets(tmp_path):
    explanations = every_kind()
    for explanation in explanations:
        assert not re.search(r"\\|\dpt", shown_text(explanation.html()))  # as LaTeX that was not understood shows
    whole = type(explanations[0])("All", [block for each in explanations for block in each.blocks])
    program, text = typeset(whole.latex(), tmp_path)
    assert program == "pdflatex"
    assert text.count("Strong duality") == len(explanations)


@pytest.mark.parametrize("labels, wanted", [([AWKWARD[0], "[é] ~^ a--b"], "pdflatex"), (AWKWARD, "xelatex")])
def test_labels_typeset_as_typed(labels, wanted, tmp_path):
    program, text = typeset(with_labels(labels).latex(), tmp_path)
    assert program == wanted
    assert [text.count(label) for label in labels] == [3, 3]
