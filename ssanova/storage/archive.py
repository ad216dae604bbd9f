"""The file: an uncompressed zip of a JSON document and the bytes of its arrays.

The zip's checksums reveal damage, and without compression nothing is larger than the file.
"""

import json
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any

from ssanova.errors import DataError

# Raise this whenever a saved class changes its fields, or what they mean.
VERSION = 1
DTYPES = {"float": "<f8", "int": "<i8", "bool": "|b1"}

_FORMAT = "ssanova fit"
_DOCUMENT, _ARRAYS = "fit.json", "arrays.bin"


class DamageError(Exception):
    """The contents are not those of any fit. The message says where."""


def write_archive(path: Path, tree: Any, arrays: bytes) -> None:
    """The path holds either what it held before or the whole new file, whatever happens."""
    document = json.dumps({"format": _FORMAT, "version": VERSION, "fit": tree}, allow_nan=False)
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to save the fit in")
    if path.is_dir():
        raise IsADirectoryError(f"{str(path)!r} is a folder; give the path of a file")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, partial)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
                archive.writestr(zipfile.ZipInfo(_ARRAYS), arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_archive(path: Path) -> tuple[Any, bytes]:
    """The fit's tree, and the bytes of its arrays."""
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
                return document["fit"], _member(archive, _ARRAYS, size)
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
