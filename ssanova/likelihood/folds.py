"""The folds of cross-validation, as losses."""

from collections.abc import Callable
from dataclasses import replace

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.likelihood.fingerprints import are_distinct
from ssanova.losses import Loss
from ssanova.table import PART_ROWS, Table, concatenate, in_parts
from ssanova.tuning.folds import N_FOLDS, deal_by_value, deal_in_turn


def split_folds(loss: Loss, seed: int) -> tuple[list[Loss], list[Loss]]:
    """Each fold's training loss, and its held-out one."""
    data = loss.data
    deal = deal_in_turn
    if data.n_rows <= PART_ROWS:  # few enough to be dealt as one pack, however they came
        rows = concatenate(data.source.reduce(lambda table: [table]))
        if rows.counts.sum() < N_FOLDS:
            raise DataError(f'criterion="cv" needs at least {N_FOLDS} rows')
        data = replace(data, source=in_parts(rows))
    elif are_distinct(loss):
        deal = deal_by_value

    def subset(counts: Callable[[Table], FloatArray], share: float) -> Loss:
        def recounted(table: Table) -> Table:
            new = counts(table)
            return replace(table, counts=new).take(new > 0)

        part = replace(data, source=data.source.map(recounted), n=data.n * share)
        return replace(loss, data=part, cache_bytes=loss.cache_bytes / N_FOLDS)

    def of_fold(fold: int) -> tuple[Loss, Loss]:
        return (
            subset(lambda table: table.counts - deal(table, seed)[fold], 1 - 1 / N_FOLDS),
            subset(lambda table: deal(table, seed)[fold], 1 / N_FOLDS),
        )

    pairs = [of_fold(fold) for fold in range(N_FOLDS)]
    return [training for training, _ in pairs], [held_out for _, held_out in pairs]
