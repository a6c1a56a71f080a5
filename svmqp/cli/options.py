"""The arguments and their help. It imports nothing heavy, so that --help is instant.

An option that was not given is None, which is how one that does not apply is noticed.
"""

import re
from argparse import Action, ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from collections.abc import Callable, Collection
from functools import partial
from typing import NoReturn

from .. import __version__
from . import values
from .codes import Exit

Add = Callable[..., Action]
"""The `add_argument` of a parser or of a group."""

FORMULATIONS = {
    "c-svc": "classification",
    "hard-margin": "classification",
    "nu-svc": "classification",
    "epsilon-svr": "regression",
    "nu-svr": "regression",
    "quantile-svr": "regression",
    "one-class": "one-class",
    "svdd": "one-class",
}
KERNELS = {
    "rbf": ("gamma", "sigma"),
    "linear": (),
    "poly": ("gamma", "degree", "coef0"),
    "laplacian": ("gamma", "sigma"),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
    "matern": ("gamma", "sigma", "smoothness"),
    "tanimoto": (),
    "chi2": ("gamma",),
    "intersection": (),
    "spectrum": ("degree",),
}
UNSCALED_KERNELS = ("precomputed", "tanimoto", "chi2", "intersection", "spectrum")
"""Their data are kernel values, counts or strings, which standardising would spoil."""
GRIDS: dict[str, list[float | str]] = {
    "C": [0.1, 1.0, 10.0, 100.0],
    "nu": [0.1, 0.3, 0.5],
    "gamma": ["scale", 0.001, 0.01, 0.1, 1.0],
}
SCORES = ("accuracy", "balanced-accuracy", "r2", "rmse", "mae", "pinball")

_DATA = (
    "a CSV, TSV or whitespace table, an xlsx, ARFF, LIBSVM, Parquet, npz or mat file, or a built-in set: "
    "breast-cancer, iris, wine, digits, diabetes, moons, circles, blobs, sine, xor, three-points"
)
_MODEL = "a file from --save or svmqp.save, or a LIBSVM model file"
_CODES = f"""exit codes:
  {Exit.OK:d}    done, and every result is certified
  {Exit.BAD_INPUT:d}    bad input, or a problem that has no solution
  {Exit.NOT_CERTIFIED:d}    the result is given, but not certified: a limit stopped the solver, or an audit failed
  {Exit.INTERRUPTED:d}  interrupted
  {Exit.BROKEN_PIPE:d}  the reader of the output went away"""


class _Parser(ArgumentParser):
    def __init__(self, prog: str, description: str, examples: list[str], usage: str | None = None, **_: object) -> None:
        epilog = "".join(["examples:\n", *(f"  svmqp {line}\n" for line in examples), "\n", _CODES])
        super().__init__(
            prog, usage, description, epilog, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as from Python 3.14, so that -1e-3 and -1=2 are values

    def error(self, message: str) -> NoReturn:
        self.exit(Exit.BAD_INPUT, f"svmqp: error: {message}. See `{self.prog} --help`.\n")


def parser() -> ArgumentParser:
    top = _Parser(
        prog="svmqp",
        description="Solve a kernel SVM's dual, and prove the answer by its KKT conditions.",
        examples=["solve breast-cancer", "solve moons --save m.npz", "predict m.npz moons", "solve --help"],
    )
    top.add_argument("--version", action="version", version=f"svmqp {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True, title="commands")

    def command(name: str, summary: str, operands: str, *examples: str) -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            prog=f"svmqp {name}",
            usage=f"%(prog)s {operands} [options]",
            examples=[f"{name} {example}" for example in examples],
        )

    _solve(
        command(
            "solve",
            "train an SVM and certify it",
            "DATA",
            "breast-cancer -C 10 --solver osqp",
            "three-points --kernel linear -C inf --explain",
            "table.csv --target price --test new.csv --save m.npz",
        )
    )
    _predict(command("predict", "apply a saved model to new rows", "MODEL DATA", "m.npz new.csv -o out.csv"))
    _compare(command("compare", "solve one dual with every installed solver", "DATA", "moons --solvers osqp,smo"))
    _tune(command("tune", "choose C (or nu) and gamma by cross-validation", "DATA", "iris -C 1,10 --gamma scale,0.1"))
    _audit(command("audit", "certify a saved model against its training data", "MODEL DATA", "train.model train -C 10"))
    _export(command("export", "write a saved model for ONNX or LIBSVM", "MODEL OUTPUT", "m.npz m.onnx"))
    _explore(command("explore", "move points in a window and watch the SVM follow", "[DATA]", "circles -C 10"))
    return top


def _solve(command: ArgumentParser) -> None:
    _training(command)
    solver = _solver(command, "1e-8", "for the whole solve")
    solver("--checkpoint", metavar="FILE", help="keep progress in this file, and resume from it")
    _results(command)
    _tables(command)


def _predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help="rows with the training columns, in any order; with the target, they are scored")
    add("-o", "--output", metavar="FILE", help="write the CSV of predictions here, not to standard output")
    add("--decision", action="store_true", help="add the decision values")
    add("--target", metavar="COL", help="the column of true values (default: as in training)")
    _json(add)
    _reading(command)


