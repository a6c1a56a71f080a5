"""Runs independent fits side by side: class pairs, folds and grid points."""

import sys
from collections.abc import Callable, Sequence

from .threads import Result, Task, configured_jobs, inside_task, share


def spread(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: bool = True, portable: bool = True
) -> list[Result]:
    """The results in order, from the backend of `joblib.parallel_config` if one is set, or else from threads.

    Pass `threads=False` for work that is too small for them, or that calls cvxpy or a user's code. Pass
    `portable=False` for work on rows that Dask's workers hold: as a task there, it would wait for its own thread.
    """
    if len(tasks) == 1:
        return [function(tasks[0])]
    if portable and tasks and goes_to_joblib():
        from joblib import Parallel, delayed

        return Parallel(n_jobs=configured_jobs() or -1)(delayed(function)(task) for task in tasks)
    return share(function, tasks) if threads else [function(task) for task in tasks]


def goes_to_joblib() -> bool:
    """Whether the user has asked joblib for other processes, and this is not one of its tasks already."""
    joblib = sys.modules.get("joblib")  # nobody has configured it if it is not loaded
    if joblib is None or inside_task():
        return False
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    return not getattr(backend, "uses_threads", False) and not backend.nesting_level and configured_jobs() != 1
