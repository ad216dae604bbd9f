"""Tuning from start to end: which rows, which criterion and which searches, by size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.svm.judge import FEW_ROWS, Criterion, Judge, Trial
from ssanova.svm.sample import Sample
from ssanova.svm.search import best_widths, descend, grid_start, overall_axes, refine
from ssanova.svm.selection import select_terms

# Rows for the whole search, and the most for a last short one over the overall amplitude and width.
_DENSE_ROWS = (1_500, 5_000)
_FEATURE_ROWS = (5_000, 25_000)
_LAST_EVALUATIONS_PER_AXIS = 3
_LAST_STEP = 0.5


@dataclass(frozen=True)
class Tuned:
    best: Trial
    judge: Judge  # the one that gave the best trial its value


def tune(
    sample: Sample,
    criterion: Criterion,
    sigmas: FloatArray,
    generator: np.random.Generator,
    record: Callable[[Trial], None],
    terms: IntArray | None = None,
) -> Tuned:
    """A σ of NaN is tuned. With `terms`, the term of each component, terms are also selected."""
    is_free = np.isnan(sigmas)
    few, many = _DENSE_ROWS if sample.points else _FEATURE_ROWS
    part = sample.subsample(few, generator)
    judge = Judge(part, criterion, generator, record)
    # On a large dense kernel five folds are quicker than GACV, and find the same valley.
    is_quicker = judge.criterion == "gacv" and part.is_dense and len(part) > FEW_ROWS
    start = grid_start(Judge(part, "cv", generator, record) if is_quicker else judge, sigmas)
    best = descend(judge, judge(start), overall_axes(start, is_free))
    if terms is not None:
        best = select_terms(judge, best, terms)
        best = descend(judge, best, overall_axes(best.setting, is_free))
    best = refine(judge, best, is_free)
    if part is not sample and not callable(criterion):
        size = min(max(2 * few, len(sample) // 2), many)  # costs about as much as the final fit
        judge = Judge(sample.subsample(size, generator), criterion, generator, record)
        axes = overall_axes(best.setting, is_free)
        best = descend(judge, judge(best.setting), axes, _LAST_EVALUATIONS_PER_AXIS, _LAST_STEP)
    return Tuned(best, judge)


def tune_widths(
    sample: Sample,
    criterion: Criterion,
    sigmas: FloatArray,
    generator: np.random.Generator,
    record: Callable[[Trial], None],
    multipliers: FloatArray,
) -> Tuned:
    """At fixed λs. With every σ given, this only evaluates the criterion."""
    _, many = _DENSE_ROWS if sample.points else _FEATURE_ROWS
    judge = Judge(sample.subsample(many, generator), criterion, generator, record)
    return Tuned(best_widths(judge, multipliers, sigmas), judge)
