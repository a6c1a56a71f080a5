"""The verdict on an answer in words: for one that is not certified, also the cause and the remedy."""

from typing import NamedTuple

from ..duals.multiclass import MulticlassSolution
from ..models.solution import Solution
from .source import Naming
from .subjects import AnySolution, problems


class Banner(NamedTuple):
    """`cause` and `remedy` are empty if the answer is certified."""

    ok: bool
    headline: str
    cause: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        return self.headline if self.ok else f"{self.headline}. {self.cause} {self.remedy}"


def banner_of(solution: AnySolution, naming: Naming) -> Banner:
    if solution.kkt.ok:
        return Banner(True, str(solution.kkt))
    parts = problems(solution)
    failed = [each for each in parts if not each.kkt.ok]
    worst, headline = max(failed, key=lambda each: each.kkt.violation), str(solution.kkt)
    if isinstance(solution, MulticlassSolution):
        headline = f"NOT certified: {len(failed):,} of {len(parts):,} problems failed, "
        headline += f"worst KKT violation {worst.kkt.violation:.1e} (tolerance {worst.kkt.tol:g})"
    return Banner(False, headline, *_cause_and_remedy(worst, naming.source.command_line))


def _cause_and_remedy(solution: Solution, command_line: bool) -> tuple[str, str]:
    if (limit := solution.outcome.limit) is not None:
        option = "--" + limit.replace("_", "-") if command_line else limit
        spent = f"{solution.iterations:,} iterations" if limit == "max_iter" else f"{solution.seconds:.3g} s"
        cause = f"The limit {option} stopped the solve after {spent}, so α is not the optimum."
        return cause, f"Raise or drop {option}" + ("." if command_line else ", or resume with start=solution.")
    cause = f"The answer of {solution.solver} does not meet the KKT conditions to the tolerance."
    if command_line:
        return cause, "Drop --max-iter and --time-limit, or loosen --tol."
    return cause, "Solve with no limit and with polish=True, which are the defaults, or loosen tol."
