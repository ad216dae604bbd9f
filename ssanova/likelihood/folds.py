"""The folds of cross-validation, as objectives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.sampling import row_keys
from ssanova.errors import DataError
from ssanova.likelihood.fingerprints import are_distinct, fingerprints
from ssanova.losses import Loss
from ssanova.table import PART_ROWS, Table, concatenate, in_parts
from ssanova.tuning.folds import N_FOLDS, deal_copies


def split_folds(objective: Loss, seed: int) -> tuple[list[Loss], list[Loss]]:
    """Each fold's training objective, and its held-out one."""
    data = objective.data
    deal = _held_out
    if data.n_rows <= PART_ROWS:  # few enough to be dealt as one pack, however they came
        rows = concatenate(data.source.reduce(lambda table: [table]))
        if rows.counts.sum() < N_FOLDS:
            raise DataError(f'criterion="cv" needs at least {N_FOLDS} rows')
        data = replace(data, source=in_parts(rows))
    elif are_distinct(objective):
        deal = _held_out_by_value

    def subset(counts: Callable[[Table], FloatArray], share: float) -> Loss:
        def recounted(table: Table) -> Table:
            new = counts(table)
            return replace(table, counts=new).take(new > 0)

        part = replace(data, source=data.source.map(recounted), n=data.n * share)
        return replace(objective, data=part, cache_bytes=objective.cache_bytes / N_FOLDS)

    def of_fold(fold: int) -> tuple[Loss, Loss]:
        return (
            subset(lambda table: table.counts - deal(table, fold, seed), 1 - 1 / N_FOLDS),
            subset(lambda table: deal(table, fold, seed), 1 / N_FOLDS),
        )

    pairs = [of_fold(fold) for fold in range(N_FOLDS)]
    return [training for training, _ in pairs], [held_out for _, held_out in pairs]


def _held_out(table: Table, fold: int, seed: int) -> FloatArray:
    """How many copies of each row the fold gets, dealing them in turn in order of response."""
    ranges = {name: (v.min(), v.max()) for name, v in sorted(table.values.items())}
    keys = row_keys(table, ranges, seed)
    order = np.lexsort((keys, table.response))
    keys, response, ends = keys[order], table.response[order], np.cumsum(table.counts[order])
    is_first = np.append(True, (keys[1:] != keys[:-1]) | (response[1:] != response[:-1]))
    cell, starts = np.cumsum(is_first) - 1, (ends - table.counts[order])
    copies = np.bincount(cell, table.counts[order]).astype(np.float64)
    dealt = deal_copies(copies, np.arange(len(copies)) % N_FOLDS, seed)
    lower = (starts[is_first] + dealt[:, :fold].sum(axis=1))[cell]
    counts = np.empty(len(table))
    counts[order] = np.minimum(ends, lower + dealt[cell, fold]) - np.maximum(starts, lower)
    return counts.clip(0)


def _held_out_by_value(table: Table, fold: int, seed: int) -> FloatArray:
    """The same, each row having a fold of its own, so that parts need not be alike."""
    own = (fingerprints(table, seed) % np.uint64(N_FOLDS)).astype(np.intp)
    return deal_copies(table.counts, own, seed)[:, fold]
