"""Runs independent fits side by side: class pairs, folds and grid points."""

import sys
from collections.abc import Callable, Sequence

from .machine.threads import Result, Task, inside_task, share


def spread(function: Callable[[Task], Result], tasks: Sequence[Task], threads: bool = True) -> list[Result]:
    """The results in order, from the backend of `joblib.parallel_config` if one is set, or else from threads.

    Pass `threads=False` for work that is too small for them, or that calls cvxpy or a user's code.
    """
    joblib = sys.modules.get("joblib")  # nobody has configured it if it is not loaded
    if joblib is not None and len(tasks) > 1 and not inside_task():
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        if not getattr(backend, "uses_threads", False) and not backend.nesting_level:
            return joblib.Parallel(n_jobs=-1)(joblib.delayed(function)(task) for task in tasks)
    return share(function, tasks) if threads else [function(task) for task in tasks]
