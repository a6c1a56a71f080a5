"""The certificates of many problems, such as a classifier's pairs of classes, and their worst figures."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..support.display import html_table
from .certificate import Certificate
from .stack import StackCertificate
from .verdict import ON_TRUST, Verdict, relative_gap

Array = np.ndarray

_FIGURES = np.dtype([(field.name, bool if field.type is bool else float) for field in fields(Verdict)])
_SHOWN = 100  # problems in a notebook's table


class Stacked(NamedTuple):
    """A stack's certificate, the numbers of its `problems` among all, and which of them it is `final` for."""

    kkt: StackCertificate
    problems: Array
    final: Array


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(Mapping[Hashable, Verdict]):
    """A `Verdict` for each of `names`. `figures` has a record of its fields for each, and `passed` its `ok`."""

    names: list[Hashable]
    figures: Array
    passed: Array

    def __getstate__(self) -> dict[str, object]:
        return {"names": self.names, "figures": self.figures, "passed": self.passed}

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.names)}

    def __getitem__(self, key: Hashable) -> Verdict:
        return Verdict(*self.figures[self._places[key]].tolist())

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def ok(self) -> bool:
        return bool(self.passed.all())

    @property
    def violation(self) -> float:
        return float(self.figures["violation"].max())

    @property
    def gap(self) -> float:
        return float(relative_gap(self.figures["primal_objective"], -self.figures["objective"]).max())

    @property
    def verdict(self) -> "Verdicts":
        return self

    def __repr__(self) -> str:
        failed = np.count_nonzero(~self.passed)
        heading = f"Certified: {len(self)} of {len(self)} problems"
        if failed:
            heading = f"NOT certified: {failed} of {len(self)} problems failed"
        trust = ON_TRUST if self.figures["psd_on_trust"].any() else ""
        return f"{heading}, worst KKT violation {self.violation:.1e}, duality gap {self.gap:.1e}{trust}"


class Certificates(Mapping[Hashable, Certificate]):
    """A certificate for each pair of labels, or each label against the rest, and their worst figures.

    Those that `stacks` hold are never built just for their figures.
    """

    def __init__(self, certificates: Mapping[Hashable, Certificate], stacks: Sequence[Stacked] = ()) -> None:
        self._certificates, self._stacks = certificates, stacks

    def __getitem__(self, key: Hashable) -> Certificate:
        return self._certificates[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._certificates)

    def __len__(self) -> int:
        return len(self._certificates)

    @cached_property
    def _apart(self) -> dict[int, Certificate]:
        """The certificates that no stack holds, by their number."""
        held, names = np.zeros(len(self), bool), list(self)
        for stack in self._stacks:
            held[stack.problems] = stack.final
        return {p: self[names[p]] for p in np.flatnonzero(~held).tolist()}

    @cached_property
    def verdict(self) -> Verdicts:
        """The scalar figures alone."""
        figures, passed = np.zeros(len(self), _FIGURES), np.empty(len(self), bool)
        for kkt, problems, _ in self._stacks:
            own = {"feasible": True, "violation": kkt.violation, "tol": kkt.tol, "unit": kkt.unit}
            own["psd_on_trust"] = kkt.psd_on_trust
            for name, values in (own | dict(zip(("objective", "primal_objective"), kkt.objectives()))).items():
                figures[name][problems] = values
            passed[problems] = kkt.ok
        for p, certificate in self._apart.items():
            figures[p], passed[p] = tuple(vars(certificate.verdict).values()), certificate.ok
        return Verdicts(list(self), figures, passed)

    @property
    def ok(self) -> bool:
        stacked = all(stack.kkt.ok[stack.final].all() for stack in self._stacks)
        return stacked and all(each.ok for each in self._apart.values())

    @property
    def violation(self) -> float:
        return self.verdict.violation

    @property
    def gap(self) -> float:
        return self.verdict.gap

    def textbook(self) -> dict[str, float]:
        """The largest of each of `Certificate.textbook`'s residuals."""
        each = [certificate.textbook() for certificate in self.values()]
        return {name: max(residuals[name] for residuals in each) for name in each[0]}

    def __repr__(self) -> str:
        return repr(self.verdict)

    def _repr_html_(self) -> str:
        verdicts = self.verdict
        shown = np.sort(np.lexsort([-verdicts.figures["violation"], verdicts.passed])[:_SHOWN])
        rows = [(verdicts.names[p], verdicts[verdicts.names[p]]) for p in shown]
        heading = "problem" if len(shown) == len(self) else f"the {len(shown)} worst problems"
        return html_table(self, rows, (heading, "certificate"))
