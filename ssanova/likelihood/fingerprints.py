"""Random numbers that belong to a row, wherever it lies: in any order, block or partition."""

from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.design.sampling import Keys, fingerprints
from ssanova.losses import Loss, Sums
from ssanova.table import Table

_SAMPLED_ROWS = 10_000
# Copies of a row share their noise, which inflates its variance by their mean number.
_MOST_MEAN_COPIES = 1.02


def signs(table: Table, seed: int, n_draws: int) -> FloatArray:
    """Up to 64 independent draws of ±1 for each row: (draws, rows)."""
    bits = fingerprints(table, seed) << np.arange(n_draws, dtype=np.uint64)[:, None]
    return np.where(bits >> np.uint64(63), 1.0, -1.0)


def are_distinct(loss: Loss) -> bool:
    """Whether fingerprints tell nearly all the rows apart. This takes a pass.

    Each part shows the rows that have many copies, and a sample those with few, far apart.
    """
    cut, share = replace(loss, design=Design((), ())).cut, _SAMPLED_ROWS / loss.data.n_rows

    def look(table: Table) -> Sums:
        keys = np.concatenate([fingerprints(rows.table) for rows in cut(table)])
        return Sums((_excess_copies(keys), [keys[keys / 2.0**64 <= share]]))

    within_parts, sampled = loss.data.source.reduce(look).items
    return bool(max(within_parts, _excess_copies(np.concatenate(sampled))) <= 0)


def _excess_copies(keys: Keys) -> float:
    copies = np.unique(keys, return_counts=True)[1]
    return float(copies @ (copies - _MOST_MEAN_COPIES))
