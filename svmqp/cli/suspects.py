"""`--suspects`: the rows whose labels are likeliest to be wrong."""

from typing import NamedTuple

from ..duals.whatif import leave_one_out
from .output import aligned
from .problem import Problem
from .summary import AnySolution


class Suspects(NamedTuple):
    """The worst of the `errors` rows that a model of all the other rows misclassifies."""

    lines: list[int]
    labels: list[str]
    errors: int

    @classmethod
    def of(cls, problem: Problem, solution: AnySolution, count: int) -> "Suspects":
        data, left = problem.data, leave_one_out(solution)
        rows = left.suspects(count)
        return cls(data.lines[rows].tolist(), [] if data.y is None else problem.spell(data.y[rows]), len(left.errors))

    def record(self) -> list[dict[str, object]]:
        return [{"line": line, "label": label} for line, label in zip(self.lines, self.labels)]

    def text(self, problem: Problem) -> str:
        heading = f"Left out of training, {self.errors:,} of {len(problem.data.rows):,} rows are misclassified"
        if not self.lines:
            return f"{heading}."
        rows = [[str(line), label] for line, label in zip(self.lines, self.labels)]
        return aligned(f"{heading}. The most suspect labels, worst first", [[problem.table.unit, "label"], *rows])
