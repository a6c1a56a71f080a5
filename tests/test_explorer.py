"""The explorer, driven by matplotlib's own mouse events."""

import io
import math

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import svmqp as sq
from svmqp.teach.explorer import Explorer, explore
from svmqp.teach.explorer.experiment import Experiment
from svmqp.teach.explorer.window import SIZE

pytestmark = pytest.mark.filterwarnings("error")

X, Y = np.array([[3.0, 3], [4, 3], [1, 1]]), [1, 1, -1]
LEFT, RIGHT = 1, 3


def window(points=X, labels=Y, kernel="linear", C=100.0):
    figure = Figure(SIZE)
    FigureCanvasAgg(figure)
    explorer = Explorer(figure, Experiment(points, labels, kernel, C, "smo"))
    figure.canvas.draw()
    return explorer


def gesture(ax, *places, button=LEFT, modifiers=()):
    """Press at the first place, move through the others, and let go."""
    canvas = ax.figure.canvas
    kinds = ["button_press_event", *["motion_notify_event"] * (len(places) - 1), "button_release_event"]
    for kind, place in zip(kinds, [*places, places[-1]]):
        event = MouseEvent(kind, canvas, *ax.transData.transform(place), button, modifiers=modifiers)
        canvas.callbacks.process(kind, event)


def choose(radio, name):
    (label,) = (label for label in radio.labels if label.get_text() == name)
    gesture(radio.ax, radio.ax.transData.inverted().transform(label.get_window_extent().corners().mean(axis=0)))


def pixels(explorer):
    return np.array(explorer.figure.canvas.buffer_rgba())


def shown(ax, gid):
    (line,) = (line for line in ax.lines if line.get_gid() == gid)
    return line.get_xydata()


def test_dragging_a_support_vector_moves_alpha_and_the_boundary():
    explorer = window()
    np.testing.assert_allclose(shown(explorer.panels.alpha, "free"), [[1, 0.25]] * 2)
    gesture(explorer.panels.plane, (1, 1), (1.5, 1.2), (2, 2))
    np.testing.assert_allclose(shown(explorer.panels.alpha, "free"), [[1, 1]] * 2)
    (boundary,) = (each for each in explorer.panels.plane.collections if each.get_gid() == "boundary")
    np.testing.assert_allclose(boundary.get_paths()[0].vertices.sum(axis=1), 5)
    assert X[2].tolist() == [1, 1]


def test_clicks_add_and_remove_points():
    explorer = window()
    plane, experiment = explorer.panels.plane, explorer.experiment
    gesture(plane, (1, 2))
    gesture(plane, (4, 2), modifiers=["shift"])
    choose(explorer.adding, "1")
    gesture(plane, (3.5, 2.5))
    gesture(plane, (3, 3), button=RIGHT)
    gesture(plane, (2, 3), button=RIGHT)  # nothing is there
    np.testing.assert_allclose(experiment.X, [[4, 3], [1, 1], [1, 2], [4, 2], [3.5, 2.5]])
    assert experiment.side.tolist() == [1, 0, 0, 1, 1]
    expected = sq.c_svc(experiment.X, experiment.side, C=100).solve("smo")
    assert experiment.solution.objective == pytest.approx(expected.objective)
    assert len(shown(explorer.panels.residuals, "stationarity")) == 5


def test_controls_choose_the_problem_and_the_solver():
    explorer = window()
    assert explorer.gamma.valtext.get_text() == "not used"
    choose(explorer.kernel, "rbf")
    choose(explorer.solver, "osqp")
    gesture(explorer.C.ax, (1, 0.5), (-1, 0.5))
    gesture(explorer.gamma.ax, (1, 0.5))
    solution = explorer.experiment.solution
    assert solution.solver == "osqp" and solution.dual.kernel.gamma == pytest.approx(10)
    assert shown(explorer.panels.alpha, "bounded")[:, 1] == pytest.approx(0.1)


def test_an_inseparable_hard_margin_is_a_message():
    explorer = window([[1, 1], [1, -1], [-1, 1], [-1, -1]], [0, 1, 1, 0])
    gesture(explorer.C.ax, (explorer.C.valmax - 0.1, 0.5))
    assert math.isinf(explorer.experiment.C) and "Not separable" in explorer.panels.status.get_text()
    assert len(shown(explorer.panels.plane, "culprits")) == 4 and not explorer.panels.alpha.lines
    choose(explorer.kernel, "poly")
    assert explorer.panels.status.get_text().startswith("Certified")


def test_from_no_points_to_one_class_to_a_solution():
    explorer = window()
    gesture(explorer.clear.ax, (0.5, 0.5))
    assert "No points" in explorer.panels.status.get_text()
    gesture(explorer.panels.plane, (1, 2))
    assert "Add a point of class 1" in explorer.panels.status.get_text()
    gesture(explorer.panels.plane, (4, 2), modifiers=["shift"])
    assert explorer.experiment.solution.margin == pytest.approx(1.5)
    assert "No points" in window([], []).panels.status.get_text()


def test_a_quick_update_looks_like_a_full_draw():
    explorer = window(None, None, "rbf")
    before, draws = pixels(explorer), []
    explorer.figure.savefig(io.BytesIO(), dpi=30)
    explorer.figure.canvas.mpl_connect("draw_event", draws.append)
    gesture(explorer.panels.plane, (0, -0.5), (1, 1))
    choose(explorer.kernel, "sigmoid")
    gesture(explorer.C.ax, (0.5, 0.5))
    quick = pixels(explorer)
    assert not draws and not np.array_equal(quick, before)
    explorer.figure.canvas.draw()
    np.testing.assert_array_equal(quick, pixels(explorer))


def test_the_toolbar_s_gestures_add_no_points_and_the_boundary_follows_a_zoom():
    explorer = window()
    explorer.figure.canvas.widgetlock(object())
    gesture(explorer.panels.plane, (2, 3))
    explorer.panels.plane.set(xlim=(-9, 9), ylim=(-20, 20))
    explorer.figure.canvas.draw()
    (boundary,) = (each for each in explorer.panels.plane.collections if each.get_gid() == "boundary")
    assert len(explorer.experiment.X) == 3 and boundary.get_paths()[0].vertices[:, 0].min() == -9


def test_a_kernel_object_is_used_as_given():
    kernel = sq.Polynomial(2, gamma=0.3, coef0=2)
    explorer = window(kernel=kernel)
    assert explorer.experiment.solution.dual.kernel == kernel
    gesture(explorer.gamma.ax, (0, 0.5))
    assert explorer.experiment.kernel.parameters() == pytest.approx({"degree": 2, "gamma": 1, "coef0": 2})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "no display.*--report"),
        ({"X": X}, "both X and y"),
        ({"X": np.eye(3), "y": Y}, "two features"),
        ({"X": X, "y": [1, 2, 3]}, "two classes"),
        ({"kernel": "precomputed"}, "precomputed"),
        ({"kernel": "gauss"}, "no kernel named"),
        ({"solver": "best"}, "no solver named"),
        ({"C": 0}, "C must be"),
    ],
)
def test_refusals(arguments, words):
    pyplot.switch_backend("agg")
    figures = pyplot.get_fignums()
    with pytest.raises(sq.InputError, match=words):
        explore(**arguments)
    assert pyplot.get_fignums() == figures
