"""Whether some combination of straight lines, levels and groups is zero on all rows but one.

The Hessian times that combination is then that row. Two columns that are the same but for one
corrected value are enough.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ssanova.algebra import Covariance, Layout, System
from ssanova.algebra.design_matrix import in_blocks
from ssanova.design import Component, Design
from ssanova.design.design import Values
from ssanova.design.extremes import ISOLATED
from ssanova.kernels.measure import FEWEST_PEOPLE
from ssanova.likelihood.estimate import Estimate
from ssanova.table import Table

_FAINT = 1e-7  # in rows: a combination smaller than this is zero on all of them


def plain_components(design: Design, left_out: Collection[str]) -> list[Component]:
    """Those without a smooth part or a slope by group, in variables that are not `left_out`."""
    plain = (
        c for c in design.components if not c.rank and (c.parts == ("random",) or not c.is_random)
    )
    return [c for c in plain if not c.is_beyond and design.names_of(c).isdisjoint(left_out)]


def isolates_a_row(design: Design, components: list[Component], values: Values, n: int) -> bool:
    """Exactly, from the rows: one has a leverage of 1."""
    starts = np.cumsum([1, *(len(c.eigenvalues) for c in components)]).tolist()
    moved = tuple(replace(c, start=start) for c, start in zip(components, starts, strict=False))
    layout, ones = Layout.of(replace(design, components=moved), 1), np.ones(n)
    blocks = [*in_blocks(layout, Table(values, ones, ones, ones, ones))]
    gram = reduce(add, (matrix.gram(table.counts) for table, matrix in blocks))
    system = System(gram, np.full(layout.size, _FAINT))
    leverages = Covariance(system, system.dense_inverse, 1.0).row_variances
    return any(
        leverages([(table.counts[None, None], matrix)]).max() > ISOLATED for table, matrix in blocks
    )


def may_isolate_a_row(estimate: Estimate, components: list[Component]) -> bool:
    """Without the rows: some combination varies no more than a few rows would make it."""
    columns = np.r_[0, *(c.columns for c in components if not c.is_random)]
    gram = estimate.hessian.among(estimate.layout.places[0, columns])
    sizes = np.linalg.eigvalsh(gram * (estimate.n / gram[0, 0]))
    return bool(((sizes > _FAINT * estimate.n) & (sizes < FEWEST_PEOPLE)).any())
