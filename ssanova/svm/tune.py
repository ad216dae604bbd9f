"""Tuning from start to end: which rows, which criterion and which searches, by size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.svm.design import MachineDesign
from ssanova.svm.rows import DistinctRows
from ssanova.svm.search import best_widths, descend, grid_start, overall_axes, refine
from ssanova.svm.selection import select_terms
from ssanova.svm.trials import FEW_ROWS, CriterionChoice, MachineCriterion, MachineTrial

# Rows for the whole search, and the most for a last short one over the overall amplitude and width.
_DENSE_ROWS = (1_500, 5_000)
_FEATURE_ROWS = (5_000, 25_000)
_LAST_EVALUATIONS_PER_AXIS = 3
_LAST_STEP = 0.5


@dataclass(frozen=True)
class SearchOutcome:
    best: MachineTrial
    judge: MachineCriterion  # the one that gave the best trial its value
    rough_value: float  # before the components had λs of their own


@dataclass(frozen=True)
class MachineSearch:
    space: MachineDesign
    rows: DistinctRows
    criterion: CriterionChoice
    seed: int
    record: Callable[[MachineTrial], None]

    def tune(self, select: bool, to_beat: float) -> SearchOutcome:
        """The search stops early if its rough value is above `to_beat`."""
        sigmas, n_rows = self.space.given_sigmas, len(self.rows.problem)
        is_free, (few, many) = np.isnan(sigmas), self._sizes
        first = judge = self._judge(few)
        # On a large dense kernel five folds are quicker than GACV, and find the same valley.
        if judge.criterion == "gacv" and judge.sample.is_dense and n_rows > FEW_ROWS:
            first = self._judge(few, "cv")
        start = grid_start(first, sigmas)
        best = descend(judge, judge(start), overall_axes(start, is_free))
        rough_value = best.score
        if rough_value > to_beat:
            return SearchOutcome(best, judge, rough_value)
        if select:
            best = select_terms(judge, best, [term for term, _ in self.space.keys])
            best = descend(judge, best, overall_axes(best.setting, is_free))
        best = refine(judge, best, is_free)
        if n_rows > few and not callable(self.criterion):
            # This costs about as much as the final fit.
            judge = self._judge(min(max(2 * few, n_rows // 2), many))
            axes = overall_axes(best.setting, is_free)
            best = descend(judge, judge(best.setting), axes, _LAST_EVALUATIONS_PER_AXIS, _LAST_STEP)
        return SearchOutcome(best, judge, rough_value)

    def tune_widths(self, multipliers: FloatArray) -> SearchOutcome:
        """At fixed λs. With every σ given, this only evaluates the criterion."""
        judge = self._judge(self._sizes[1])
        best = best_widths(judge, multipliers, self.space)
        return SearchOutcome(best, judge, best.score)

    @property
    def _sizes(self) -> tuple[int, int]:
        return _DENSE_ROWS if self.space.gaussians else _FEATURE_ROWS

    def _judge(self, size: int, criterion: str | None = None) -> MachineCriterion:
        rows = self.rows.subsample(size, np.random.default_rng(self.seed))
        sample, shares = self.space.sample(rows), rows.fold_shares(self.seed)
        return MachineCriterion(
            sample, criterion or self.criterion, shares, self.record, rows.clusters
        )
