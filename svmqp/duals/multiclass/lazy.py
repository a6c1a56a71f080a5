"""A mapping whose values are built when they are first asked for. Of hundreds of pairs, most never are."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")


class Lazy(Mapping[Hashable, Value]):
    """`places` numbers the keys, and `build` makes a value from its key's number."""

    def __init__(self, places: dict[Hashable, int], build: Callable[[int], Value]) -> None:
        self._places, self._build = places, build
        self._built: dict[Hashable, Value] = {}

    def __getitem__(self, key: Hashable) -> Value:
        if key not in self._built:
            self._built[key] = self._build(self._places[key])
        return self._built[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return repr(dict(self))
