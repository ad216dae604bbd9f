"""The summed loss of a design on some rows: one pass gives its quadratic expansion."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from ssanova.algebra import BlockMatrix, Gradients, Layout, System
from ssanova.algebra.elimination import Elimination
from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.design.clusters import Clusters
from ssanova.families import Derivatives, Family, MeanFamily
from ssanova.table import Source, Table

# Features are kept between passes up to this size, and recomputed in each pass beyond it.
CACHE_BYTES = 200e6


class _Additive(Protocol):
    def __add__(self, other: Self, /) -> Any: ...


Total = TypeVar("Total", bound=_Additive)
Block = TypeVar("Block")


@dataclass(frozen=True)
class Observations:
    """The rows of a likelihood model."""

    source: Source[Table]
    n_rows: int
    n: float  # counts, and trials, summed
    is_weighted: bool
    clusters: Clusters | None = None  # what tuning leaves out whole, in place of rows


@dataclass(frozen=True)
class Expansion:
    """The summed loss about `coefficients`."""

    coefficients: FloatArray
    loss: float
    score: FloatArray  # the negative gradient
    hessian: BlockMatrix
    score_variance: BlockMatrix | None  # the Hessian with squared weights, if there are weights

    @staticmethod
    def of(
        coefficients: FloatArray,
        loss: float,
        score: FloatArray,
        hessians: Sequence[BlockMatrix],
        reuse: "Expansion | None",
    ) -> "Expansion":
        """With the Hessian and any score variance that were summed, or else those of `reuse`."""
        if reuse:
            return replace(reuse, coefficients=coefficients, loss=loss, score=score)
        variance = hessians[1] if len(hessians) > 1 else None
        return Expansion(coefficients, loss, score, hessians[0], variance)

    def __add__(self, other: "Expansion") -> "Expansion":
        """Of other rows, about the same point."""
        variance = self.score_variance and other.score_variance
        return Expansion(
            self.coefficients,
            self.loss + other.loss,
            self.score + other.score,
            self.hessian + other.hessian,
            self.score_variance + variance if self.score_variance and variance else None,
        )

    def at(self, coefficients: FloatArray) -> "Expansion":
        """The same quadratic, about another point."""
        step = coefficients - self.coefficients
        change = self.hessian @ step
        loss = float(self.loss + step @ (change / 2 - self.score))
        return Expansion(coefficients, loss, self.score - change, self.hessian, self.score_variance)


@dataclass(frozen=True)
class Sums:
    """Things that add over blocks of rows, side by side."""

    items: tuple[Any, ...]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(tuple(a + b for a, b in zip(self.items, other.items, strict=True)))


class RowBlock(Protocol):
    """Some rows of the family's likelihood, with the products of their design matrix X."""

    @property
    def table(self) -> Table: ...

    @property
    def units(self) -> Table:
        """What is sampled independently: the rows, or the people whose intervals they are."""

    def predict(self, coefficients: FloatArray) -> FloatArray:
        """Xβ: (functions, columns) → (functions, rows), without the offset."""

    def project(self, vectors: FloatArray) -> FloatArray:
        """X'v: (vectors, rows) → (vectors, columns)."""

    def gram(self, weights: FloatArray) -> BlockMatrix:
        """X' diag(weights) X, over the layout of one function."""

    def group_gram(self, weights: FloatArray) -> BlockMatrix:
        """`gram` without its dense rows and columns."""

    def group_variances(self, groups: Elimination) -> FloatArray:
        """(functions, functions, rows): the covariance S⁻¹ of the groups' part in each row."""

    def unit_scores(self, residuals: FloatArray) -> Gradients:
        """Σ residuals ⊗ x over the rows of one copy of each unit."""


