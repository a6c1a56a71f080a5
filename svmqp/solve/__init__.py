"""Solvers of the standard form. They see a `QP`, never labels."""

from .auto import Choice, choose
from .backend import Backend, Proposal
from .pipeline import Attempt, Outcome, draft, solve_qp
from .run import Progress, Run

__all__ = ["Attempt", "Backend", "Choice", "Outcome", "Progress", "Proposal", "Run", "choose", "draft", "solve_qp"]