def _audit(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help=_MODEL)
    command.add_argument("data", metavar="DATA", help="the rows that it was trained on")
    command.add_argument("--target", metavar="COL", help="the target's column (default: as in training)")
    about = "By default these are as the model records them, or are inferred from its coefficients."
    add = command.add_argument_group("problem", about).add_argument
    add("-C", "--C", type=values.number, help="the cost of slack")
    add("--nu", type=values.number, help="of nu-svc, nu-svr and one-class")
    add("--epsilon", type=values.number, metavar="E", help="the tube's half-width")
    add("--quantile", type=values.number, metavar="Q", help="of quantile-svr")
    _class_weight(add)
    _tol(command.add_argument, "5e-3")
    _json(command.add_argument)
    _reading(command)


def _export(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("output", metavar="OUTPUT", help="the file to write: a name that ends in .onnx or .model")
    _choice(add, "--format", ("onnx", "libsvm"), "default: from the name")
    _choice(add, "--dtype", ("float64", "float32"), "of an ONNX graph's input and scores; default: float64")
    command.set_defaults(dtype="float64", json=False)


def _compare(command: ArgumentParser) -> None:
    _training(command)
    add = command.add_argument_group("comparison").add_argument
    names = partial(add, type=values.several(str.lower), nargs="+", action="extend", metavar="NAME")
    names("--solvers", "--solver", help="the solvers to run (default: all that are installed)")
    add("--problem", type=int, metavar="N", help="with several classes, which two-class dual (default: 1)")
    _limits(add, "1e-8", "for each solver (default: 30)")
    command.set_defaults(time_limit=30.0)
    _json(add)
    _tables(command)


def _tune(command: ArgumentParser) -> None:
    _training(command, grid=True)
    add = command.add_argument_group("cross-validation").add_argument
    add(
        "--cv",
        "--folds",
        type=values.folds,
        default=5,
        metavar="K",
        help="the number of folds (default: 5), or loo to leave out each row",
    )
    add("--seed", type=int, metavar="N", help="shuffle the rows with this seed (default: 0)")
    add("--no-shuffle", dest="shuffle", action="store_false", help="let the folds follow the file's order")
    command.set_defaults(checkpoint=None)
    _choice(add, "--scoring", SCORES, "default: accuracy, r2 or, for a quantile, pinball")
    _solver(command, "1e-3", "for each fit")
    _results(command)
    _tables(command)


def _explore(command: ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", nargs="?", help="two features and two classes to start from")
    command.add_argument("-C", type=values.number, help="the cost of slack to start with; inf is the hard margin")
    command.add_argument("--solver", type=str.lower, metavar="NAME", help="the solver to start with")
    _kernel(command, grid=False)
    _tables(command)
    command.set_defaults(formulation=None, json=False)


def _choice(add: Add, flag: str, choices: Collection[str], remark: str) -> None:
    add(flag, type=values.word, choices=list(choices), metavar="NAME", help=f"{', '.join(choices)} ({remark})")


def _tunable(add: Add, flags: list[str], grid: bool, meaning: str, default: str = "") -> None:
    """One value, or for `tune` several."""
    name = flags[0].lstrip("-")
    kind = values.gamma if name == "gamma" else values.number
    settings = {"type": values.several(kind), "nargs": "+", "action": "extend"} if grid else {"type": kind}
    if grid and default:
        default = ",".join(str(value).removesuffix(".0") for value in GRIDS[name])
    add(*flags, dest=name, **settings, help=f"{meaning} (default: {default})" if default else meaning)


def _training(command: ArgumentParser, grid: bool = False) -> None:
    command.add_argument("data", metavar="DATA", help=_DATA)
    add = command.add_argument_group("formulation").add_argument
    _choice(add, "--formulation", FORMULATIONS, "default: from the task and the options below")
    _tunable(
        add,
        ["-C", "--C"],
        grid,
        "the cost of slack; inf is the hard margin. A regression multiplies the default by its target's spread",
        "1",
    )
    _tunable(add, ["--nu"], grid, "the largest share of margin errors, for nu-svc, nu-svr and one-class", "0.5")
    add(
        "--epsilon",
        type=values.number,
        metavar="E",
        help="the tube's half-width (default: a tenth of the target's spread; 0 for a quantile)",
    )
    add("--quantile", type=values.number, metavar="Q", help="the quantile that quantile-svr fits (default: 0.5)")
    _choice(add, "--loss", ("hinge", "squared-hinge"), "for c-svc; default: hinge")
    add("--no-intercept", dest="intercept", action="store_const", const=False, help="fix b at 0")
    _choice(
        add,
        "--multiclass",
        ("ovo", "ovr", "crammer-singer"),
        "one-vs-one, the default; one-vs-rest; or one joint problem",
    )
    _class_weight(add)
    _kernel(command, grid)


def _class_weight(add: Add) -> None:
    add(
        "--class-weight",
        type=values.class_weight,
        action="append",
        metavar="LABEL=W",
        help="multiply a class's C by W (repeatable); or balanced, for equal total weights",
    )


def _kernel(command: ArgumentParser, grid: bool) -> None:
    add = command.add_argument_group("kernel").add_argument
    _choice(add, "--kernel", KERNELS, "default: rbf")
    _tunable(add, ["--gamma"], grid, "a number, scale for 1/(features * variance), or auto for 1/features", "scale")
    _tunable(
        add,
        ["--sigma"],
        grid,
        "the width, in place of gamma: rbf has gamma = 1/(2 sigma^2), laplacian 1/sigma, matern 1/sigma^2",
    )
    add(
        "--degree",
        type=int,
        metavar="D",
        help="of poly, (gamma x.z + coef0)^degree; or the length of spectrum's substrings (default: 3)",
    )
    add("--smoothness", type=values.number, metavar="NU", help="of matern (default: 1.5)")
    add("--normalize", action="store_true", help="use k(x, z) / sqrt(k(x, x) k(z, z))")
    add(
        "--coef0", type=values.number, metavar="R", help="of poly, and of sigmoid, tanh(gamma x.z + coef0) (default: 0)"
    )


def _solver(command: ArgumentParser, tol: str, span: str) -> Add:
    add = command.add_argument_group("solver").add_argument
    add(
        "--solver",
        type=str.lower,
        default="auto",
        metavar="NAME",
        help="auto (the default), smo, or an installed cvxpy solver: osqp, clarabel, scs, highs, piqp, ...",
    )
    add(
        "--solver-option",
        type=values.solver_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="pass an option to the named cvxpy solver (repeatable)",
    )
    _limits(add, tol, span)
    add("--max-iter", type=int, metavar="N", help="stop each dual after this many iterations")
    return add


def _tol(add: Add, tol: str) -> None:
    add("--tol", type=values.number, default=tol, help=f"the largest KKT violation to certify (default: {tol})")


def _limits(add: Add, tol: str, span: str) -> None:
    _tol(add, tol)
    add("--time-limit", type=values.number, metavar="SECONDS", help=f"the time allowed {span}")


def _json(add: Add) -> None:
    add("--json", action="store_true", help="print one JSON object, and nothing else, on standard output")


def _results(command: ArgumentParser) -> None:
    add = command.add_argument_group("results").add_argument
    _json(add)
    add("--test", metavar="FILE", help="score the model on these rows")
    add("--save", metavar="FILE", help="save the model with its preprocessing, for predict and svmqp.load")
    add("--residuals", metavar="FILE", help="write each point's alpha and KKT residuals as CSV")
    add("--suspects", type=values.count, metavar="N", help="list the N rows whose labels are likeliest to be wrong")
    add("--explain", action="store_true", help="show the derivation with this problem's numbers")
    add("--report", metavar="FILE", help="write a report as one HTML file")


def _tables(command: ArgumentParser) -> None:
    add = command.add_argument_group("preprocessing", "COL is a name, or a position from 1.").add_argument
    add("--target", metavar="COL", help="the column to predict (default: the last)")
    _choice(add, "--task", dict.fromkeys(FORMULATIONS.values()), "default: inferred from the target")
    _choice(
        add,
        "--scale",
        ("standard", "range", "none"),
        "default: standard for tables, none for sparse data and for kernels on counts",
    )
    _choice(add, "--missing", ("fill", "drop", "error"), "for rows with missing cells; default: fill")
    for name, meaning in (
        ("ignore", "leave this column out"),
        ("keep", "use this column although it looks like an id"),
        ("categorical", "read this column's numbers as categories"),
    ):
        add(f"--{name}", action="append", metavar="COL", help=f"{meaning} (repeatable)")
    _reading(command)


def _reading(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading files", "By default these are found from the file.").add_argument
    _choice(add, "--format", ("table", "xlsx", "arff", "npz", "libsvm", "parquet", "mat"), "the kind of file")
    add("--encoding", metavar="NAME", help="such as cp1252 or gbk (default: UTF-8)")
    add("--separator", metavar="CHAR", help="one character, tab or space")
    add("--decimal", metavar="MARK", help="the decimal mark, . or ,")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip", type=int, default=0, metavar="N", help="lines to pass over")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or position")
