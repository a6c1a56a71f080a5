"""Solvers of the standard form. They see a `QP`, never labels."""

from .backend import Backend, Proposal
from .batch import Batch, Job, Jobs
from .outcome import Attempt, Iterate, Outcome, Outcomes
from .pipeline import solve_batch, solve_one
from .plan import Plan, Request, plan
from .run import Progress, Run

__all__ = [
    "Attempt",
    "Backend",
    "Batch",
    "Iterate",
    "Job",
    "Jobs",
    "Outcome",
    "Outcomes",
    "Plan",
    "Progress",
    "Proposal",
    "Request",
    "Run",
    "plan",
    "solve_batch",
    "solve_one",
]
