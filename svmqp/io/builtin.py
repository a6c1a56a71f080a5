"""Data sets that are known by name and need no network."""

from collections.abc import Callable

import numpy as np

from .table import Column, Table

_ROWS = 200
_SIDES = np.where(np.arange(_ROWS) % 2 == 0, 1, -1)

Points = tuple[np.ndarray, np.ndarray]


def _moons(random: np.random.RandomState) -> Points:
    angle = random.uniform(0, np.pi, _ROWS)
    arc = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    return _SIDES[:, None] * arc + random.normal(0, 0.15, arc.shape), _SIDES


def _circles(random: np.random.RandomState) -> Points:
    angle = random.uniform(0, 2 * np.pi, _ROWS)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.where(_SIDES > 0, 0.5, 1.0)[:, None] * ring + random.normal(0, 0.08, ring.shape), _SIDES


def _blobs(random: np.random.RandomState) -> Points:
    return _SIDES[:, None] + random.normal(0, 0.4, (_ROWS, 2)), _SIDES


def _sine(random: np.random.RandomState) -> Points:
    x = np.sort(random.uniform(0, 2 * np.pi, _ROWS))
    return x[:, None], np.sin(x) + random.normal(0, 0.1, _ROWS)


_GENERATED: dict[str, Callable[[np.random.RandomState], Points]] = {
    "moons": _moons,
    "circles": _circles,
    "blobs": _blobs,
    "sine": _sine,
    "xor": lambda _: (np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([-1, 1, 1, -1])),
    "three-points": lambda _: (np.array([[3, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])),
}
NAMES = ("breast-cancer", "iris", "wine", "digits", "diabetes", *_GENERATED)


def read_builtin(name: str) -> Table:
    if name in _GENERATED:
        # RandomState's stream is frozen, so the points are the same under every numpy.
        X, y = _GENERATED[name](np.random.RandomState(0))
        return Table.from_arrays(name, X, Column.from_array("y", y), scale="none")
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")()
    names = [str(feature) for feature in bunch.feature_names]
    return Table.from_arrays(name, bunch.data, Column.from_array("y", bunch.target), names)
