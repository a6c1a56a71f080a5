"""The letters of a derived dual. A primal's arrays have no names, so each gets one, and keeps it wherever it recurs."""

from dataclasses import dataclass, field
from itertools import chain, count
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..notation import named, superscript

Array = np.ndarray
Kind = Literal["vector", "indices", "matrix"]

_NAMED_COLUMNS = 30
_POOLS: dict[Kind, str] = {"vector": "tadqrs", "indices": "pmnl", "matrix": "ABNM"}


class Multiple(NamedTuple):
    """`scale` times the vector `symbol`. With no symbol, every entry is `scale`."""

    scale: float
    symbol: str = ""

    def at(self, index: str) -> str:
        return self.symbol and self.symbol + index


class Datum(NamedTuple):
    symbol: str
    kind: Kind
    values: Array | sp.csr_array


@dataclass(eq=False)
class Legend:
    """Hands out symbols, and remembers the `data` behind those that stand for numbers."""

    data: list[Datum] = field(default_factory=list)
    _taken: set[str] = field(default_factory=set)

    def fresh(self, letters: str) -> str:
        """The first of the letters that is still free, and after those the last letter with a number."""
        numbered = (letters[-1] + superscript(f"({number})") for number in count(2))
        symbol = next(each for each in chain(letters, numbered) if each not in self._taken)
        self._taken.add(symbol)
        return symbol

    def reserve(self, name: str) -> None:
        """Keep a user's name from being handed out as a letter."""
        self._taken.add(name)

    def user(self, name: str) -> str:
        """The symbol of a user's name. A name that two things share is primed the second time."""
        while named(name) in self._taken:
            name += "′"
        self._taken |= {name, named(name)}
        return named(name)

    def add(self, kind: Kind, values: Array | sp.csr_array, symbol: str | None = None) -> str:
        are_labels = isinstance(values, np.ndarray) and kind == "vector" and (np.abs(values) == 1).all()
        self.data.append(Datum(symbol or self.fresh("y" if are_labels else _POOLS[kind]), kind, values))
        return self.data[-1].symbol

    def _known(self, kind: Kind, shape: tuple[int, ...]) -> list[Datum]:
        return [datum for datum in self.data if datum.kind == kind and datum.values.shape == shape]

    def _vectors(self, length: int) -> list[Datum]:
        """The known vectors of that length, and the columns of known matrices that are not too wide."""
        vectors = self._known("vector", (length,))
        for symbol, kind, values in self.data:
            if (
                kind == "matrix"
                and values.shape[0] == length
                and values.shape[1] <= _NAMED_COLUMNS
                and len(symbol) == 1
            ):
                columns = enumerate(sp.csr_array(values).toarray().T, 1)
                vectors += [Datum(symbol + superscript(f"({at})"), "vector", column) for at, column in columns]
        return vectors

    def _used(self, datum: Datum) -> str:
        """A known vector's symbol. A matrix's column joins the `data` when it is first used."""
        if all(each.symbol != datum.symbol for each in self.data):
            self.data.append(datum)
        return datum.symbol

    def vector(self, values: Array) -> Multiple:
        """The values as a number, as a multiple of a known vector, or else as a new vector."""
        if _agree(values, np.full(len(values), values[0])):
            return Multiple(float(values[0]))
        for datum in self._vectors(len(values)):
            largest = np.abs(np.nan_to_num(datum.values, posinf=0, neginf=0)).argmax()
            scale = values[largest] / datum.values[largest] if 0 < abs(datum.values[largest]) < np.inf else 1.0
            if 0 < abs(scale) < np.inf and _agree(values, scale * datum.values):
                return Multiple(float(scale), self._used(datum))
        size = abs(float(values[0]))
        if 0 < size < np.inf and _agree(np.abs(values), np.full(len(values), size)):
            return Multiple(size, self.add("vector", np.sign(values)))
        return Multiple(1.0, self.add("vector", values))

    def shifted_vector(self, values: Array) -> list[Multiple]:
        """`vector`, which here may also add a number to a known vector, as the ε of a tube is added to the targets."""
        for datum in self._vectors(len(values)) if np.ptp(values) > 0 else []:
            if np.isfinite(datum.values).all() and np.ptp(datum.values) > 0:
                high, low = datum.values.argmax(), datum.values.argmin()
                scale = (values[high] - values[low]) / np.ptp(datum.values)
                shift = values[low] - scale * datum.values[low]
                if _agree(values, scale * datum.values + shift):
                    shift = shift if abs(shift) > 1e-12 * np.abs(values).max() else 0.0
                    return [Multiple(float(scale), self._used(datum)), Multiple(float(shift))]
        return [self.vector(values)]

    def indices(self, values: Array) -> str:
        known = (datum for datum in self._known("indices", values.shape) if np.array_equal(datum.values, values))
        return next((datum.symbol for datum in known), None) or self.add("indices", values)

    def matrix(self, values: sp.csr_array) -> Multiple:
        """The values as a multiple of a known matrix, or else as a new one."""
        for datum in self._known("matrix", values.shape):
            known = sp.csr_array(datum.values)
            scale = values.multiply(known).sum() / (known.multiply(known).sum() or 1.0)
            if abs(values - scale * known).max() <= 1e-12 * abs(values).max():
                return Multiple(float(scale), datum.symbol)
        return Multiple(1.0, self.add("matrix", values))


def _agree(one: Array, other: Array) -> bool:
    """Whether the arrays are equal but for rounding."""
    return bool(np.allclose(one, other, rtol=0, atol=1e-12 * np.abs(one[np.isfinite(one)]).max(initial=0)))
