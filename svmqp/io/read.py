"""From a DATA argument, a path or a built-in name, to a `Table`."""

import os
import re
from pathlib import Path

from ..support.errors import InputError
from . import builtin, formats
from .delimited import read_delimited
from .table import ReadOptions, Table

_BY_SUFFIX = {".xlsx": "xlsx", ".xlsm": "xlsx", ".npz": "npz", ".arff": "arff"}
_PACKED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_FOREIGN = (".xls", ".ods", ".parquet", ".json", ".jsonl", ".npy", ".mat", ".pkl")


def read(data: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file, or the built-in set of that name if there is no such file."""
    source, path, options = os.fspath(data), Path(data), options or ReadOptions()
    name = source.lower().replace("_", "-")
    suffix = path.suffix.lower()
    kind = options.format or _BY_SUFFIX.get(suffix)
    if options.sheet is not None and kind != "xlsx" and suffix not in _PACKED + _FOREIGN:
        raise InputError(f"{source} is not an xlsx workbook, so it has no sheet {options.sheet!r}. Leave out --sheet.")
    if name in builtin.NAMES and not os.path.isfile(path):
        return builtin.read_builtin(name)
    if os.path.isdir(path) or not os.path.exists(path):
        raise InputError(f"{source!r} is not a file. Give a file's path, or one of {', '.join(builtin.NAMES)}.")
    if options.format is None and suffix in _PACKED + _FOREIGN:
        way_out = "Unpack it first" if suffix in _PACKED else "Save it as CSV, xlsx or npz"
        raise InputError(f"{source}: {suffix} files are not read. {way_out}.")

    if kind == "xlsx":
        return formats.read_xlsx(source, path, options)
    if kind == "npz":
        return formats.read_npz(source, path)
    text = _text(source, path, options.encoding)
    if kind == "arff" or (kind is None and re.match(r"(?:\s|%.*\n)*+@relation\s", text, re.IGNORECASE)):
        return formats.read_arff(source, text)
    if kind == "libsvm" or (kind is None and formats.looks_like_libsvm(text)):
        return formats.read_libsvm(source, text)
    return read_delimited(source, text, options)


def _text(source: str, path: Path, encoding: str | None) -> str:
    way_out = "Save it as UTF-8, or name its encoding with --encoding (such as cp1252, gbk or utf-16)."
    try:
        text = path.read_text(encoding=encoding or "utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{source} is not {encoding or 'UTF-8'} text ({error}). {way_out}") from None
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown; use a name such as cp1252 or utf-16.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be opened ({error.strerror}). Check its permissions.") from None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(f"{source}, line {line} holds a NUL character, which text does not. {way_out}")
    return text.removeprefix("\ufeff")  # left in place by an explicit --encoding utf-8
