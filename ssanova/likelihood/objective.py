"""The summed loss of a design on some rows: one pass gives its quadratic expansion."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.likelihood.curvature import Curvature
from ssanova.likelihood.families import Derivatives, Family
from ssanova.likelihood.rows import Bind, Rows, bind_rows, eliminated
from ssanova.table import Source, Table

# Features are kept between passes up to this size, and recomputed in each pass beyond it.
CACHE_BYTES = 200e6


class _Additive(Protocol):
    def __add__(self, other: Self, /) -> Any: ...


Total = TypeVar("Total", bound=_Additive)


@dataclass(frozen=True)
class Data:
    """The rows of a likelihood model."""

    source: Source[Table]
    n_rows: int
    n: float  # observations: counts, and trials, summed
    is_weighted: bool
    bind: Bind = bind_rows
    extra_width: int = 0  # the numbers that `bind` keeps for each row, beside its features


@dataclass(frozen=True)
class Expansion:
    """The summed loss about `coefficients`, which like `score` are (logits, columns)."""

    coefficients: FloatArray
    loss: float
    score: FloatArray  # the negative gradient
    hessian: Curvature
    score_variance: Curvature | None  # the Hessian with squared weights, if there are weights

    def padded(self, n_columns: int) -> FloatArray:
        """The coefficients, with zeros for further columns."""
        return np.pad(self.coefficients, ((0, 0), (0, n_columns - self.coefficients.shape[1])))

    def at(self, coefficients: FloatArray) -> "Expansion":
        """The same quadratic, about another point."""
        step = (coefficients - self.coefficients).ravel()
        change = self.hessian @ step
        loss = self.loss + step @ (change / 2 - self.score.ravel())
        score = self.score - change.reshape(self.score.shape)
        return replace(self, coefficients=coefficients, loss=float(loss), score=score)


@dataclass(frozen=True)
class Sums:
    """Things that add over blocks of rows, side by side."""

    items: tuple[Any, ...]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(tuple(a + b for a, b in zip(self.items, other.items, strict=True)))


class Objective:
    def __init__(
        self, family: Family, design: Design, data: Data, cache_bytes: float = CACHE_BYTES
    ) -> None:
        self.family, self.design, self.data = family, design, data
        random, bind = eliminated(design), data.bind
        size = 8 * data.n_rows * ((random.start if random else design.n_columns) + data.extra_width)
        self._cached: Source[list[Rows]] | None = None
        if data.source.in_memory and size <= cache_bytes:
            self._cached = data.source.map(lambda table: list(bind(design, table)))
        self._exact: Expansion | None = None

    def total(
        self, coefficients: FloatArray, function: Callable[[Rows, Derivatives], Total]
    ) -> Total:
        """One pass: the sum of `function` over the blocks of rows."""
        family, design, bind = self.family, self.design, self.data.bind

        def over(blocks: Iterable[Rows]) -> Total | None:
            total = None
            # A step that overflows has an infinite loss, and is halved.
            with np.errstate(over="ignore", invalid="ignore"):
                for rows in blocks:
                    f = rows.predict(coefficients) + family.shift(rows.table.offset)
                    total = _add(total, function(rows, family.derivatives(f, rows.table)))
            return total

        merge: Callable[[Total | None, Total | None], Total | None] = _add
        if self._cached:
            total = self._cached.reduce(over, merge)
        else:
            total = self.data.source.reduce(lambda table: over(bind(design, table)), merge)
        assert total is not None
        return total

    def expand(self, coefficients: FloatArray, reuse: Expansion | None = None) -> Expansion:
        """The loss and score here, with the Hessian here or, far more cheaply, that of `reuse`."""
        if self._exact:
            return self._exact.at(coefficients)
        n_hessians = 0 if reuse else 1 + self.data.is_weighted

        def sums(rows: Rows, derivatives: Derivatives) -> Sums:
            mass = rows.table.mass
            weightings = [mass, mass * rows.table.weights] if n_hessians > 1 else [mass]
            hessians = [hessian_of(rows, derivatives, w) for w in weightings[:n_hessians]]
            score = rows.project(derivatives.residual * mass)
            return Sums((float(mass @ derivatives.loss), score, *hessians))

        loss, score, *hessians = self.total(coefficients, sums).items
        if reuse:
            return replace(reuse, coefficients=coefficients, loss=loss, score=score)
        variance = hessians[1] if self.data.is_weighted else None
        expansion = Expansion(coefficients, loss, score, hessians[0], variance)
        if self.family.is_quadratic:
            self._exact = expansion
        return expansion


def hessian_of(rows: Rows, derivatives: Derivatives, mass: FloatArray) -> Curvature:
    """Σ mass_i W_i ⊗ x_i x_i'."""

    def block(a: int, b: int) -> Curvature:
        gram = rows.gram(np.abs(derivatives.weight(a, b)) * mass)
        return gram if a == b else gram * -1.0

    return Curvature.of_blocks(len(derivatives.residual), block)


def _add(a: Total | None, b: Total | None) -> Total | None:
    """A part of a sample may have no rows, and so no sums."""
    with np.errstate(over="ignore", invalid="ignore"):  # those of a step that overflowed
        return b if a is None else a if b is None else a + b
