"""LIBSVM's text format: a label, then index:value pairs."""

import io
import re

import numpy as np
from scipy import sparse

from ..support.errors import InputError
from .table import Column, Table

_LIBSVM_LINE = re.compile(
    r"[-+]?[\d.]+([eE][-+]?\d+)?(,\d+)*(\s+qid:\d+)?(\s+\d+:\S+)+|(\S+\s+)?\d+:[^\s:]+(\s+\d+:[^\s:]+)+"
)


def looks_like_libsvm(text: str) -> bool:
    """Whether the first line with more than a label reads `label index:value ...`."""
    lines = (match[0].partition("#")[0].strip() for match in re.finditer(r".+", text))
    first = next((line for line in lines if not re.fullmatch(r"[-+\d.]*", line)), "")
    return bool(_LIBSVM_LINE.fullmatch(first))


def read_libsvm(source: str, text: str) -> Table:
    content = {i: kept for i, line in enumerate(text.split("\n"), 1) if (kept := line.partition("#")[0].strip())}
    if not content:
        raise InputError(f"{source} has no rows of data. Check that the file is complete.")
    numbers, lines = list(content), list(content.values())
    X = _parse_libsvm(lines)
    if X is None:
        # The library does not say where it failed, so halve the lines until one is left.
        low, high = 0, len(lines)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if _parse_libsvm(lines[low:middle]) is None else (middle, high)
        raise InputError(
            f"{source}, line {numbers[low]} is not in LIBSVM format: {lines[low][:60]!r}. Write one numeric "
            "label, then index:value pairs with finite values and rising indices below 2^31; or give --format table."
        )
    y = Column.from_cells("label", (line.split(maxsplit=1)[0] for line in lines), ".")
    return Table(source, (), np.array(numbers), apart=True, y=y, sparse=X, scale="none")


def _parse_libsvm(lines: list[str]) -> sparse.csr_matrix | None:
    from sklearn.datasets import load_svmlight_file

    try:
        # Indices stay as written: guessing the base file by file could shift a test file's columns.
        X, _ = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError):
        return None
    return sparse.csr_matrix(X) if np.isfinite(X.data).all() else None
