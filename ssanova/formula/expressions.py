"""Variables, as trees of columns, numbers and allowed functions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.errors import FormulaError
from ssanova.formula.functions import OPERATIONS
from ssanova.formula.syntax import COMPARISONS, PRECEDENCE, SIGN_PRECEDENCE
from ssanova.formula.tokens import quote


@dataclass(frozen=True)
class Column:
    """A column of the data."""

    name: str

    @property
    def label(self) -> str:
        return self.name

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    def evaluate(self, values: Mapping[str, FloatArray]) -> FloatArray:
        return values[self.name]


@dataclass(frozen=True)
class Number:
    """A constant. It evaluates to an array without axes, which broadcasts against columns."""

    value: float

    @property
    def label(self) -> str:
        return repr(float(self.value)).removesuffix(".0")

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def evaluate(self, values: Mapping[str, FloatArray]) -> FloatArray:
        return np.asarray(self.value, dtype=float)


@dataclass(frozen=True)
class Call:
    """A function or an operator, applied row by row.

    Trees are also loaded from files, so the function is checked on construction.

    Examples
    --------
    >>> ratio = Call("log10", (Call("/", (Column("a"), Column("b"))),))
    >>> ratio.label
    'log10(a/b)'
    >>> ratio.evaluate({"a": np.array([200.0]), "b": np.array([2.0])})
    array([2.])
    """

    function: str
    arguments: tuple[Expression, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.function, str) or self.function not in OPERATIONS:
            raise FormulaError(f"{self.function!r} is not a function that formulas may use")
        if not isinstance(self.arguments, tuple) or not all(
            isinstance(argument, Expression) for argument in self.arguments
        ):
            raise FormulaError(f"the arguments of {self.function} must be a tuple of expressions")
        operation = OPERATIONS[self.function]
        if not operation.fewest <= len(self.arguments) <= operation.most:
            more = " or more" if operation.most == math.inf else ""
            noun = "argument" if operation.most == 1 else "arguments"
            raise FormulaError(
                f"{self.function} takes {operation.fewest}{more} {noun}, not {len(self.arguments)}"
            )

    @property
    def label(self) -> str:
        """The variable as it would be written, with standard spacing."""
        if not self.arguments:
            return self.function
        if self.function == "negative":
            return "-" + _operand(self.arguments[0], SIGN_PRECEDENCE)
        if self.function not in PRECEDENCE:
            return f"{self.function}({', '.join(map(written, self.arguments))})"
        level = PRECEDENCE[self.function]
        first, *others = self.arguments
        groups_from_left = self.function not in ("**", *COMPARISONS)
        parts = [_operand(first, level - 1 if groups_from_left else level)]
        joint = self.function if self.function in ("/", "**") else f" {self.function} "
        for other in others:
            if self.function == "+" and isinstance(other, Call) and other.function == "negative":
                parts += [" - ", _operand(other.arguments[0], level)]
            else:
                parts += [joint, _operand(other, level)]
        return "".join(parts)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.arguments for name in part.columns))

    def evaluate(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """Compute in double precision. Undefined results are NaN or infinite, without a warning."""
        arguments = [np.asarray(part.evaluate(values), dtype=float) for part in self.arguments]
        with np.errstate(all="ignore"):
            return np.asarray(OPERATIONS[self.function].compute(*arguments), dtype=float)


Expression: TypeAlias = Column | Number | Call


def written(expression: Expression) -> str:
    """The expression in formula syntax: its label, with backticks where a column needs them."""
    return quote(expression.name) if isinstance(expression, Column) else expression.label


def _operand(expression: Expression, level: int) -> str:
    """In parentheses, unless it binds more tightly than `level`."""
    function = expression.function if isinstance(expression, Call) else ""
    own = SIGN_PRECEDENCE if function == "negative" else PRECEDENCE.get(function, math.inf)
    return written(expression) if own > level else f"({expression.label})"
