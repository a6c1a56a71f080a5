"""svmqp against itself and against the textbook recipe: floors, tolerances, memory and growth."""

import io
import json
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from time import perf_counter
from timeit import timeit

import cvxpy as cp
import numpy as np
from contenders import TOL, best_time
from datasets import load, rings
from jobs import SIX
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.cli import main
from svmqp.teach.explorer import Explorer
from svmqp.teach.explorer.experiment import Experiment
from svmqp.teach.explorer.window import SIZE


def table(headings, rows):
    print(f"| {' | '.join(headings)} |\n{'| --- ' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def python(code, **environment):
    """What a fresh process prints, and how long it takes."""
    began = perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, perf_counter() - began


def peak_megabytes(code):
    """The peak resident memory of a whole process, libraries and data included (Linux only)."""
    report = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    return int(python(f"import svmqp as sq\nfrom datasets import load\n{code}\n{report}")[0]) / 1000


def dual_of(job):
    return sq.c_svc(*load(job.data), sq.RBF(job.parameters["gamma"]), job.parameters["C"])


def _floor_row(job):
    (X, y), svc = load(job.data), sq.SVC(**job.parameters)
    fit, _ = best_time(lambda: svc.fit(X, y))
    floor, _ = best_time(lambda: svc.decision_function(X))
    tight, _ = best_time(lambda: sq.SVC(tol=1e-8, **job.parameters).fit(X, y))
    peak = peak_megabytes(f"sq.SVC(**{job.parameters}).fit(*load({job.data!r}))")
    return (
        job.data,
        f"{fit * 1e3:.0f} ms",
        f"{floor * 1e3:.0f} ms",
        f"{fit / floor:.1f}",
        f"{tight / fit:.1f}",
        f"{peak:.0f} MB",
    )


def floor():
    table(["Data", "Fit", "float64 pass", "Fit / pass", "tol 1e-8 / 1e-3", "Peak memory"], map(_floor_row, SIX))


def command_seconds(arguments):
    with redirect_stdout(io.StringIO()) as printed:
        main(arguments)
    return json.loads(printed.getvalue())["seconds"]


def _interface_row(job, folder):
    """The three take turns in one process, so that all meet the same state of the machine."""
    X, y = load(job.data)
    np.savez(file := Path(folder) / "data.npz", X=X, y=y)
    options = ["-C", str(job.parameters["C"]), "--gamma", str(job.parameters["gamma"]), "--tol", str(TOL)]
    ways = [
        partial(timeit, lambda: sq.SVC(**job.parameters).fit(X, y), number=1),
        partial(timeit, lambda: dual_of(job).solve(tol=TOL).model, number=1),
        partial(command_seconds, ["solve", str(file), "--scale", "none", "--json", *options]),
    ]
    estimator, modelling, line = np.min([[way() for way in ways] for _ in range(8)], axis=0)
    return job.data, *(f"{seconds * 1e3:.0f} ms" for seconds in (estimator, modelling, line))


def interfaces():
    with tempfile.TemporaryDirectory() as folder:
        table(["Data", "Estimator", "Modelling API", "Command line"], (_interface_row(job, folder) for job in SIX))


def _growth_row(rows):
    X, y = rings(rows)
    seconds, solution = best_time(lambda: sq.c_svc(X, y, sq.RBF(0.25), 1).solve(tol=TOL))
    assert solution.kkt.ok
    count = len(solution.support)
    return f"{rows:,}", f"{count:,}", f"{seconds:.3g} s", f"{seconds / rows / count * 1e9:.2f} ns"


def growth():
    table(["Rows", "Support vectors", "Certified fit", "For each of n × n_SV"], map(_growth_row, (10**4, 10**5, 10**6)))


def textbook(X, y, gamma, C):
    """Clip the whole Gram matrix by eigh, declare it with quad_form, and call OSQP."""
    signs, (values, vectors) = np.where(y == y.max(), 1.0, -1.0), np.linalg.eigh(sq.RBF(gamma)(X))
    Q, alpha = (vectors * np.maximum(values, 0)) @ vectors.T * np.outer(signs, signs), cp.Variable(len(y))
    cost = cp.quad_form(alpha, cp.psd_wrap((Q + Q.T) / 2)) / 2 - cp.sum(alpha)
    return cp.Problem(cp.Minimize(cost), [signs @ alpha == 0, alpha >= 0, alpha <= C]).solve("OSQP")


def _osqp_row(name, gamma):
    X, y = load(name)
    seconds, solution = best_time(lambda: sq.c_svc(X, y, sq.RBF(gamma), 10).solve("osqp"))
    peak = peak_megabytes(f"sq.c_svc(*load({name!r}), sq.RBF({gamma}), 10).solve('osqp')")
    attempt, recipe = solution.attempt, best_time(lambda: textbook(X, y, gamma, 10))[0] if len(y) < 4000 else None
    assert solution.kkt.ok and not attempt.rescued
    ours = name, f"{seconds:.3g} s", f"{attempt.seconds / solution.seconds:.0%}", f"{peak:.0f} MB"
    return *ours, *(("not run", "") if recipe is None else (f"{recipe:.3g} s", f"{recipe / seconds:.0f}×"))


def osqp():
    jobs = [("magic:3000", 0.1), ("spambase", 1 / 57), ("magic", 0.1)]
    headings = ["Data", '`solve("osqp")`', "Of that, OSQP's rounds", "Peak memory", "Textbook recipe", "Ratio"]
    table(headings, (_osqp_row(*job) for job in jobs))


def _crossover_row(rows):
    dual = sq.c_svc(*load(f"magic:{rows}"), sq.RBF(0.1), 10)

    def cell(solver):
        times = [
            best_time(lambda each=each: dual.solve(solver, working_set=each), budget=0.3)[0] for each in (False, True)
        ]
        return "{:.0f} / {:.0f}".format(*(1e3 * seconds for seconds in times))

    return str(rows), *map(cell, ("osqp", "clarabel", "scs", "highs", "piqp"))


def crossover():
    print("Milliseconds in one shot / with working sets.\n")
    table(["Rows of magic", "osqp", "clarabel", "scs", "highs", "piqp"], map(_crossover_row, (300, 500, 700, 1000)))


def _path_row(tol):
    dual, Cs = dual_of(SIX[1]), np.logspace(-1, 2, 20)
    cold, _ = best_time(lambda: [dual.with_parameters(C=C).solve(tol=tol) for C in Cs])
    warm, solutions = best_time(lambda: sq.path(dual, C=Cs, tol=tol))
    assert all(solution.kkt.ok for solution in solutions)
    return f"{tol:g}", f"{warm:.2f} s", f"{cold:.2f} s", f"{warm / cold:.2f}"


def path():
    dual_of(SIX[1]).solve()
    table(["tol", "Path of 20 C, 0.1 to 100, on magic", "20 cold solves", "Share"], map(_path_row, (1e-3, 1e-8)))


def _explorer_row(solver):
    """Drag one of 200 points with matplotlib's own events, on an Agg canvas."""
    X, y = make_moons(200, noise=0.25, random_state=0)
    figure = Figure(SIZE)
    canvas = FigureCanvasAgg(figure)
    explorer = Explorer(figure, Experiment(X, y, "rbf", 10.0, solver))
    canvas.draw()

    def send(kind, place):
        began = perf_counter()
        canvas.callbacks.process(kind, MouseEvent(kind, canvas, *explorer.panels.plane.transData.transform(place), 1))
        return perf_counter() - began

    send("button_press_event", X[0])
    times = [send("motion_notify_event", X[0] + 0.01 * step) for step in range(1, 41)]
    return solver, f"{np.median(times) * 1e3:.0f} ms"


def explorer():
    table(["Solver", "Median update"], map(_explorer_row, ("smo", "osqp", "clarabel", "scs", "highs", "piqp")))


STUDIES = {study.__name__: study for study in (floor, interfaces, growth, path, osqp, crossover, explorer)}
