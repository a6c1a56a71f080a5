"""Every example runs, its figures are whole, and what its prose claims is so."""

import runpy
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

import svmqp as sq

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))
LESSONS = [script for script in SCRIPTS if script.stem[0].isdigit()]


def multipliers_and_duality(s):
    assert "best price 1, best lower bound 0.5" in s.printed
    assert "wall at -1: minimum 0.00, multiplier 0.00, measured slope 0.00" in s.printed
    assert "wall at  2: minimum 2.00, multiplier 2.00, measured slope 2.00" in s.printed


def smo(s):
    assert len(s.first) == 1 and s.capped[0].clipped and len(s.recovery) > 1
    assert np.diff(s.excess).max() <= 1e-14 < np.diff([step.violation for step in s.steps]).max()
    assert Path("smo.html").exists()


def your_own_primal(s):
    assert s.solution[s.margins] == approx(s.hinge.alpha) and s.hinge.alpha == approx([0.25, 0, 0.25])
    misses = [np.abs(fit[s.g].decision_function(s.x) - s.truth).max() for fit in (s.squared, s.absolute)]
    assert misses[0] > 3 * misses[1] and np.abs(s.absolute.alpha).max() == 5 < np.abs(s.squared.alpha).max()
    assert s.limited[s.g].decision_function(s.grid).max() == approx(0.8) and "not convex" in s.printed


def three_points(s):
    assert s.alpha.value == approx([0.25, 0, 0.25], abs=1e-4)
    assert s.balance.dual_value == approx(-2, abs=1e-4)
    assert s.solution.support.tolist() == [0, 2]
    assert "α* = (1/4, 0, 1/4)" in s.printed


def soft_margins(s):
    assert "not separable" in s.printed
    assert len(s.solution.free) > 1
    assert s.candidates[s.solution.free] == approx(s.solution.intercept)
    assert np.ptp(s.candidates[s.solution.bounded]) > 1
    assert s.small.intercept_interval == approx((-0.4, -0.2))
    assert (np.diff([(each.margin, len(each.bounded)) for each in s.path], axis=0) < 1e-6).all()


def kernel_trick(s):
    assert s.lifted.w == approx([0, 0, 0, 0, -(0.5**0.5), 0], abs=1e-8)
    assert s.solution.alpha == approx(s.lifted.alpha)
    assert s.solution.model.decision_function(s.new) == approx(-s.new.prod(axis=1))


def what_makes_a_kernel(s):
    assert not sq.check_kernel(s.lopsided, s.X).symmetric
    assert [sq.check_kernel(each, s.opposite).psd for each in (s.linear, s.distance)] == [True, False]
    assert [sq.check_kernel(each, s.X).psd for each in s.built + s.broken] == [True] * 3 + [False] * 2


def rkhs(s):
    assert s.f.inner(s.phi(0.3)) == approx(np.exp(-(np.array([1.8, 0.3, 0.7]) ** 2)) @ [1, -0.8, 0.6])
    assert np.abs(s.f(s.grid)).max() < s.f.norm()
    assert 1 / s.w.norm() == approx(s.solution.margin)


def psd_projection(s):
    assert "convex by cvxpy's rules: False" in s.printed
    assert s.projection.matrix == approx(s.by_hand, abs=1e-9)
    assert np.linalg.norm(s.shifted - s.K) > 5 * s.projection.distance
    assert s.raw < 0.7 < 0.95 < s.projected


def kkt_residuals(s):
    assert list(s.guess.textbook().values()) == [0, 1, 0, 0]
    assert list(s.proposal.values()) == approx([0, 6 / 13, 0, 0])
    assert "OSQP says: optimal" in s.printed and not s.loose.ok
    assert s.nonzero > 3 * len(s.solution.support)
    assert [trial.solution.objective for trial in s.comparison] == approx([s.solution.objective] * 4)
    interior = s.comparison["clarabel"].solution.attempt.kkt
    assert interior.objective == approx(s.solution.objective) and not interior.ok
    assert 1e-4 < sq.audit(s.theirs, s.X, s.y).violation < 2e-3


