"""A block of rows with its features: the three products that every pass is made of."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol, TypeAlias

import numpy as np
from scipy.sparse import csc_array

from ssanova.arrays import FloatArray
from ssanova.design import Component, Design
from ssanova.design.design import Values
from ssanova.likelihood.curvature import Curvature
from ssanova.table import PART_ROWS, Table
from ssanova.threads import map_in_threads

# A block's features should stay in cache, yet be long enough to amortise NumPy's calls.
_BLOCK_ROWS = 4096
_MOST_BLOCK_CELLS = 2**21
# Fewer groups than this are quicker as ordinary columns.
_LEAST_ELIMINATED = 50


class Rows(Protocol):
    @property
    def table(self) -> Table: ...

    @property
    def units(self) -> Table:
        """What is sampled independently: the rows, or the people whose intervals they are."""

    def by_unit(self, vectors: FloatArray, coefficients: FloatArray) -> FloatArray:
        """Σ of v·Xβ over the rows of one copy of each unit: (vectors, functions, units)."""

    def predict(self, coefficients: FloatArray) -> FloatArray:
        """Xβ: (functions, columns) → (functions, rows), without the offset."""

    def project(self, vectors: FloatArray) -> FloatArray:
        """X'v: (vectors, rows) → (vectors, columns)."""

    def gram(self, weights: FloatArray) -> Curvature:
        """X' diag(weights) X, for weights that are not negative."""


Bind: TypeAlias = Callable[[Design, Table], Iterator[Rows]]


def eliminated(design: Design) -> Component | None:
    """The random term that is kept out of the dense columns, if there is one."""
    last = design.components[-1] if design.components else None
    is_large = last and last.name == "random" and len(last.eigenvalues) >= _LEAST_ELIMINATED
    return last if is_large else None


class DesignRows:
    """Rows at which a design is evaluated one by one."""

    def __init__(self, design: Design, table: Table) -> None:
        self.table = self.units = table
        self._groups = None
        if random := eliminated(design):
            design = replace(design, components=design.components[:-1])
            codes = table.values[design.marginals[random.marginals[0]].names[0]].astype(np.intp)
            self._groups = csc_array(
                ((codes >= 0) * 1.0, codes.clip(0), np.arange(len(table) + 1)),
                shape=(len(random.eigenvalues), len(table)),
            )
        self._features = design.features(table.values, len(table))

    def predict(self, coefficients: FloatArray) -> FloatArray:
        q = len(self._features)
        result = _by_vector(coefficients[:, :q], self._features)
        if self._groups is not None:
            result += coefficients[:, q:] @ self._groups
        return result

    def by_unit(self, vectors: FloatArray, coefficients: FloatArray) -> FloatArray:
        return vectors[:, None] * self.predict(coefficients)

    def project(self, vectors: FloatArray) -> FloatArray:
        dense = _by_vector(vectors, self._features.T)
        return dense if self._groups is None else np.hstack([dense, vectors @ self._groups.T])

    def gram(self, weights: FloatArray) -> Curvature:
        root = np.sqrt(weights)
        scaled = self._features * root
        if self._groups is None:
            return Curvature.of_dense(scaled @ scaled.T)
        cross = self._groups @ (scaled * root).T
        return Curvature(scaled @ scaled.T, cross[:, None], cross[:, None, :1])


def bind_rows(design: Design, table: Table) -> Iterator[Rows]:
    random = eliminated(design)
    width = random.start if random else design.n_columns
    most_rows = min(_BLOCK_ROWS * (1 if width > 8 else 8), max(1024, _MOST_BLOCK_CELLS // width))
    return (DesignRows(design, block) for block in table.split(most_rows))


def evaluate(design: Design, coefficients: FloatArray, values: Values, n_rows: int) -> FloatArray:
    """The functions with these coefficients at new rows: (functions, rows)."""

    def of_part(table: Table) -> FloatArray:
        return np.hstack([rows.predict(coefficients) for rows in bind_rows(design, table)])

    unused = np.broadcast_to(1.0, n_rows)
    parts = Table(values, unused, unused, unused, unused).split(PART_ROWS)
    return np.hstack([np.empty((len(coefficients), 0)), *map_in_threads(of_part, parts)])


def _by_vector(vectors: FloatArray, matrix: FloatArray) -> FloatArray:
    """`vectors @ matrix`. For a few vectors, BLAS's copy of the matrix costs more than it saves."""
    if len(vectors) > 4:
        return vectors @ matrix
    return (vectors[:, None] @ matrix)[:, 0]
