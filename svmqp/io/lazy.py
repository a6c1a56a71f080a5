"""A sequence with an item for each sparse feature, of which there may be billions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, overload

Item = TypeVar("Item")


@dataclass(frozen=True)
class Lazy(Sequence[Item]):
    """`make(index)` for each of the indices, computed when it is asked for."""

    make: Callable[[int], Item]
    indices: Sequence[int]

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, place: int) -> Item: ...
    @overload
    def __getitem__(self, place: slice) -> "Lazy[Item]": ...
    def __getitem__(self, place: int | slice) -> "Item | Lazy[Item]":
        return Lazy(self.make, self.indices[place]) if isinstance(place, slice) else self.make(self.indices[place])