def editing_the_dual(s):
    assert np.count_nonzero(s.plain.alpha[s.suspect] == 10) > 4
    assert s.accuracy[1] > s.accuracy[0] + 0.05
    assert s.slope == approx(s.price, rel=1e-3)
    assert len(s.margins) and s.margins == approx(1 - s.price)
    assert s.ridged.objective == approx(s.squared.objective)


def fair_classifier(s):
    assert s.covariance == approx(-0.02)
    assert s.gaps[0] > 0.3 and s.gaps[1] < 0.05
    assert s.accuracies[0] > s.accuracies[1] > 0.7


def monotone_regression(s):
    assert s.falls[0] > 0.1 and s.falls[1] < 1e-7
    assert s.errors[1] < s.errors[0]


def own_backend(s):
    for solution in s.solutions:
        assert solution.kkt.ok and solution.attempt.finished_by == "my ADMM"
        assert solution.objective == approx(solution.dual.solve("smo").objective)


def ranking(s):
    assert len(s.solution.alpha) == len(s.better) and list(s.solution.dual.constraints) == ["lower", "upper"]
    assert s.learned > 0.9 and s.chance < 0.6


def ordinal_regression(s):
    assert s.solution.dual.constraints["theta"].size == 3 and (np.diff(s.solution[s.theta]) > 0).all()
    assert s.accuracy > 0.75


def privileged_information(s):
    assert s.excuses[1] > 2 * s.excuses[0] > 0 and s.accuracy > 0.85


def other_losses(s):
    assert [len(fit.support) for fit in s.fits.values()] == [150, 150]
    assert (s.fits["pinball"].alpha.min(), s.fits["pinball"].alpha.max()) == approx((-1, 2))
    assert s.path[0].objective == approx(sq.c_svc(s.X, s.y, sq.RBF(2), 2).solve().objective)
    assert len(s.path[0].support) < 75


def kernel_mean_matching(s):
    assert s.weights.mean() == approx(1) and s.weights.min() == 0 and s.weights.max() <= 10 + 1e-12
    assert s.weights @ s.old[:, 0] / 200 == approx(s.new.mean(), abs=0.02)


def show_whole_figure():
    """In place of `plt.show`: nothing is clipped, and no panel's text reaches into another's."""
    figure = plt.gcf()
    figure.canvas.draw()
    parts = [*figure.axes, *figure.legends]
    boxes = [part.get_tightbbox() for part in parts]
    assert all((box.min >= -1).all() and (box.max <= figure.bbox.max + 1).all() for box in boxes)
    for (part, box), (other, beside) in combinations(zip(parts, boxes), 2):
        twins = other in figure.axes and part.get_shared_x_axes().joined(part, other)
        assert twins or not box.overlaps(beside)
    plt.close(figure)


@pytest.mark.filterwarnings("error::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    plt.close("all")
    monkeypatch.setattr(plt, "show", show_whole_figure)
    assert script.read_text(encoding="utf-8").startswith("# %% [markdown]\n")
    names = runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    globals()[script.stem.lstrip("0123456789_")](SimpleNamespace(**names, printed=printed))
    assert not plt.get_fignums()
    if script in LESSONS:  # the exercise as it is handed out fails, and its answer passes
        assert "Not correct" in printed and names["answers"] and all(names["answers"])


@pytest.mark.parametrize("script", LESSONS, ids=lambda script: script.stem)
def test_each_notebook_is_made_from_its_lesson(script):
    pytest.importorskip("jupytext")
    maker = runpy.run_path(str(ROOT / "docs" / "make_notebooks.py"))
    assert maker["home_of"](script).read_text(encoding="utf-8") == maker["notebook_of"](script), "run make_notebooks.py"


def test_a_notebook_runs_and_typesets(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("ipympl")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples" / "notebooks" / "01_three_points.ipynb", 4)
    explorer = "from svmqp.teach import explore\nprint(explore(X, y, 'linear', 100).experiment.solution.support)"
    notebook.cells += map(nbformat.v4.new_code_cell, ["dual", "explain(solution)", explorer])
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [[each.get("data", each) for each in cell.get("outputs", [])] for cell in notebook.cells]
    (stated,), (derived,), (widget, printed) = outputs[-3:]
    assert "<math" in stated["text/html"] and "Strong duality" in derived["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in widget and printed["text"] == "[0 2]\n"
    assert any("image/png" in each for cell in outputs[:-3] for each in cell)
