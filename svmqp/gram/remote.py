"""A Gram matrix whose points are the rows of a Dask array, and stay on the workers.

The driver fetches the few rows that it works on, and sends those whose coefficients changed. Each worker
multiplies them against its own rows with the usual tiles. Dask schedules, transports, and recomputes
whatever a lost worker held.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..compute.costs import ENTRY_WORK, REMOTE_BLOCK, REMOTE_WORK
from ..compute.evaluate import Columns
from ..compute.points import Points, shifted
from ..kernels import Kernel, Precomputed
from ..kernels.tiled import is_linear
from ..support.checks import as_matrix
from ..support.errors import InputError
from .lazy import Computed
from .operator import Operator
from .single import Float32

if TYPE_CHECKING:
    from dask.array import Array as DaskArray
    from distributed import Client, Future

Array = np.ndarray

_PIECE_BYTES = 1 << 22  # of rows in one message
_HELD_BYTES = 1 << 25  # of rows that the driver keeps, and never more than an eighth of them


def _client() -> "Client":
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        raise InputError(
            "Training on a Dask array needs a running client: install the dask extra and start one with "
            "distributed.Client(), or pass X.compute()."
        ) from None


class RemoteRows:
    """The rows of a Dask array, checked and kept in the workers' memory. Indexing fetches some of them."""

    def __init__(self, X: "DaskArray") -> None:
        self.client = _client()
        if X.ndim != 2 or not isinstance(X._meta, np.ndarray):
            raise InputError(f"A Dask X must be a dense 2-D array, one row a point, but is {X!r}.")
        X = (X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X).rechunk({1: -1})
        self.shape, self.starts = X.shape, np.cumsum([0, *X.chunks[0]])
        # Chunks are dealt to the workers' threads in turn, since every request waits for the slowest.
        threads = [worker for worker, count in self.client.nthreads().items() for _ in range(count)] or [None]
        self._groups = [(worker, range(at, X.numblocks[0], len(threads))) for at, worker in enumerate(threads)]
        self.chunks = [
            self.submit(threads[at % len(threads)], _checked, chunk, int(self.starts[at]))
            for at, chunk in enumerate(self.client.compute(list(X.to_delayed().ravel())))
        ]
        self.traffic = {"requests": 0, "bytes": 0}
        """What has gone between the driver and the workers."""
        self.gather(self.client.map(len, self.chunks))  # raises what the check found

    def ask(self, function: Callable[..., Array], chunks: list["Future"], rows: Array, *arguments: object) -> Array:
        """`function(chunk, its rows, *arguments)` for the chunks that hold `rows`, joined in the rows' order.

        Dask takes about a millisecond a task, so each worker's thread gets one, over several chunks.
        """
        order = rows.argsort(kind="stable")
        ordered = rows[order]
        cuts = ordered.searchsorted(self.starts)
        futures, places = [], []
        for worker, group in self._groups:
            if used := [at for at in group if cuts[at] < cuts[at + 1]]:
                local = [(ordered[cuts[at] : cuts[at + 1]] - self.starts[at]).astype(np.int32) for at in used]
                packed = [_pack(each, self.starts[at + 1] - self.starts[at]) for each, at in zip(local, used)]
                parts = [chunks[at] for at in used]
                futures.append(self.submit(worker, _on_chunks, function, parts, packed, arguments))
                places += [order[cuts[at] : cuts[at + 1]] for at in used]
                self.traffic["bytes"] += sum(getattr(each, "nbytes", 0) for each in [*packed, *arguments])
        joined = np.concatenate(self.gather(futures))
        self.traffic["requests"] += 1
        self.traffic["bytes"] += joined.nbytes
        result = np.empty_like(joined)
        result[np.concatenate(places)] = joined
        return result

    def gather(self, futures: list["Future"]) -> list[Array]:
        """The results. A fit that is itself a task gives up its thread meanwhile, since they may need it."""
        from distributed import get_worker, worker_client

        try:
            get_worker()
        except ValueError:
            return self.client.gather(futures)
        with worker_client():
            return self.client.gather(futures)

    def submit(self, worker: str | None, function: Callable[..., object], *arguments: object) -> "Future":
        """A task on the given worker or, if that one is lost, on any."""
        place = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
        return self.client.submit(function, *arguments, pure=False, **place)

    @property
    def array(self) -> "DaskArray":
        """The rows as a Dask array again."""
        import dask.array as da

        shapes = [(int(height), self.shape[1]) for height in np.diff(self.starts)]
        return da.vstack([da.from_delayed(chunk, shape, float) for chunk, shape in zip(self.chunks, shapes)])

    def __getitem__(self, rows: Array) -> Array:
        return self.ask(_take, self.chunks, np.asarray(rows)) if len(rows) else np.zeros((0, self.shape[1]))


