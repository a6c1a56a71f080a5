"""A mapping whose values are built when they are first asked for. Of hundreds of pairs, most never are."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

Value = TypeVar("Value")


class Lazy(Mapping[Any, Value]):
    """`places` numbers the keys, and `build` makes a value from its key's number."""

    def __init__(self, places: dict[Any, int], build: Callable[[int], Value]) -> None:
        self._places, self._build = places, build
        self._built: dict[Any, Value] = {}

    def __getitem__(self, key: Any) -> Value:
        if key not in self._built:
            self._built[key] = self._build(self._places[key])
        return self._built[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return repr(dict(self))
