"""Divides dense points into cells of near neighbours, each inside a box."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import costs
from .pair import Pair

Array = np.ndarray

_SAMPLE = 48  # points by which shares are estimated


class Boxes(NamedTuple):
    """A row for each cell: the least and the greatest value of each feature among its points."""

    low: Array
    high: Array


class Cells:
    """The leaves of a k-d tree on the rows of X. The tree is built when it is first needed."""

    def __init__(self, X: Array) -> None:
        self.X, self._sample = X, X[np.linspace(0, len(X) - 1, _SAMPLE).astype(int)]

    def share_of_pairs(self, sqdist: float) -> float:
        """About how many of all pairs of points are within that squared distance. It needs no tree."""
        return np.count_nonzero(self._sample_distances < sqdist) / self._sample_distances.size

    def share_of_boxes(self, sqdist: float) -> float:
        """The same for a point and the box of another."""
        return float((self._sample_gaps < sqdist).mean(axis=0) @ self._sizes) / len(self.X)

    @cached_property
    def of(self) -> Array:
        """Each point's cell."""
        (order, _), count = self._leaves, len(self._sizes)
        cell = np.empty(len(order), np.min_scalar_type(count))  # numpy sorts short integers fastest
        cell[order] = np.repeat(np.arange(count), self._sizes)
        return cell

    @cached_property
    def boxes(self) -> Boxes:
        order, starts = self._leaves
        cells = (self.X[order[start:stop]] for start, stop in zip(starts, starts[1:]))
        low, high = zip(*((points.min(axis=0), points.max(axis=0)) for points in cells))
        return Boxes(np.array(low), np.array(high))

    @cached_property
    def _leaves(self) -> tuple[Array, Array]:
        """The points in the order of the cells, and where each cell starts, with the end last."""
        from scipy.spatial import cKDTree

        # A cut in the middle of the widest feature, unlike one at its median, parts the values of a binary one.
        tree = cKDTree(self.X, leafsize=costs.CELL_POINTS, balanced_tree=False)
        starts, nodes = [], [tree.tree]
        while nodes:
            node = nodes.pop()
            if node.lesser is None:
                starts.append(node.start_idx)
            else:
                nodes += [node.greater, node.lesser]
        return tree.indices.copy(), np.array([*starts, len(self.X)])

    @cached_property
    def _sizes(self) -> Array:
        return np.diff(self._leaves[1])

    @cached_property
    def _sample_distances(self) -> Array:
        return Pair(self._sample[::2], self._sample[1::2]).sqdist

    @cached_property
    def _sample_gaps(self) -> Array:
        low, high = self.boxes
        with np.errstate(over="ignore"):
            return np.array([np.square(point - np.clip(point, low, high)).sum(axis=1) for point in self._sample])
