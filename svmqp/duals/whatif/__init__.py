"""What a solution would be with other rows or other parameters, read from the KKT system at its optimum."""

from .leave_out import LeaveOneOut, leave_one_out
from .path import Event, ExactPath, exact_path
from .rows import appended_start, with_rows, without_rows
from .slopes import derivative, influential_rows

__all__ = [
    "Event",
    "ExactPath",
    "LeaveOneOut",
    "appended_start",
    "derivative",
    "exact_path",
    "influential_rows",
    "leave_one_out",
    "with_rows",
    "without_rows",
]
