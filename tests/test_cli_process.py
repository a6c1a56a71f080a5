"""The command's conduct: mistakes, files that it must not touch, streams and signals."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from svmqp.cli import main, options, terminal
from svmqp.io import builtin, prepare, scaling, table
from svmqp.kernels import named

TABLE = "a,b,y\n\n0,0,cat\n2,2,cat\n0,2,犬\n2,0,犬\n9,-5,犬\n"


@pytest.fixture(autouse=True)
def in_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE, encoding="utf-8")
    Path("twins.csv").write_text("x,y\n7,\n1,a\n5,a\n1,b\n")


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "required: COMMAND"),
        ("solve absent.csv", "'absent.csv' is not a file"),
        ("solve moons -C 0,5", "'0,5' is not a number"),
        ("solve moons -C -1", "C must be a number that is above 0"),
        ("solve moons --kernel cubic", "invalid choice: 'cubic'"),
        ("solve moons --solver fast", "no QP solver named 'fast'"),
        ("solve moons --epsilon 0.1", "--epsilon does not apply to c-svc"),
        ("solve moons --nu 0.2 -C 1", "-C does not apply to nu-svc"),
        ("solve moons --nu 0.2 --no-intercept", "--no-intercept does not apply"),
        ("solve moons -C inf --loss squared-hinge", "--loss does not apply to hard-margin"),
        ("solve sine --class-weight balanced", "--class-weight does not apply to epsilon-svr"),
        ("solve moons --class-weight 7=2", "names '7', but the labels are '-1', '1'"),
        ("solve moons --multiclass ovr", "three classes or more"),
        ("solve moons --formulation svdd --task regression", "not for --task regression"),
        ("solve moons --kernel linear --gamma 1", "--gamma does not apply to the linear kernel"),
        ("solve moons --degree 2", "--degree does not apply to the rbf kernel"),
        ("solve moons --gamma 1 --sigma 1", "Give one of them"),
        ("solve moons --kernel precomputed --scale range", "--scale does not apply"),
        ("solve moons --solver-option rho=1", "is for a cvxpy solver"),
        ("solve moons --solver osqp --solver-option roh=1", "osqp rejects the options"),
        ("solve twins.csv -C inf", "among lines 3, 5. Use a finite C, such as -C 1"),
        ("solve t.csv --nu 0.9", "--class-weight balanced"),
        ("solve t.csv --test iris", "lacks 'a', 'b'"),
        ("solve absent.csv --save nowhere/m.npz", "there is no folder"),
        ("solve moons --report .", "names a folder"),
        ("solve moons --save out --residuals ./out", "would overwrite the file of --save"),
        ("predict t.csv moons", "t.csv is not an svmqp model"),
        ("compare moons --solvers osqp,fast", "no QP solver named 'fast'"),
        ("compare iris --problem 4", "from 1 to 3"),
        ("compare xor --kernel linear -C inf --solvers smo", "not separable"),
        ("tune t.csv", "give from 2 to 3"),
        ("tune moons --task one-class", "a one-class problem has none"),
        ("tune moons --seed 1 --no-shuffle", "Drop one"),
        ("tune moons --cv loo --max-iter 5", "needs each optimum"),
        ("tune moons --cv all", "neither a number of folds nor loo"),
        ("solve sine --suspects 3", "only to classification"),
        ("tune moons --scoring r2", "--scoring r2 does not apply"),
        ("tune moons --kernel linear -C inf", "in a fold"),
        ("tune moons --kernel precomputed", "200 usable rows of 2 values"),
        ("explore iris", "two classes in two features"),
        ("explore --target y", "--target applies only to DATA"),
    ],
)
def test_a_mistake_gets_one_line_and_code_2(capsys, line, message):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("svmqp: error: ") and message in err and err.count("\n") == 1


@pytest.mark.parametrize("name", ["t.csv", "soft", "hard"])
@pytest.mark.parametrize(
    "line",
    [
        *(f"solve t.csv --{option}" for option in ("save", "residuals", "report", "checkpoint")),
        "tune moons --test t.csv --save",
        "predict m.npz t.csv -o",
        "predict t.csv moons -o",
    ],
)
def test_no_input_is_overwritten(capsys, line, name):
    os.symlink("t.csv", "soft")
    os.link("t.csv", "hard")
    assert main([*line.split(), name]) == 2
    assert "would overwrite the input t.csv" in capsys.readouterr().err
    assert Path(name).read_text(encoding="utf-8") == TABLE


def test_the_help_offers_what_the_library_has(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    assert main(["solve", "--help"]) == 0
    text = capsys.readouterr().out
    for names in builtin.NAMES, prepare.TASKS, prepare.MISSING_RULES, scaling.SCALES, table.FORMATS:
        assert ", ".join(names) in text
    assert set(options.KERNELS) == set(named.NAMES)


def test_the_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "svmqp", "tune", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--gamma" in done.stdout and "argparse" in done.stderr and "numpy" not in done.stderr


class Screen(io.TextIOWrapper):
    def __init__(self):
        super().__init__(io.BytesIO(), "ascii", write_through=True)

    def isatty(self):
        return True


def test_an_ascii_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", screen := Screen())
    assert main(["solve", "t.csv", "--nu", "0.5", "--save", "m.npz"]) == 0
    assert b"nu-SVC" in screen.buffer.getvalue() and rb"\u72ac" in screen.buffer.getvalue()
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["predict", "m.npz", "t.csv"]) == 0
    assert pipe.buffer.getvalue().decode().endswith("7,犬\n")


@pytest.mark.parametrize("line", ["solve moons --solver smo", "solve iris", "tune moons -C 1", "compare xor"])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, line):
    monkeypatch.setattr(terminal, "DELAY", 0)
    assert main(line.split()) == 0 and "%|" not in capsys.readouterr().err
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    assert main(line.split()) == 0 and b"%|" in screen.buffer.getvalue()


def test_ctrl_c_leaves_no_file_and_no_traceback(capsys, monkeypatch):
    monkeypatch.setattr("svmqp.solve.run.Run.report", lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    try:
        assert main(["solve", "moons", "--save", "m.npz"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert capsys.readouterr() == ("", "svmqp: interrupted.\n") and sorted(os.listdir()) == ["t.csv", "twins.csv"]


class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def swallowed(args):
    Finaliser()
    for _ in range(500):
        time.sleep(0.01)
    Path("finished").touch()


def disguised(args):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise SystemError("returned a result with an exception set") from None


@pytest.mark.parametrize("work", [swallowed, disguised])
def test_ctrl_c_that_a_library_mishandles(capsys, monkeypatch, work):
    monkeypatch.setattr("svmqp.cli.solve.run", work)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["solve", "moons"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert capsys.readouterr() == ("", "svmqp: interrupted.\n") and not Path("finished").exists()


BANNERS = """
import atexit, ctypes, os, sys
from svmqp.cli import main, solve

def noisy(*arguments, quiet=solve._solve):
    print("from Python")
    os.write(1, b"from a descriptor")
    ctypes.CDLL(None).puts(b"from C")
    atexit.register(print, "at exit")
    return quiet(*arguments)

solve._solve = noisy
sys.exit(main())
"""


def test_json_stays_valid_when_a_solver_prints():
    done = subprocess.run(
        [sys.executable, "-c", BANNERS, "solve", "xor", "--solver=smo", "--json"], capture_output=True
    )
    assert json.loads(done.stdout)["kkt"]["ok"]
    assert all(text in done.stderr for text in (b"from Python", b"from a descriptor", b"from C", b"at exit"))


def test_a_verbose_solver_and_json(capfd):
    assert main(["solve", "xor", "--solver", "osqp", "--solver-option", "verbose=true", "--json"]) == 0
    out, err = capfd.readouterr()
    assert json.loads(out)["kkt"]["ok"] and "OSQP" in err


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "svmqp", "solve", "xor", "--solver", "smo"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141 and "Error" not in done.stderr
