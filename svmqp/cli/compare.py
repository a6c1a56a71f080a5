"""`svmqp compare`: one dual through every solver."""

from argparse import Namespace
from itertools import chain

from ..duals import Dual
from ..solve.inner.cvxpy_backend import CvxpyBackend, installed
from ..studies.comparison import Comparison, compare
from ..support.errors import InputError
from . import summary
from .codes import Exit, Reply
from .problem import Problem
from .terminal import complain, progress_bar


def run(args: Namespace) -> Reply:
    solvers = list(dict.fromkeys(chain(*args.solvers))) if args.solvers else [*installed(), "smo"]
    for name in set(solvers) - {"smo", "auto"}:
        CvxpyBackend(name)  # a misspelt name is a mistake, and not a solver's failure
    problem = Problem.of(args)
    dual, which = _one_dual(problem, args.problem)
    comparison = Comparison([])
    with progress_bar("Comparing", len(solvers)) as bar:
        for name in solvers:
            comparison.trials.extend(compare(dual, name, args.tol, args.time_limit))
            if bar is not None:
                bar.update()
    if all(trial.error for trial in comparison):
        raise InputError(comparison[0].error)
    record = summary.data_record(problem) | summary.kernel_record(problem, dual)
    record |= {"problem": which, "solvers": [trial.record() for trial in comparison]}
    if not args.json:
        remark = f"\n  Of the two-class problems this is {which} (--problem picks another)." if which else ""
        print(summary.data_text(problem), f"{dual}{remark}", comparison, sep="\n\n")
    if failed := [trial.solver for trial in comparison if not trial.ok]:
        complain(f"not certified: {', '.join(failed)}. A longer --time-limit helps a solver that was stopped.")
    return Reply(Exit.NOT_CERTIFIED if failed else Exit.OK, record)


def _one_dual(problem: Problem, number: int | None) -> tuple[Dual, str | None]:
    dual = problem.dual()
    if isinstance(dual, Dual):
        if number is not None:
            raise InputError("--problem applies only to three classes or more, solved as several problems. Drop it.")
        return dual, None
    if number is not None and not 1 <= number <= len(dual.duals):
        raise InputError(f"--problem is {number}; give a number from 1 to {len(dual.duals)}.")
    key = list(dual.duals)[(number or 1) - 1]
    return dual.duals[key], problem.title(key)
