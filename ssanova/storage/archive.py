"""The file: an uncompressed zip of a JSON document and the bytes of its arrays.

The zip's checksums reveal damage, and without compression nothing is larger than the file.
In memory, a document is JSON's values with arrays and non-finite numbers among them.
"""

import json
import math
import os
import stat
import uuid
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ssanova.errors import DataError

# Raise this whenever the schema in docs/file-format.md changes, and add a step to `fits._UPGRADES`.
VERSION = 2

_FORMAT = "ssanova fit"
_DOCUMENT, _ARRAYS = "fit.json", "arrays.bin"
_DTYPES = {"float": "<f8", "int": "<i8"}
_KINDS = {"f": "float", "i": "int", "u": "int"}
MOST_AXES = 4
_OWNER_ONLY, _USUAL = 0o600, 0o666


class DamageError(Exception):
    """The contents are not those of any fit. The message says where."""


def write_archive(path: Path, fit: Any, *, is_private: bool = False) -> None:
    """The path holds either what it held before or the whole new file, whatever happens."""
    arrays: list[bytes] = []
    document = {"format": _FORMAT, "version": VERSION, "fit": _packed(fit, arrays)}
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to save the fit in")
    if path.is_dir():
        raise IsADirectoryError(f"{str(path)!r} is a folder; give the path of a file")
    earlier = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
    mode = _OWNER_ONLY if is_private else earlier
    unfinished = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        # The mode is given at creation: whoever opens a file keeps it open through a later chmod.
        opener = partial(os.open, mode=_USUAL if mode is None else mode)
        with open(unfinished, "xb", opener=opener) as file:
            if mode is not None:
                unfinished.chmod(mode)  # whatever the umask took away
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
                archive.writestr(zipfile.ZipInfo(_ARRAYS), b"".join(arrays))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def read_archive(path: Path) -> tuple[int, Any]:
    """The file's version, and the fit's document."""
    foreign = DataError(
        f"{str(path)!r} is not a fit written by fit.save, or it has been cut short; "
        "ssanova.load opens nothing else, not even pickles"
    )
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise foreign
        size = path.stat().st_size
        try:
            with zipfile.ZipFile(file) as archive:
                if _DOCUMENT not in archive.namelist():
                    raise foreign
                document = json.loads(_member(archive, _DOCUMENT, size))
                if not isinstance(document, dict) or document.get("format") != _FORMAT:
                    raise foreign
                _check_version(path, document["version"])
                arrays = _ArrayStream(_member(archive, _ARRAYS, size))
                fit = arrays.unpacked(document["fit"])
                if arrays.unread:
                    raise DamageError("it has more numbers than its arrays hold")
                return document["version"], fit
        except DataError:
            raise
        # RuntimeError covers encryption, zip features that Python lacks, and JSON nested too deep.
        except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise DamageError(str(error) or "it ends too soon") from error


def _member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type != zipfile.ZIP_STORED:
        raise DamageError(f"{name} has been compressed")
    if entry.compress_size > file_size:
        raise DamageError(f"{name} claims to be larger than the file")
    return archive.read(entry)


def _check_version(path: Path, version: Any) -> None:
    if type(version) is not int or version < 1:
        raise DamageError("it has no valid format version")
    if version > VERSION:
        raise DataError(
            f"{str(path)!r} was saved by a newer ssanova, in format {version}, and this one reads "
            f"up to format {VERSION}; upgrade ssanova"
        )


def _packed(value: Any, arrays: list[bytes]) -> Any:
    """As JSON. The bytes of its arrays are appended to `arrays`."""
    match value:
        case np.generic():
            return _packed(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case tuple() | list():
            return [_packed(each, arrays) for each in value]
        case dict():
            return {key: _packed(each, arrays) for key, each in value.items()}
        case np.ndarray():
            # BLAS rounds differently by layout, and a loaded fit should predict to the last bit.
            kind = _KINDS[value.dtype.kind]
            stored = value.astype(_DTYPES[kind], order="K")
            arrays.append(stored.tobytes("A"))
            return {"array": kind, "shape": value.shape, "order": "F" if stored.flags.fnc else "C"}
    return value


class _ArrayStream:
    def __init__(self, arrays: bytes) -> None:
        self.unread, self._most_cells = memoryview(arrays), max(len(arrays), 1)

    def unpacked(self, value: Any) -> Any:
        """The reverse of `_packed`."""
        match value:
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"array": str(kind), "shape": list(shape), "order": "C" | "F" as order}:
                return self._next(kind, shape, order)
            case list():
                return [self.unpacked(each) for each in value]
            case dict():
                return {key: self.unpacked(each) for key, each in value.items()}
        return value

    def _next(self, kind: str, shape: list[Any], order: Any) -> NDArray[Any]:
        # Beside an axis of length 0 the others take no bytes, and so need a bound of their own.
        is_sound = 0 < len(shape) <= MOST_AXES and all(type(n) is int and n >= 0 for n in shape)
        if (
            not (is_sound and kind in _DTYPES)
            or math.prod(n or 1 for n in shape) > self._most_cells
        ):
            raise DamageError("an array has an impossible type or shape")
        dtype = np.dtype(_DTYPES[kind])
        size = math.prod(shape) * dtype.itemsize
        if size > len(self.unread):
            raise DamageError("an array needs more numbers than the file has")
        own, self.unread = self.unread[:size], self.unread[size:]
        return np.frombuffer(own, dtype).reshape(shape, order=order).astype(dtype.type)
