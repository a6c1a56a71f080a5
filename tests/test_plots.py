"""What is drawn equals the solution, and all of its text can be read."""

import io
import subprocess
import sys
from itertools import combinations

import cvxpy as cp
import matplotlib.style
import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import load_iris, make_circles, make_moons

import svmqp as sq
from svmqp.duals.whatif import exact_path
from svmqp.teach import Source, plots
from svmqp.teach.plots.fonts import can_draw
from svmqp.teach.plots.style import FLOOR

pytestmark = pytest.mark.filterwarnings("error")

X, Y = make_moons(60, noise=0.25, random_state=0)
TARGET = np.sin(2 * X[:, 0]) + X[:, 1] / 3
WIDE, SPECIES = load_iris(return_X_y=True)
WEIGHTS = np.arange(60) % 3
RBF = sq.RBF(1.0)
THREE = sq.hard_margin([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
MOONS = sq.c_svc(X, Y, RBF, C=5).solve("smo")

DUALS = {
    "c_svc": MOONS.dual,
    "weighted": sq.c_svc(X, Y, RBF, sample_weight=WEIGHTS),
    "hard_margin": sq.hard_margin(X, Y, sq.RBF(8.0)),
    "squared_hinge": sq.c_svc(X, Y, RBF, loss="squared_hinge", class_weight={0: 3}),
    "no_intercept": sq.c_svc(X, Y, RBF, intercept=False),
    "projected": sq.c_svc(X, Y, sq.Sigmoid()),
    "constrained": MOONS.dual.known_values([[0.0, 0.0]], [-0.5]),
    "nu_svc": sq.nu_svc(X, Y, RBF, nu=0.4),
    "epsilon_svr": sq.epsilon_svr(X, TARGET, RBF),
    "nu_svr": sq.nu_svr(X, TARGET, RBF, sample_weight=WEIGHTS),
    "quantile_svr": sq.quantile_svr(X, TARGET, RBF, quantile=0.8),
    "one_class": sq.one_class(X, RBF, nu=0.3),
    "svdd": sq.svdd(X, C=0.1),
    "one_vs_one": sq.one_vs_one(WIDE, SPECIES, RBF),
}


def axes(layout=None, **options):
    figure = Figure(layout=layout)
    FigureCanvasAgg(figure)
    return figure.add_subplot(**options)


def drawn(ax, gid):
    """The coordinates of the lines and markers whose gid starts so."""
    lines = [line.get_xydata() for line in ax.lines if (line.get_gid() or "").startswith(gid)]
    markers = [each.get_offsets() for each in ax.collections if (each.get_gid() or "").startswith(gid)]
    return np.concatenate([np.zeros((0, 2)), *lines, *markers])


def artist(ax, gid):
    (found,) = ax.figure.findobj(lambda each: each.get_gid() == gid)
    return found


def traced(ax, gid):
    return np.concatenate([path.vertices for path in artist(ax, gid).get_paths()])


def note(ax):
    return artist(ax, "note").get_text().replace("\n", " ")


def assert_same_rows(shown, expected):
    np.testing.assert_allclose(
        shown[np.lexsort(shown.round(6).T)], expected[np.lexsort(expected.round(6).T)], atol=1e-7
    )


def test_boundary_and_margins_are_level_sets_of_f():
    ax = plots.plot_boundary(MOONS, axes())
    assert np.abs(MOONS.model.decision_function(traced(ax, "boundary"))).max() < 2e-3
    on_margins = MOONS.model.decision_function(traced(ax, "margins"))
    assert set(on_margins.round(2)) == {-1, 1}
    assert_same_rows(drawn(ax, "free"), X[MOONS.free])
    assert_same_rows(drawn(ax, "bounded"), X[MOONS.bounded])
    assert_same_rows(drawn(ax, "not a"), X[MOONS.alpha == 0])


def test_markers_grow_with_alpha():
    sizes = artist(plots.plot_boundary(MOONS, axes()), "free support vector, class 1").get_sizes()
    assert np.corrcoef(sizes, MOONS.alpha[MOONS.free[Y[MOONS.free] == 1]])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("make", [sq.epsilon_svr, sq.nu_svr])
def test_the_tube_is_epsilon_wide(make):
    solution = make(X[:, :1], TARGET, RBF).solve("smo")
    ax = plots.plot_boundary(solution, axes())
    x, y = traced(ax, "margins").T
    epsilon = solution.offsets.get("epsilon", 0.1)
    np.testing.assert_allclose(np.abs(y - solution.model.predict(x[:, None])), epsilon, atol=1e-3)
    assert_same_rows(drawn(ax, "bounded"), np.c_[X[:, 0], TARGET][solution.bounded])


@pytest.mark.parametrize("name", ["one_class", "svdd"])
def test_a_region_ends_where_f_is_zero(name):
    solution = DUALS[name].solve("smo")
    edge = traced(plots.plot_boundary(solution, axes()), "boundary")
    assert np.abs(solution.model.decision_function(edge)).max() < 2e-3


@pytest.mark.parametrize("make", [sq.one_vs_one, sq.one_vs_rest])
def test_multiclass_regions_hold_their_predictions(make):
    points, labels = WIDE[:, 2:], np.array(["c", "a", "b"])[SPECIES]
    solution = make(points, labels, RBF).solve("smo")
    ax = plots.plot_boundary(solution, axes())
    predicted = solution.model.predict(points)
    for place, (label, region) in enumerate(zip("abc", [each for each in ax.collections if each.get_zorder() == 0])):
        inside = sum(matplotlib.path.Path(ring).contains_points(points) for ring in region.get_paths()[0].to_polygons())
        assert np.mean((inside % 2 == 1) == (predicted == label)) > 0.98
        own = [each.get_offsets() for each in ax.collections if (each.get_gid() or "").endswith(f"class {place}")]
        assert_same_rows(np.concatenate(own), points[labels == label])
    assert_same_rows(np.r_[drawn(ax, "free"), drawn(ax, "bounded")], points[solution.support])


def test_one_pair_of_a_multiclass_solution_shows_its_own_rows():
    pair = sq.one_vs_one(WIDE[:, 2:], SPECIES, RBF).solve("smo")[1, 2]
    assert_same_rows(drawn(plots.plot_boundary(pair, axes()), "bounded"), WIDE[50:, 2:][pair.bounded])


@pytest.mark.parametrize("points", [WIDE, sp.csr_array(WIDE), sp.hstack([sp.csr_array(WIDE), sp.eye_array(150, 9000)])])
def test_many_features_are_seen_along_f(points):
    solution = sq.c_svc(points, SPECIES == 1, sq.RBF(0.3)).solve("smo")
    ax = plots.plot_boundary(solution, axes())
    np.testing.assert_allclose(np.abs(drawn(ax, "free")[:, 0]), 1, atol=1e-6)
    np.testing.assert_allclose(np.sort(drawn(ax, "bounded")[:, 0]), np.sort(solution.decision_values[solution.bounded]))
    np.testing.assert_allclose(traced(ax, "boundary")[:, 0], 0, atol=1e-9)
    assert f"{points.shape[1]:,} features" in note(ax) and "principal component" in ax.get_ylabel()


def test_a_multiclass_slice_says_how_true_it_is():
    flat = WIDE[:, 2:] @ [[1, 0, 1], [0, 1, 1]]  # three features, on a plane
    assert "100% of the points" in note(plots.plot_boundary(sq.one_vs_one(flat, SPECIES).solve("smo"), axes()))


def test_one_feature_is_drawn_against_f():
    solution = sq.c_svc(X[:, :1], Y, RBF).solve("smo")
    x, f = drawn(plots.plot_boundary(solution, axes()), "curve").T
    np.testing.assert_allclose(f, solution.model.decision_function(x[:, None]))


@pytest.mark.parametrize("name", DUALS)
def test_every_formulation_lies_on_its_step_and_under_its_tolerance(name):
    solution = DUALS[name].solve("smo")
    ax = plots.plot_alpha(solution, axes())
    points, step = np.concatenate([drawn(ax, state) for state in ("zero", "free", "bounded")]), drawn(ax, "step")
    distances = []
    for start, end in zip(step, step[1:]):
        along = np.clip((points - start) @ (end - start) / (np.square(end - start).sum() or 1), 0, 1)
        distances.append(np.linalg.norm(start + along[:, None] * (end - start) - points, axis=1))
    assert len(points) >= 40 and np.nanmin(distances, axis=0).max() < 1e-6
    assert drawn(plots.plot_residuals(solution, axes()), "stationarity")[:, 1].max() <= 1e-8
    ax = plots.plot_boundary(solution, axes())
    assert len(drawn(ax, "free")) + len(drawn(ax, "bounded")) == len(solution.support)


def test_alpha_is_the_solution_s():
    expected = np.c_[(2 * Y - 1) * MOONS.decision_values, MOONS.alpha]
    assert_same_rows(drawn(plots.plot_alpha(MOONS, axes()), "free"), expected[MOONS.free])


def test_an_edited_dual_warns_that_the_step_moves():
    edited = MOONS.dual.penalized(cp.sum_squares(MOONS.dual.alpha))
    assert "edits" in note(plots.plot_alpha(edited, axes()))


def test_residuals_of_an_unfinished_solve():
    with pytest.warns(sq.NotCertifiedWarning):
        early = MOONS.dual.solve("smo", max_iter=5)
    ax = plots.plot_residuals(early, axes())
    surplus, alpha = (2 * Y - 1) * early.decision_values - 1, early.alpha
    expected = {"primal_feasibility": -surplus * (alpha < 5), "complementary_slackness": surplus * alpha / alpha.max()}
    for name, values in expected.items():
        np.testing.assert_allclose(drawn(ax, name)[:, 1], np.maximum(values, FLOOR), atol=1e-12)
    assert drawn(ax, "dual_feasibility")[:, 1].max() == FLOOR and "NOT certified" in note(ax)
    violates = np.maximum(*expected.values()) > 1e-8
    assert_same_rows(drawn(plots.plot_alpha(early, axes()), "violators"), np.c_[surplus + 1, alpha][violates])


def test_an_unfinished_solve_is_measured_from_the_true_optimum():
    with pytest.warns(sq.NotCertifiedWarning):
        early = MOONS.dual.solve("smo", max_iter=5)
    (line,) = (line for line in plots.plot_convergence(early, axes()).lines if line.get_marker() == "x")
    assert line.get_ydata()[-1] == pytest.approx(1 - early.objective / MOONS.objective)


def test_axes_are_in_the_units_of_the_file():
    origin, spread = np.array([1000, -5]), np.array([200, 0.01])
    ax = plots.plot_boundary(MOONS, axes(), source=Source(origin=origin, spread=spread, labels={0: "00", 1: "+1"}))
    assert_same_rows(drawn(ax, "free"), origin + spread * X[MOONS.free])
    assert np.abs(MOONS.model.decision_function((traced(ax, "boundary") - origin) / spread)).max() < 5e-3
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == ["00", "+1"]
    assert ax.get_aspect() == "auto"


def test_features_that_share_units_share_a_scale():
    assert plots.plot_boundary(MOONS, axes()).get_aspect() == 1
    assert plots.plot_boundary(MOONS, axes(), equal=False).get_aspect() == "auto"


@pytest.mark.parametrize("name", ["boundary", "alpha", "residuals", "convergence", "feasible_set"])
def test_nothing_is_black_on_a_dark_ground(name):
    with matplotlib.style.context("dark_background"):
        ax = getattr(plots, f"plot_{name}")(THREE, axes())
    colours = [part.get_color() for part in [ax.title, *ax.texts, *ax.lines, *ax.get_legend().get_texts()]]
    colours += [edge for part in ax.collections if part.get_gid() for edge in part.get_edgecolor() if edge[3]]
    assert min(max(matplotlib.colors.to_rgb(colour)) for colour in colours) > 0.4


@pytest.mark.parametrize("kernel", [RBF, sq.Sigmoid(1, -1)])
def test_spectrum(kernel):
    dual = sq.c_svc(X, Y, kernel)
    ax = plots.plot_spectrum(dual, axes())
    for gid, K in ("before", kernel(X)), ("after", dual.gram.matrix):
        np.testing.assert_allclose(drawn(ax, gid)[:, 1], np.linalg.eigvalsh(K)[::-1], atol=1e-10)


def test_the_three_point_problem_takes_one_step_to_a_quarter():
    ax = plots.plot_feasible_set(THREE.solve("smo"), axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("α₀", "α₁")
    np.testing.assert_allclose(drawn(ax, "steps"), [[0, 0], [0.25, 0]], atol=1e-12)
    np.testing.assert_allclose(drawn(ax, "optimum"), [[0.25, 0]], atol=1e-12)
    for path, level in zip(ax.collections[0].get_paths()[1:], ax.collections[0].levels):
        a, b = path.vertices.T
        assert np.min(4 * a**2 + 6.5 * b**2 + 10 * a * b - 2 * a - 2 * b) == pytest.approx(level, abs=1e-3)


def test_the_feasible_set_is_cut_by_the_third_variable_s_box():
    ax = plots.plot_feasible_set(sq.svdd(X[:3], RBF, C=0.6), axes())
    hexagon = np.array([[0.4, 0], [0.6, 0], [0.6, 0.4], [0.4, 0.6], [0, 0.6], [0, 0.4]])
    assert_same_rows(artist(ax, "feasible set").get_xy()[:-1], hexagon)


@pytest.mark.parametrize("make", [sq.c_svc, sq.nu_svc, sq.epsilon_svr])
def test_a_slice_shows_smo_s_real_steps(make):
    dual = make(X[:7], Y[:7], RBF)
    ax = plots.plot_feasible_set(dual, axes())
    names = [f"α{digit}{star}" for star in ("", "*") for digit in "₀₁₂₃₄₅₆"]
    shown = [names.index(ax.get_xlabel()), names.index(ax.get_ylabel())]
    with pytest.warns(sq.NotCertifiedWarning):
        steps = [dual.solve("smo", max_iter=k).alpha[shown] for k in range(4)]
    np.testing.assert_allclose(drawn(ax, "steps")[:4], steps)
    assert "slice" in note(ax)


def test_a_constraint_on_f_adds_its_multiplier_to_the_set():
    dual = sq.c_svc([[0], [2]], [0, 1]).constrain([[1]], [3], lower=1.5)
    ax, solution = plots.plot_feasible_set(dual, axes()), dual.solve("smo")
    names = ["α₀", "α₁", "multiplier 0 of the constraints on f"]
    shown = [names.index(ax.get_xlabel()), names.index(ax.get_ylabel())]
    np.testing.assert_allclose(drawn(ax, "optimum")[0], solution.reading.variables[shown], atol=1e-9)
    assert ax.collections[0].levels[0] == pytest.approx(solution.objective, abs=0.02)


def test_two_points_give_a_parabola():
    alpha, objective = drawn(plots.plot_feasible_set(sq.c_svc([[0], [2]], [0, 1]), axes()), "feasible set").T
    np.testing.assert_allclose(objective, 2 * alpha**2 - 2 * alpha, atol=1e-12)


def test_convergence_is_the_history_and_reruns_end_where_it_does():
    ax = plots.plot_convergence(MOONS, axes())
    history = [(entry.iterations, max(entry.violation, FLOOR)) for entry in MOONS.history]
    np.testing.assert_array_equal(drawn(ax, "history"), history)
    replay = drawn(ax, "replay")
    assert replay[0, 1] > 0.1 and replay[-1, 1] <= 1e-8 and replay[-1, 0] == MOONS.iterations


def test_comparison_shows_failures_too():
    comparison = sq.compare(MOONS.dual, ["clarabel", "smo", "_no $such$"])
    ax = plots.plot_comparison(comparison, axes())
    np.testing.assert_array_equal(drawn(ax, "own")[:, 0], comparison.table()["raw_violation"])
    np.testing.assert_array_equal(drawn(ax, "final")[:, 0], comparison.table()["violation"])
    assert ax.get_yticklabels()[2].get_text() == "_no $such$\nfailed"


def test_path_is_sorted_and_has_room_for_a_hard_margin():
    path = sq.path(DUALS["hard_margin"], C=[10, np.inf, 0.1])
    ax, ordered = plots.plot_path(path, axes()), [path[2], path[0], path[1]]
    np.testing.assert_allclose(drawn(ax, "bounded"), np.c_[[0.1, 10, 100], [len(each.bounded) for each in ordered]])
    np.testing.assert_allclose(artist(ax, "norm").get_ydata(), [1 / each.margin for each in ordered])
    assert ax.xaxis.get_major_formatter()(100.0) == "∞"


def test_an_exact_path_shows_each_alpha_as_a_share_of_c():
    C, share = drawn(plots.plot_path(exact_path(THREE.with_parameters(C=1), C=(0.01, 10)), axes()), "alpha 0").T
    np.testing.assert_allclose(share, np.minimum(1, 0.25 / C))


def test_grid_puts_each_score_in_its_cell():
    search = sq.SVCCV(Cs=[10, 0.1, 1], gammas=["scale", 0.01], cv=3).fit(X, Y)
    ax = plots.plot_grid(search, axes())
    Cs, gammas = [0.1, 1, 10], [0.01, "scale"]
    for params, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"]):
        assert ax.images[0].get_array()[gammas.index(params["gamma"]), Cs.index(params["C"])] == score
    best = search.best_params_
    assert tuple(artist(ax, "best").get_center()) == (Cs.index(best["C"]), gammas.index(best["gamma"]))


def test_the_lift_separates_circles():
    points, ring = make_circles(80, noise=0.04, factor=0.5, random_state=0)
    ax = plots.plot_lift(points, ring, axes(projection="3d"))
    phi, inner = np.transpose(artist(ax, "class 1").get_data_3d()), points[ring == 1]
    np.testing.assert_allclose(phi @ phi.T, (inner @ inner.T) ** 2, atol=1e-12)
    assert "linearly separable" in note(ax)
    flat = plots.plot_lift(points, ring, axes())
    assert (flat.get_xlabel(), flat.get_ylabel()) == ("(x⁽¹⁾)²", "(x⁽²⁾)²") and "linearly separable" in note(flat)
    assert "overlap" in note(plots.plot_lift(X, Y, axes()))


def test_large_problems_are_sampled_and_say_so():
    points, labels = make_moons(30_000, noise=0.1, random_state=0)
    solution = sq.c_svc(points, labels, RBF).solve("smo", 1e-3)
    for plot in plots.plot_boundary, plots.plot_alpha, plots.plot_spectrum, plots.plot_residuals:
        ax, file = plot(solution, axes()), io.BytesIO()
        ax.figure.savefig(file, format="svg")
        assert "30,000" in note(ax) and "random" in note(ax) and file.tell() < 400_000
    missed = (1 - (2 * labels - 1) * solution.decision_values)[solution.alpha < 1].max()
    assert drawn(ax, "primal")[:, 1].max() == pytest.approx(max(missed, FLOOR))
    assert "matrix" not in vars(solution.dual.gram)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ax: plots.plot_boundary(sq.c_svc(RBF(X), Y, sq.Precomputed()), ax), "precomputed"),
        (lambda ax: plots.plot_boundary(MOONS, ax, ["one"]), "1 names"),
        (lambda ax: plots.plot_alpha(MOONS.model, ax), "dual or its solution"),
        (lambda ax: plots.plot_feasible_set(MOONS, ax), "at most 20"),
        (lambda ax: plots.plot_feasible_set(sq.one_class(X[:3], RBF, nu=1), ax), "Only one"),
        (lambda ax: plots.plot_path(MOONS, ax), "path"),
        (lambda ax: plots.plot_grid(sq.SVCCV(), ax), "fitted"),
        (lambda ax: plots.plot_lift(WIDE, SPECIES > 0, ax), "two features"),
    ],
)
def test_what_cannot_be_drawn_is_refused(call, words):
    with pytest.raises(sq.InputError, match=words):
        call(axes())


