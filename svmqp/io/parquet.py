"""Parquet files, through the optional pyarrow."""

from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ..support.errors import InputError
from .table import Column, Table, listing

if TYPE_CHECKING:
    import pyarrow as pa


def read_parquet(source: str, file: BinaryIO) -> Table:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError(f"Reading {source} needs pyarrow. Install it with: pip install 'svmqp[parquet]'") from None
    try:
        stored = pq.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet ({error}). Copy or write it again.") from None

    # pandas stores a frame's index last, where it would pass for the target. An index without a name only labels rows.
    index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in stored.column_names if not name.startswith("__index_level_")]
    names.sort(key=lambda name: name not in index)
    if len(set(names)) < len(names) or not names or not stored.num_rows:
        raise InputError(f"{source} has no rows of data, or two columns of the same name. Write it again.")
    if nested := [repr(name) for name in names if pa.types.is_nested(stored[name].type)]:
        raise InputError(f"{source} holds lists or records in {listing(nested)}. Give each value a column of its own.")
    columns = tuple(_column(name, stored[name]) for name in names)
    return Table(source, columns, np.arange(1, stored.num_rows + 1), "row", named=True)


def _column(name: str, cells: "pa.ChunkedArray") -> Column:
    import pyarrow as pa

    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return Column(name, cells.cast(pa.float64(), safe=False).to_numpy())
    nominal = pa.types.is_dictionary(kind)
    encoded = (cells.cast(kind.value_type) if nominal else cells).combine_chunks().dictionary_encode()
    words = [str(word) for word in encoded.dictionary.to_pylist()]
    codes = encoded.indices.fill_null(-1).to_numpy()
    if "" in words:  # as in a text table, an empty cell is missing
        codes = np.where(codes == words.index(""), -1, codes)
    return Column.declared(name, words, codes, nominal)
