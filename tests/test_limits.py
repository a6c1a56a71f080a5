"""Limits, warm starts, progress, Ctrl-C and checkpoints."""

import signal

import numpy as np
import pytest
from problems import FORMS, SOLVERS, close, example

import svmqp as sq
from svmqp.duals import checkpoint

LARGE = example(n=700)


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"time_limit": 0}], ids=str)
@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("form", FORMS)
def test_a_limit_gives_a_feasible_alpha_to_resume_from(form, solver, limit):
    problem = example(form)
    with pytest.warns(sq.NotCertifiedWarning, match=next(iter(limit))):
        early = problem.dual().solve(solver, **limit)
    assert not early.kkt.ok and early.kkt.feasible and "NOT certified" in repr(early)
    assert problem.verdict(early.alpha).feasible
    assert np.abs(early.model.decision_function(problem.X)).max() < 1e30
    problem.check(problem.dual().solve(solver, start=early))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_limit_stops_the_working_sets(solver):
    with pytest.warns(sq.NotCertifiedWarning, match="max_iter"):
        early = LARGE.dual().solve(solver, max_iter=4)
    assert LARGE.verdict(early.alpha).feasible and not early.kkt.ok


@pytest.mark.parametrize("form", FORMS)
def test_starts(form):
    problem = example(form)
    best = problem.dual().solve("smo")
    for start in best, best.alpha:
        assert problem.dual().solve("smo", start=start).iterations <= best.iterations / 20
    wild = 100 * np.random.default_rng(0).normal(size=len(best.alpha))
    for start in wild, example(form, seed=5).dual().solve("smo"):
        problem.check(problem.dual().solve("smo", start=start))


@pytest.mark.parametrize("solver", ["osqp", "smo"])
def test_the_callback_sees_the_history(solver):
    seen = []
    solution = LARGE.dual().solve(solver, callback=seen.append)
    assert seen == solution.history and len(seen) > 2
    assert seen[-1].objective == solution.objective < seen[0].objective and seen[0].violation > 0.1


@pytest.mark.parametrize("solver", ["osqp", "smo"])
def test_ctrl_c_stops_a_solve_and_spoils_nothing(solver):
    dual, seen = LARGE.dual(), []
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            dual.solve(solver, callback=lambda step: seen.append(step) or signal.raise_signal(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(seen) == 1
    LARGE.check(dual.solve("smo"))


def test_ctrl_c_inside_a_backend_is_not_rescued():
    class Interrupted:
        def solve(self, qp):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        example().dual().solve(Interrupted())


def test_a_rerun_resumes_from_the_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint.Checkpoint, "write_if_due", lambda self, current: self.write(current()))
    file, first, second = tmp_path / "alpha.npz", [], []

    def crash(step):
        first.append(step)
        if len(first) == 3:
            raise MemoryError

    with pytest.raises(MemoryError):
        LARGE.dual().solve("smo", checkpoint=file, callback=crash)
    saved = LARGE.verdict(np.load(file)["alpha"])
    assert saved.objective < -1
    solution = LARGE.dual().solve("smo", checkpoint=file, callback=second.append)
    LARGE.check(solution)
    assert second[0].objective == pytest.approx(saved.objective, rel=1e-4)
    close(np.load(file)["alpha"], solution.alpha, 0)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    "change",
    [
        {"parameters": {"C": 3.0}},
        {"kernel": sq.RBF(2)},
        {"X": example().X + np.eye(60, 3)},
        {"y": -example().y},
        {"weights": np.arange(60.0)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_problems_checkpoint_is_refused(tmp_path, change):
    example().dual().solve("smo", checkpoint=tmp_path / "alpha")
    with pytest.raises(sq.InputError, match="other data or parameters"):
        example().but(**change).dual().solve("smo", checkpoint=tmp_path / "alpha")


@pytest.mark.parametrize("content", [b"", b"my notes", b"PK\x03\x04 cut short"])
def test_a_foreign_file_is_not_overwritten(tmp_path, content):
    (file := tmp_path / "notes").write_bytes(content)
    with pytest.raises(sq.InputError, match="not an svmqp checkpoint"):
        example().dual().solve(checkpoint=file)
    assert file.read_bytes() == content
