"""Everything that a formula can compute.

Each works row by row, so that new rows and blocks of rows are treated as the training rows were.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ssanova.arrays import FloatArray


class Operation(NamedTuple):
    """A function of arrays, and the number of arguments that it takes."""

    compute: Callable[..., ArrayLike]
    fewest: int = 1
    most: float = 1


def _folded(pairwise: Callable[..., FloatArray]) -> Operation:
    return Operation(lambda *arguments: reduce(pairwise, arguments), 2, math.inf)


def _keeping_nan(pairwise: np.ufunc) -> Callable[..., FloatArray]:
    """NumPy has NaN > 0 false and NaN**0 one, which would hide an undefined value."""
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, pairwise(a, b))


def _ifelse(condition: FloatArray, yes: FloatArray, no: FloatArray) -> FloatArray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, yes, no))


FUNCTIONS = {
    "I": Operation(np.positive),
    "log": Operation(np.log),
    "log2": Operation(np.log2),
    "log10": Operation(np.log10),
    "log1p": Operation(np.log1p),
    "exp": Operation(np.exp),
    "expm1": Operation(np.expm1),
    "sqrt": Operation(np.sqrt),
    "abs": Operation(np.abs),
    "sign": Operation(np.sign),
    "sin": Operation(np.sin),
    "cos": Operation(np.cos),
    "tan": Operation(np.tan),
    "asin": Operation(np.arcsin),
    "tanh": Operation(np.tanh),
    "asinh": Operation(np.arcsinh),
    "logit": Operation(lambda p: np.log(p) - np.log1p(-p)),
    "expit": Operation(lambda x: 1 / (1 + np.exp(-x))),
    "floor": Operation(np.floor),
    "ceiling": Operation(np.ceil),
    "round": Operation(np.rint),
    "pmin": _folded(np.minimum),
    "pmax": _folded(np.maximum),
    "ifelse": Operation(_ifelse, 3, 3),
}

OPERATIONS = {
    **FUNCTIONS,
    "pi": Operation(lambda: math.pi, 0, 0),
    "negative": Operation(np.negative),
    "+": _folded(np.add),
    "-": _folded(np.subtract),
    "*": _folded(np.multiply),
    "/": _folded(np.divide),
    "&": _folded(_keeping_nan(np.logical_and)),
    "|": _folded(_keeping_nan(np.logical_or)),
    "**": Operation(_keeping_nan(np.power), 2, 2),
    "<": Operation(_keeping_nan(np.less), 2, 2),
    "<=": Operation(_keeping_nan(np.less_equal), 2, 2),
    ">": Operation(_keeping_nan(np.greater), 2, 2),
    ">=": Operation(_keeping_nan(np.greater_equal), 2, 2),
    "==": Operation(_keeping_nan(np.equal), 2, 2),
    "!=": Operation(_keeping_nan(np.not_equal), 2, 2),
}
