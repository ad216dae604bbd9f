"""A tree of frozen dataclasses as JSON, with its arrays laid end to end beside it.

JSON's own values stand for themselves, and a list for a tuple. Anything else is an object that is
tagged by "class", "pairs", "array", "float" or "kernel".
"""

import math
import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ssanova.kernels.functions import UserKernel
from ssanova.storage.archive import DTYPES, write_archive

_KINDS = {"f": "float", "i": "int", "u": "int", "b": "bool"}


def save(fit: Any, path: str | os.PathLike[str]) -> None:
    arrays: list[bytes] = []
    tree = _encode(fit, arrays)
    write_archive(Path(path).expanduser(), tree, b"".join(arrays))


def saved_fields(kind: Any) -> list[str]:
    """Of a dataclass: all but those marked `metadata={"saved": False}`."""
    return [each.name for each in fields(kind) if each.metadata.get("saved", True)]


def _encode(value: Any, arrays: list[bytes]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return _encode_array(value, arrays)
    if isinstance(value, tuple):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, Mapping):
        return {"pairs": _encode(tuple(value.items()), arrays)}
    if isinstance(value, UserKernel):
        return {"kernel": value.name}
    if is_dataclass(value):
        encoded = {name: _encode(getattr(value, name), arrays) for name in saved_fields(value)}
        return {"class": type(value).__name__, "fields": encoded}
    raise TypeError(f"a fit cannot hold a {type(value).__name__}, which has no saved form")


def _encode_array(array: NDArray[Any], arrays: list[bytes]) -> dict[str, Any]:
    # BLAS rounds differently by layout, and a loaded fit should predict to the last bit.
    kind = _KINDS[array.dtype.kind]
    stored = array.astype(DTYPES[kind], order="K")
    order = "F" if stored.flags.fnc else "C"
    arrays.append(stored.tobytes("A"))
    return {"array": kind, "shape": list(array.shape), "order": order}