Cut: TypeAlias = Callable[[Table], Iterator[RowBlock]]


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """A kind of loss says how the data are cut into blocks. `replace` moves it to other fields."""

    family: Family
    data: Observations
    design: Design = field(default=Design((), ()), kw_only=True)
    # The loss that a unit of log-likelihood is worth. None is 1, or unknown if the family has one.
    dispersion: float | None = field(default=None, kw_only=True)
    cache_bytes: float = field(default=CACHE_BYTES, kw_only=True)
    _exact: list[Expansion] = field(default_factory=list, init=False)
    # Of counts whose features are not kept: the last expansion, and its rows' `pearson_sums`.
    last_squares: list[tuple[Expansion, FloatArray]] = field(default_factory=list, init=False)

    @property
    @abstractmethod
    def cut(self) -> Cut:
        """Turns a part of the data into blocks. It may be sent to workers, so it holds no rows."""

    @property
    def lasting_cut(self) -> Cut:
        """`cut`, for blocks that are kept between passes."""
        return self.cut

    @property
    def light(self) -> "Loss":
        """The same, for a `total` that only predicts and projects."""
        return self

    @property
    def is_quadratic(self) -> bool:
        """Whether one Newton step reaches the minimum from anywhere."""
        return self.family.is_quadratic

    @property
    def numbers_a_row(self) -> int:
        """What the blocks keep for each row of the data."""
        widths = (tier.n_columns // tier.n_groups for tier in self.layout.tiers)
        return self.layout.dense_design.n_columns + sum(widths)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.design, self.family.n_functions)

    @property
    def bare(self) -> "Loss":
        """The same rows, without terms."""
        return replace(self, design=Design((), ()), cache_bytes=0)

    def on(self, data: Observations, cache_bytes: float) -> Self:
        """The loss of some of these rows, which leaves this one as it is."""
        return replace(self, data=data, cache_bytes=cache_bytes)

    def detached(self) -> Self:
        """To be kept for later: without features, and on a copy, as columns may be the caller's."""
        source = self.data.source.map(lambda table: table.take(np.arange(len(table))))
        return replace(self, data=replace(self.data, source=source))

    def of_family(self, family: Family) -> Self:
        """The same rows under another family, without cutting them again."""
        if family == self.family:
            return self
        other = replace(self, family=family)
        other.share_blocks(self)
        return other

    def share_blocks(self, other: "Loss") -> None:
        """Take over the blocks of a loss that has the same rows and design."""
        vars(self).update(layout=other.layout, _blocks=other._blocks)

    def constant(self, intercepts: FloatArray) -> FloatArray:
        """The coefficients at which each function is a constant."""
        coefficients = np.zeros(self.layout.size)
        coefficients[self.layout.places[:, 0]] = intercepts
        return coefficients

    def roughly_fitted(self, coefficients: FloatArray) -> FloatArray:
        """A better start for Newton-Raphson, if this kind of loss knows one.

        Where the loss levels off, a constant leaves the least responses on its plateau, and steps
        there gain too little to go on. Least squares on the link's scale comes near every row.
        """
        family, by_function = self.family, self.layout.by_function(coefficients)
        if not family.levels_off or coefficients[1:].any():
            return coefficients

        def sums(rows: RowBlock, _: Derivatives) -> Sums:
            table = rows.table
            errors = (
                family.linked(family.observed(table)) - table.offset - rows.predict(by_function)
            )
            return Sums((rows.gram(table.mass), rows.project(errors * table.mass)))

        gram, projections = self.total(coefficients, sums).items
        ridge = np.ones(self.layout.size)  # one row's worth
        return coefficients + System(gram, ridge).solve(self.layout.flat(projections))

    def total(
        self, coefficients: FloatArray, function: Callable[[RowBlock, Derivatives], Total]
    ) -> Total:
        """One pass: the sum of `function` over the blocks of rows."""
        family, by_function = self.family, self.layout.by_function(coefficients)

        def of_block(rows: RowBlock) -> Total:
            f = rows.predict(by_function) + family.shift(rows.table.offset)
            return function(rows, family.derivatives(f, rows.table))

        return sum_over_blocks(self._blocks, self.data.source, self.cut, of_block)

    def constant_sums(self) -> tuple[Any, ...]:
        """The family's, over all the rows."""
        zero, of_table = np.zeros(self.layout.size), self.family.constant_sums
        return self.total(zero, lambda rows, _: Sums(of_table(rows.table))).items

    def sum_residuals(
        self, coefficients: FloatArray, summary: Callable[[Table, FloatArray], Total]
    ) -> Total:
        """One pass: the sum of a summary of rows and their (functions, rows) residuals."""
        by_row = self.family.by_row
        return self.light.total(
            coefficients, lambda rows, at: summary(*by_row(rows.table, at.residual))
        )

    def expand(self, coefficients: FloatArray, reuse: Expansion | None = None) -> Expansion:
        """The loss and score here, with the Hessian here or, far more cheaply, that of `reuse`."""
        if self._exact:
            return self._exact[0].at(coefficients)
        layout, n_hessians = self.layout, 0 if reuse else 1 + self.data.is_weighted
        is_separable, k = self.family.is_separable, layout.n_functions
        pairs = [(a, b) for a in range(k) for b in range(a + 1) if a == b or not is_separable]
        sums_squares = self._has_plain_counts and self._blocks is None

        def sums(rows: RowBlock, derivatives: Derivatives) -> Sums:
            def hessian(mass: FloatArray) -> Sums:
                """Σ mass_i W_i ⊗ x_i x_i', for each pair of functions."""
                return Sums(tuple(rows.gram(derivatives.weight(*pair) * mass) for pair in pairs))

            mass = rows.table.mass
            weightings = [mass, mass * rows.table.weights] if n_hessians > 1 else [mass]
            score = rows.project(derivatives.residual * mass)
            hessians = map(hessian, weightings[:n_hessians])
            squares: FloatArray | float = 0.0
            if sums_squares:
                squares = pearson_sums(
                    rows.table, derivatives.residual[0], derivatives.weight(0, 0)
                )
            return Sums((float(mass @ derivatives.loss), score, squares, *hessians))

        def assembled(grams: Sums) -> BlockMatrix:
            by_pair = dict(zip(pairs, grams.items, strict=True))
            return BlockMatrix.of_functions(layout, lambda a, b: by_pair[a, b], is_separable)

        loss, score, squares, *grams = (
            (self.light if reuse else self).total(coefficients, sums).items
        )
        hessians = [*map(assembled, grams)]
        expansion = Expansion.of(coefficients, loss, layout.flat(score), hessians, reuse)
        self.last_squares[:] = [(expansion, squares)] * sums_squares
        if self.family.is_quadratic and not reuse:
            self._exact.append(expansion)
        return expansion

    def kept(
        self, cut: Callable[[Table], Iterable[Block]], numbers_a_row: int
    ) -> Source[list[Block]] | None:
        """The blocks of all the rows, if there is room to keep them between passes."""
        data = self.data
        if data.source.in_memory and 8 * data.n_rows * numbers_a_row <= self.cache_bytes:
            return data.source.map(lambda table: list(cut(table)))
        return None

    @property
    def may_overdisperse(self) -> bool:
        """Single trials cannot: their mean fixes their whole distribution."""
        family, data = self.family, self.data
        is_single = isinstance(family, MeanFamily) and family.takes_trials and data.n == data.n_rows
        return family.can_overdisperse and not is_single

    @property
    def _has_plain_counts(self) -> bool:
        """Under the usual link, their derivatives are their errors and their variances."""
        family = self.family
        is_plain = isinstance(family, MeanFamily) and family.is_discrete and not family.other_link
        return is_plain and self.may_overdisperse

    @cached_property
    def _blocks(self) -> Source[list[RowBlock]] | None:
        return self.kept(self.lasting_cut, self.numbers_a_row)


