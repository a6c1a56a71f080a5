"""From a DATA argument, a path or a built-in name, to a `Table`."""

import io
import os
from importlib import import_module
from pathlib import Path

from ..support.errors import InputError
from . import builtin
from .arff import looks_like_arff, read_arff
from .arrays import read_mat, read_npz
from .delimited import read_delimited
from .libsvm import looks_like_libsvm, read_libsvm
from .parquet import read_parquet
from .table import ReadOptions, Table
from .workbook import read_xlsx

_BY_SUFFIX = {".xlsx": "xlsx", ".xlsm": "xlsx", ".npz": "npz", ".arff": "arff", ".mat": "mat"}
_BY_SUFFIX |= {".parquet": "parquet", ".pq": "parquet"}
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # loaded on demand, since some builds of Python lack one
_ARCHIVES = (".zip", ".zst", ".tar", ".tgz", ".7z")
_FOREIGN = (".xls", ".ods", ".json", ".jsonl", ".npy", ".pkl")
_MOST_UNPACKED = 2 * 10**9  # bytes; a small compressed file can hold more than any memory
_CHUNK = 2**24


def read(data: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file, or the built-in set of that name if there is no such file."""
    source, path, options = os.fspath(data), Path(data), options or ReadOptions()
    packed = path.suffix.lower() in _UNPACKERS
    suffix = (Path(path.stem) if packed else path).suffix.lower()
    kind = options.format or _BY_SUFFIX.get(suffix)
    if options.sheet is not None and kind != "xlsx" and suffix not in _ARCHIVES + _FOREIGN:
        raise InputError(f"{source} is not an xlsx workbook, so it has no sheet {options.sheet!r}. Leave out --sheet.")
    if (name := source.lower().replace("_", "-")) in builtin.NAMES and not os.path.isfile(path):
        return builtin.read_builtin(name)
    if os.path.isdir(path) or not os.path.exists(path):
        raise InputError(f"{source!r} is not a file. Give a file's path, or one of {', '.join(builtin.NAMES)}.")
    if (kind is None and suffix in _ARCHIVES) or (kind == "mat" and packed):
        raise InputError(f"{source} is not read while it is packed. Unpack it first.")
    if kind is None and suffix in _FOREIGN:
        raise InputError(f"{source}: {suffix} files are not read. Save it as CSV, xlsx, Parquet or npz.")

    if kind == "mat":
        return read_mat(source, path)
    content = _content(source, path)
    if kind == "xlsx":
        return read_xlsx(source, content, options)
    if kind == "npz":
        return read_npz(source, content)
    if kind == "parquet":
        return read_parquet(source, content)
    text = _text(source, content, options.encoding)
    if kind == "arff" or (kind is None and looks_like_arff(text)):
        return read_arff(source, text)
    if kind == "libsvm" or (kind is None and looks_like_libsvm(text)):
        return read_libsvm(source, text)
    return read_delimited(source, text, options)


def _content(source: str, path: Path) -> io.BytesIO:
    """The file's bytes, unpacked if its name says that they are compressed."""
    try:
        content = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise InputError(f"{source} cannot be opened ({error.strerror}). Check its permissions.") from None
    if (module := _UNPACKERS.get(path.suffix.lower())) is None:
        return content
    unpacked = io.BytesIO()
    try:
        with import_module(module).open(content) as file:
            while unpacked.tell() <= _MOST_UNPACKED and (chunk := file.read(_CHUNK)):
                unpacked.write(chunk)
    except MemoryError:
        raise
    except Exception as error:  # each module has its own types for a damaged file
        raise InputError(
            f"{source} cannot be unpacked ({error}). Copy it again, or drop {path.suffix} from its name if it is "
            "unpacked already."
        ) from None
    if unpacked.tell() > _MOST_UNPACKED:
        raise InputError(f"{source} unpacks to over {_MOST_UNPACKED / 1e9:g} GB. Unpack it first.")
    unpacked.seek(0)
    return unpacked


def _text(source: str, content: io.BytesIO, encoding: str | None) -> str:
    way_out = "Save it as UTF-8, or name its encoding with --encoding (such as cp1252, gbk or utf-16)."
    try:
        with io.TextIOWrapper(content, encoding or "utf-8") as file:
            text = file.read()
    except UnicodeError as error:
        raise InputError(f"{source} is not {encoding or 'UTF-8'} text ({error}). {way_out}") from None
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown; use a name such as cp1252 or utf-16.") from None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(f"{source}, line {line} holds a NUL character, which text does not. {way_out}")
    return text.removeprefix("\ufeff")
