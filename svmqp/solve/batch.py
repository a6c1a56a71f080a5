"""What the pipeline solves. A single fit, the pairs of a multiclass fit and a path are each a batch of QPs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..kkt.stack import Stack
from ..problem.qp import QP
from ..support.errors import InputError, SvmqpError
from .outcome import Iterate, Outcome
from .run import Observer


class Job:
    """One problem. A subclass that knows where the problem came from can put its failures in the user's terms."""

    observer: Observer | None = None

    def __init__(self, qp: QP, start: Iterate | None = None) -> None:
        self.qp, self.start = qp, start

    def begin(self) -> None:
        """Is called first, and may refuse the problem."""

    def end(self, outcome: Outcome) -> None:
        """Is called last, and may refuse the outcome."""

    def reworded(self, error: InputError) -> SvmqpError:
        """The error to raise for one that arose in this job."""
        return error


class Batch(ABC):
    """Problems of one kind, whose jobs are built only when they are needed.

    In a `chained` batch each starts from the one before, and has the time limit to itself.
    """

    chained = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def job(self, p: int) -> Job: ...

    @property
    def typical(self) -> QP:
        """A problem that stands for all when they are planned."""
        return self.job(0).qp

    @property
    def stackable(self) -> list[np.ndarray]:
        """The numbers of the problems that can be solved in one compiled loop, in sets that share few points."""
        return []

    def stack(self, problems: np.ndarray) -> Stack:
        """One of those sets."""
        raise NotImplementedError


class Jobs(Batch):
    """A batch of jobs that are all at hand."""

    def __init__(self, jobs: Sequence[Job], chained: bool = False) -> None:
        self.jobs, self.chained = jobs, chained

    def __len__(self) -> int:
        return len(self.jobs)

    def job(self, p: int) -> Job:
        return self.jobs[p]