def _checked(chunk: Array, start: int) -> Array:
    return as_matrix(chunk, f"The chunk of X that starts at row {start}" if start else "X")


def _pack(rows: Array, size: int) -> Array:
    """Sorted rows as a bit for each row of the chunk, if that is shorter and loses no repeat."""
    if 32 * len(rows) < size or (rows[1:] == rows[:-1]).any():
        return rows
    mask = np.zeros(size, bool)
    mask[rows] = True
    return np.packbits(mask)


def _on_chunks(
    function: Callable[..., Array], chunks: list[object], packed: list[Array], arguments: tuple[object, ...]
) -> Array:
    rows = [np.unpackbits(each).nonzero()[0] if each.dtype == np.uint8 else each.astype(np.int64) for each in packed]
    return np.concatenate([function(chunk, each, *arguments) for chunk, each in zip(chunks, rows)])


def _take(chunk: Array, rows: Array) -> Array:
    return chunk[rows]


class _Shard:
    """One chunk on its worker, in the layouts that the tiles read."""

    def __init__(self, X: Array, kernel: Kernel, origin: Array | None, centre: Array | None) -> None:
        kernel.require_domain(X, "A chunk of X")
        self.kernel, self.centre, self.exact = kernel, centre, Points(shifted(X, origin))

    def points(self, X: Array, dtype: type[np.floating]) -> Points:
        return Points(X, dtype) if dtype is np.float64 or self.centre is None else Points.single(X, self.centre)

    @cached_property
    def single(self) -> Points:
        return self.points(self.exact.X, np.float32)

    def diagonal(self, rows: Array) -> Array:
        return self.kernel.diagonal_of(self.exact)[rows]

    def product(self, rows: Array, Z: Array, coef: Array, single: bool, absolute: bool) -> Array:
        formula = self.kernel.compiled.absolute() if absolute else self.kernel.compiled
        own = self.single if single else self.exact
        return Columns(formula, self.points(Z, own.dtype)).dot(own, coef, rows)

    def digest(self, rows: Array) -> Array:
        """A number for each row, so that a fingerprint does not depend on the chunks."""
        words = self.exact.X.view(np.uint64) * (2 * np.arange(self.exact.d, dtype=np.uint64) + 0x9E3779B97F4A7C15)
        return (words ^ (words >> np.uint64(32))).sum(axis=1)[rows]

    def __sizeof__(self) -> int:
        return int(self.exact.X.nbytes)


class _Held(NamedTuple):
    """Sorted rows that the driver has fetched, and their Gram matrix."""

    rows: Array
    gram: Computed


