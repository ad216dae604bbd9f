"""Rebuild a fit, led by its classes' annotations: the file only chooses among what they allow."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from ssanova.arrays import BoolArray, FloatArray, IntArray
from ssanova.errors import DataError
from ssanova.formula.limits import MAX_NESTING
from ssanova.frames.labels import Label
from ssanova.kernels.functions import UserKernel
from ssanova.kernels.table import UserKernels
from ssanova.models.base import Fit
from ssanova.models.options import read_kernels
from ssanova.storage.archive import DTYPES, DamageError, read_archive
from ssanova.storage.classes import annotations_of, classes_for
from ssanova.storage.consistency import check_parts
from ssanova.storage.writing import saved_fields

_ARRAY_TYPES: dict[str, Any] = {"float": FloatArray, "int": IntArray, "bool": BoolArray}
_MOST_AXES = 4
# Formulas nest deepest: a call and its arguments for each level, below a few levels of the fit.
_MOST_DEPTH = 4 * MAX_NESTING + 20


def load(path: str | os.PathLike[str], kernels: UserKernels | None = None) -> Any:
    """Open a file written by `fit.save`. No file can make this run code.

    Parameters
    ----------
    path : str or path
    kernels : mapping, optional
        Your own kernels, as the fit was given them. A file holds only their names.

    Returns
    -------
    PolychotomousFit, RegressionFit, MSVMFit or CompetingRisksFit

    Raises
    ------
    DataError
        If the file is damaged, is not a fit or is in a newer format, or a kernel is lacking.

    Examples
    --------
    >>> import tempfile, ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/retinopathy.ssanova")
    ...     ssanova.load(f"{folder}/retinopathy.ssanova").formula
    'ret ~ dur + gly'
    """
    path, kernels = Path(path).expanduser(), read_kernels(kernels)
    try:
        tree, arrays = read_archive(path)
        decoder = _Decoder(arrays, kernels)
        fit = decoder.decode(tree, Fit, ("fit",))
        if decoder.unread:
            raise DamageError("it has more numbers than its arrays hold")
    except DamageError as damage:
        raise DataError(
            f"{str(path)!r} is damaged ({damage}); restore it from a copy, or fit and save again"
        ) from None
    return fit


class _Decoder:
    def __init__(self, arrays: bytes, kernels: UserKernels) -> None:
        self.unread, self._kernels = memoryview(arrays), kernels
        self._most_cells = max(len(arrays), 1)

    def decode(self, node: Any, annotation: Any, place: tuple[str, ...]) -> Any:
        if len(place) > _MOST_DEPTH:
            raise DamageError("it is nested too deeply")
        annotation = Label | None if annotation is Any else annotation
        is_union = get_origin(annotation) in (Union, UnionType)
        for option in get_args(annotation) if is_union else (annotation,):
            origin, arguments = get_origin(option), get_args(option)
            match node:
                case None | bool() | int() | float() | str() if _admits(option, node):
                    return node
                case {"float": "inf" | "-inf" | "nan" as text} if option is float:
                    return float(text)
                case list() if origin is tuple:
                    kinds = arguments[:1] * len(node) if arguments[-1] is ... else arguments
                    if len(kinds) == len(node):
                        places = [(*place, str(i)) for i in range(len(node))]
                        return tuple(map(self.decode, node, kinds, places))
                case {"pairs": pairs} if origin in (Mapping, dict):
                    pair: Any = tuple[arguments]  # type: ignore[valid-type]
                    return dict(self.decode(pairs, tuple[pair, ...], place))
                case {"array": str(of), "shape": list(shape), "order": "C" | "F" as order} if (
                    option == _ARRAY_TYPES.get(of)
                ):
                    return self._array(np.dtype(DTYPES[of]), shape, order, place)
                case {"kernel": str(name)} if option is UserKernel:
                    return self._kernel(name)
                case {"class": name, "fields": dict(given)} if option is not UserKernel:
                    for kind in classes_for(option):
                        if kind.__name__ == name:
                            return self._instance(kind, given, place)
        raise DamageError(f"{'.'.join(place)} is not what a fit has there")

    def _instance(self, kind: type, given: dict[str, Any], place: tuple[str, ...]) -> Any:
        if list(given) != saved_fields(kind):
            raise DamageError(f"{'.'.join(place)} does not have the fields of a {kind.__name__}")
        values = {}
        for name, annotation in annotations_of(kind).items():
            values[name] = self.decode(given[name], annotation, (*place, name))
        try:
            instance = kind(**values)
            check_parts(instance)
        except DataError:
            raise
        except (DamageError, LookupError, TypeError, ValueError) as error:
            raise DamageError(f"in {'.'.join(place)}, {error}") from error
        return instance

    def _array(
        self, dtype: np.dtype[Any], shape: list[Any], order: Any, place: tuple[str, ...]
    ) -> NDArray[Any]:
        # Beside an axis of length 0 the others take no bytes, and so need a bound of their own.
        is_sound = 0 < len(shape) <= _MOST_AXES and all(type(n) is int and n >= 0 for n in shape)
        if not is_sound or math.prod(n or 1 for n in shape) > self._most_cells:
            raise DamageError(f"{'.'.join(place)} has an impossible shape")
        size = math.prod(shape) * dtype.itemsize
        if size > len(self.unread):
            raise DamageError(f"{'.'.join(place)} needs more numbers than the file has")
        own, self.unread = self.unread[:size], self.unread[size:]
        return np.frombuffer(own, dtype).reshape(shape, order=order).astype(dtype.type)

    def _kernel(self, name: str) -> UserKernel:
        if name not in self._kernels:
            raise DataError(
                f"the fit uses your kernel {name!r}, and files hold no code; "
                f"load it with kernels={{{name!r}: function}}"
            )
        return UserKernel(name, self._kernels[name])


def _admits(annotation: Any, scalar: Any) -> bool:
    if get_origin(annotation) is Literal:
        return scalar in get_args(annotation)
    is_small_whole = type(scalar) is int and abs(scalar) < 2**63
    return annotation is type(scalar) or (annotation is float and is_small_whole)
