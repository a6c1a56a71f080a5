"""Where the training data came from, so that a derivation or a report can lead back there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..support.errors import InputError

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Source:
    """How the rows, labels and columns that were trained on correspond to a file. Every field is optional.

    `lines` is each training row's line in the file, and `labels` each class's spelling there. The file's value in
    column j is `origin[j] + spread[j] * X[:, j]`; columns past the end of those are unscaled. With `command_line`,
    advice names the command's options rather than Python calls.
    """

    lines: Sequence[int] | Array | None = None
    labels: Mapping[object, str] = field(default_factory=dict)
    origin: Sequence[float] | Array = ()
    spread: Sequence[float] | Array = ()
    command_line: bool = False


@dataclass(frozen=True, eq=False)
class Naming:
    """What the reader calls each row, class and feature.

    A hashed matrix may have billions of columns, so `features` is only ever indexed.
    """

    source: Source = field(default_factory=Source)
    features: Sequence[object] | None = None

    @classmethod
    def checked(cls, shape: tuple[int, int], features: Sequence[object] | None, source: Source | None) -> "Naming":
        """The naming of a training matrix of that shape."""
        height, width = shape
        if features is not None and (isinstance(features, str) or not hasattr(features, "__len__")):
            raise InputError(f"feature_names must list {width} names, one for each column of X; or leave it out.")
        if features is not None and len(features) != width:
            raise InputError(
                f"feature_names must list {width} names, one for each column of X, but has {len(features)} names."
            )
        if features is not None and (not hasattr(features, "__getitem__") or hasattr(features, "keys")):
            features = list(features)  # a dict, its keys or a pandas Series cannot be indexed by position
        if source is not None and not isinstance(source, Source):
            raise InputError(f"source must be a teach.Source, but got {type(source).__name__}.")
        if source is not None and source.lines is not None and len(source.lines) != height:
            raise InputError(f"source.lines must have {height} entries, one for each row, but has {len(source.lines)}.")
        return cls(source or Source(), features)

    @property
    def row_word(self) -> str:
        return "row" if self.source.lines is None else "line"

    def rows(self, rows: Array) -> Array:
        """The numbers that the reader knows the given training rows by."""
        return rows if self.source.lines is None else np.asarray(self.source.lines)[rows]

    def label(self, label: object) -> str:
        return self.source.labels.get(label, str(label))

    def problem(self, key: object) -> str:
        """A key of a multiclass solution, in words."""
        if isinstance(key, tuple):
            return " against ".join(map(self.label, key))
        return f"{self.label(key)} against the rest"

    def within(self, key: object) -> "Naming":
        """The naming of that key's problem. One class against the rest has the labels True and False."""
        if isinstance(key, tuple):
            return self
        source = self.source
        labels: dict[object, str] = {True: self.label(key), False: "the rest"}
        return Naming(Source(source.lines, labels, source.origin, source.spread, source.command_line), self.features)

    def feature(self, column: int) -> str | None:
        return None if self.features is None else str(self.features[column])

    @property
    def is_scaled(self) -> bool:
        return len(self.source.origin) + len(self.source.spread) > 0

    def scaling(self, column: int) -> tuple[float, float]:
        """The origin and the spread of a column: its value in the file is origin + spread × its value in X."""
        origin, spread = self.source.origin, self.source.spread
        return float(origin[column]) if column < len(origin) else 0.0, (
            float(spread[column]) if column < len(spread) else 1.0
        )