def test_labels_show_as_typed():
    labels = ["$\\bad{$ <b>", "_类别" if can_draw("类别") else "_class"]
    ax = plots.plot_boundary(sq.c_svc(X, np.array(labels)[Y]).solve("smo"), axes(), labels)
    ax.figure.canvas.draw()  # mathtext would raise here, and a missing glyph would warn
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == labels
    assert [ax.get_xlabel(), ax.get_ylabel()] == labels


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("name", ["boundary", "alpha", "residuals", "spectrum", "convergence", "feasible_set"])
def test_text_is_neither_clipped_nor_overlapping(name, layout):
    settings, ax = dict(dict.items(matplotlib.rcParams)), axes(layout)
    subject = {"feasible_set": THREE, "boundary": DUALS["one_vs_one"].solve("smo")}.get(name, MOONS)
    assert getattr(plots, f"plot_{name}")(subject, ax) is ax
    ax.figure.canvas.draw()
    parts = [ax.title, *ax.texts, ax.get_legend(), ax.xaxis.label, ax.yaxis.label, ax.patch]
    boxes = [part.get_window_extent() for part in parts]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert dict(dict.items(matplotlib.rcParams)) == settings


def test_pyplot_loads_only_when_no_axes_are_given():
    script = """
import sys, matplotlib.figure, svmqp as sq
from svmqp.teach.plots import plot_spectrum
matplotlib.use("agg")
dual = sq.c_svc([[0], [1]], [0, 1])
plot_spectrum(dual, matplotlib.figure.Figure().add_subplot())
print("matplotlib.pyplot" in sys.modules, plot_spectrum(dual).figure.number)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False 1\n"