def pearson_sums(table: Table, errors: FloatArray, variances: FloatArray) -> FloatArray:
    """(3, 2): the rows, their squared Pearson residuals and their mass, under two weightings.

    A row counts by its variance: up to 1 in the first, and in full in the second.
    """
    mass, n, squares = table.mass, table.counts.sum(), errors**2
    even = mass / np.maximum(variances, 1.0)
    return np.array(
        [(n, n), (even @ squares, mass @ squares), (even @ variances, mass @ variances)]
    )


def sum_over_blocks(
    kept: Source[list[Block]] | None,
    source: Source[Table],
    cut: Callable[[Table], Iterable[Block]],
    function: Callable[[Block], Total],
) -> Total:
    """One pass over the blocks that were `kept`, or else over those cut afresh from `source`."""

    def over(blocks: Iterable[Block]) -> Total | None:
        total = None
        # A step that overflows has an infinite loss, and is halved.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in blocks:
                total = _add(total, function(block))
        return total

    merge: Callable[[Total | None, Total | None], Total | None] = _add
    total = kept.reduce(over, merge) if kept else source.reduce(lambda t: over(cut(t)), merge)
    assert total is not None
    return total


def _add(a: Total | None, b: Total | None) -> Total | None:
    """A part of a sample may have no rows, and so no sums."""
    with np.errstate(over="ignore", invalid="ignore"):  # those of a step that overflowed
        return b if a is None else a if b is None else a + b
