"""Small jobs run uncompiled and give the same answers; a process turns to machine code when that repays."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from problems import close

import svmqp as sq
from svmqp.compute import cache, costs, jit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1100, 5)) * (RANDOM.random((1100, 5)) < 0.7)
TARGET = X[:, 0] * X[:, 1] + 0.3 * RANDOM.normal(size=1100)
SMALL, LABELS = X[:150], TARGET[:150] > 0


def modules_after(code, **settings):
    script = f"import sys, numpy as np, svmqp as sq\n{code}\nprint(*sys.modules)"
    settings = os.environ | {"SVMQP_COMPILE": ""} | settings
    done = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_a_first_script_does_not_import_numba():
    assert "numba" not in modules_after("""
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
for load, estimator in (load_breast_cancer, sq.SVC), (load_digits, sq.SVC), (load_diabetes, sq.SVR):
    X, y = load(return_X_y=True)
    assert estimator().fit(X, y).score(X, y) > 0.2
""")


def test_a_large_linear_fit_does_not_import_numba():
    assert "numba" not in modules_after("""
X = np.random.default_rng(0).normal(size=(30000, 10))
assert sq.SVC(kernel="linear").fit(X[:, 1:], X[:, 0] + X[:, 1] > 0).kkt_.ok
""")


def test_loading_a_model_and_predicting_a_few_rows_import_nothing_heavy(tmp_path):
    sq.save(sq.one_vs_one(SMALL, np.arange(150) % 3, sq.RBF(1)).solve("smo"), tmp_path / "three.npz")
    sq.save(sq.c_svc(sp.csr_array(SMALL), LABELS, sq.RBF(1)).solve("smo"), tmp_path / "sparse.npz")
    code = f"import glob\nfor file in glob.glob(r'{tmp_path}/*.npz'): sq.load(file).predict(np.ones((30, 5)))"
    assert not {"numba", "cvxpy", "sklearn", "pandas", "scipy.spatial"} & modules_after(code)


def test_numba_s_own_switch_is_obeyed():
    code = "assert sq.c_svc(np.eye(4), [0, 1, 0, 1], sq.RBF(1)).solve('smo').kkt.ok"
    assert "numba" not in modules_after(code, NUMBA_DISABLE_JIT="1", SVMQP_COMPILE="always")


DUALS = {
    "working sets in float32": lambda: sq.c_svc(np.tile(X, (3, 1))[:2400], np.tile(TARGET > 0, 3)[:2400], sq.RBF(0.5)),
    "Newton steps": lambda: sq.c_svc(SMALL, LABELS, sq.Polynomial(2, 1, 1), C=1e4),
    "sparse": lambda: sq.c_svc(sp.csr_array(X[:400]), TARGET[:400] > 0, sq.RBF(0.5)),
    "sparse and linear": lambda: sq.c_svc(sp.csr_array(SMALL), LABELS, sq.Linear()),
    "two groups": lambda: sq.nu_svr(SMALL, TARGET[:150], sq.RBF(0.5)),
    "projected": lambda: sq.c_svc(SMALL, LABELS, sq.Sigmoid(0.5, -1)),
    "stacked": lambda: sq.one_vs_one(SMALL, np.arange(150) % 4, sq.RBF(0.5)),
}


@pytest.mark.parametrize("name", DUALS)
def test_an_uncompiled_fit_gives_the_compiled_model(name):
    values = []
    for policy in "always", "never":
        with jit.policy(policy):
            solution = DUALS[name]().solve("smo", tol=1e-9)
            assert solution.kkt.ok
            values.append(solution.model.decision_function(X[-50:]))
    close(*values, 1e-6)


@pytest.fixture(params=[False, True], ids=["fresh", "stocked"])
def stocked(request, monkeypatch):
    """A new process, with or without machine code on the disk."""
    monkeypatch.delenv("NUMBA_DISABLE_JIT", raising=False)
    monkeypatch.setattr(cache, "is_stocked", lambda: request.param)
    with jit.policy("auto"):
        yield request.param


def test_small_jobs_add_up_to_a_load_and_then_to_a_compilation(stocked):
    jit.spend(0.9 * costs.LARGE_JOB_SECONDS)
    assert not jit.compiles()
    jit.spend(0.2 * costs.LARGE_JOB_SECONDS)
    assert jit.compiles() == stocked
    jit.spend(costs.COMPILE_SECONDS)
    assert jit.compiles()


def test_a_loop_of_tiny_fits_loads_but_does_not_compile(stocked):
    for _ in range(costs.FEW_FITS + 1):
        assert not jit.compiles()
        sq.c_svc([[0], [1]], [0, 1]).solve("smo")
    assert jit.compiles() == stocked


def test_a_large_fit_compiles_before_it_begins(stocked):
    points = np.random.default_rng(0).normal(size=(30000, 2))
    assert sq.c_svc(points, points[:, 0] > 0, sq.RBF(1)).solve("smo", tol=1e-3).kkt.ok
    assert jit.compiles() and jit.spent() < 0.1


@pytest.mark.parametrize("left", [1e-3, 5e-3, 2e-2])
def test_a_fit_may_turn_to_machine_code_halfway(left, stocked):
    jit.spend((costs.LARGE_JOB_SECONDS if stocked else costs.COMPILE_SECONDS) - left)
    assert DUALS["stacked"]().solve("smo").kkt.ok and DUALS["Newton steps"]().solve("smo").kkt.ok and jit.compiles()


def test_an_unknown_policy_is_named():
    with pytest.raises(sq.InputError, match="auto, always or never"), jit.policy("sometimes"):
        pass