class Remote(Operator):
    """K for a kernel that is PSD by construction, over `RemoteRows`."""

    is_local, least_block = False, REMOTE_BLOCK

    def __init__(self, kernel: Kernel, X: RemoteRows, origin: Array | None) -> None:
        if isinstance(kernel, Precomputed) or not kernel.psd:
            raise InputError(
                f"{type(kernel).__name__} needs the whole Gram matrix in one process, for its PSD projection, so it "
                "cannot be distributed. Use a kernel that is PSD by construction, or pass X.compute()."
            )
        self.kernel, self.X, self.origin, self.cost = kernel, X, origin, X.shape[1] + ENTRY_WORK
        self.is_threadsafe = kernel.compiled.program is not None
        sample = shifted(X[np.arange(0, X.shape[0], X.shape[0] // 256 + 1)], origin)
        centre = sample.mean(axis=0) if kernel.linear_part == 0 else None
        self._fits_float32 = not is_linear(kernel) and Computed(kernel, Points(sample)).single is not None
        self._shards = X.client.map(_Shard, X.chunks, kernel=kernel, origin=origin, centre=centre, pure=False)
        self.diagonal = X.ask(_Shard.diagonal, self._shards, np.arange(X.shape[0]))
        self._room = min(_HELD_BYTES // (8 * X.shape[1]), X.shape[0] // 8)
        self._held: list[_Held] = []

    def _find(self, points: Array) -> _Held | None:
        """Rows that the driver already holds, with all the points among them."""
        for held in self._held[::-1]:
            rows = held.rows
            if len(points) <= 2 * len(rows) and np.array_equal(
                rows.take(rows.searchsorted(points), mode="clip"), points
            ):
                return held
        return None

    def _local(self, rows: Array, columns: Array) -> tuple[Operator, Array, Array]:
        """A Gram on the driver that has these points, and their places in it. A level and a block are kept."""
        points = np.union1d(rows, columns)
        if (held := self._find(points)) is None:
            held = _Held(points, Computed(self.kernel, Points(shifted(self.X[points], self.origin))))
            self._held[:] = [*sorted(self._held, key=lambda each: len(each.rows))[-1:], held]
        gram = held.gram if self.dtype is np.float64 else held.gram.rough(points)
        return gram, held.rows.searchsorted(rows), held.rows.searchsorted(columns)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        gram, rows, columns = self._local(rows, columns)
        if out is None or out.dtype == gram.dtype:
            return gram.block(rows, columns, out)
        out[:, : len(columns)] = gram.block(rows, columns)
        return out[:, : len(columns)]

    def _pieces(self, columns: Array, coef: Array) -> Iterator[tuple[Array, Array]]:
        """The columns' rows and their coefficients, a message at a time."""
        height, held = _PIECE_BYTES // (8 * self.X.shape[1]) + 1, self._find(columns)
        for top in range(0, len(columns), height):
            part = columns[top : top + height]
            Z = shifted(self.X[part], self.origin) if held is None else held.gram.points.X[held.rows.searchsorted(part)]
            yield Z, coef[top : top + height]

    def _map_reduce(self, rows: Array, columns: Array, coef: Array, absolute: bool) -> Array:
        pieces: Iterable[tuple[Array, Array]] = self._pieces(columns, coef)
        if is_linear(self.kernel) and not absolute:  # one point, w, stands for them all
            pieces = [(sum((weights @ Z for Z, weights in pieces), np.zeros(self.X.shape[1]))[None], np.ones(1))]
        values = np.zeros(len(rows))
        for Z, weights in pieces:
            values += self.X.ask(_Shard.product, self._shards, rows, Z, weights, self.dtype is np.float32, absolute)
        return values

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        if not len(rows) or not len(columns):
            return np.zeros(len(rows))
        if max(len(rows), len(columns)) <= self._room and len(rows) * len(columns) * self.cost < REMOTE_WORK:
            gram, rows, columns = self._local(rows, columns)
            return gram.product(rows, columns, coef)
        return self._map_reduce(rows, columns, coef, absolute=False)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._map_reduce(rows, columns, np.abs(coef), absolute=True)

    def rough(self, rows: Array) -> Operator:
        if not self._fits_float32 or not self.diagonal.max() < 1e12:
            return self
        single = copy(self)  # with the same shards, and the same rows on the driver
        single.dtype = np.float32
        return Float32(single, self)

    def digest(self) -> Array:
        """A number for each row, which stands for its contents."""
        return self.X.ask(_Shard.digest, self._shards, np.arange(self.n))
