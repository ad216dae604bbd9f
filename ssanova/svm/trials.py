"""A criterion as a function of the tuning parameters, on one sample."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ssanova.algebra.matrix import Sparse
from ssanova.arrays import FloatArray
from ssanova.svm import criteria
from ssanova.svm.admm import AdmmIterate, settle
from ssanova.svm.grams import DenseGram
from ssanova.svm.sample import Hyperparameters, KernelSample

CRITERIA = ("gacv", "gacv-classic", "cv")
CriterionChoice: TypeAlias = str | Callable[[Hyperparameters], float]

# Past these sizes the margin system of GACV costs several times as much as five refits.
_MOST_DENSE_DUALS = 2600
_MOST_COEFFICIENTS = 600
# Where rows tie, one of them can tip a cell's majority, which no perturbation sees.
_MOST_COPIES = 1.5
FEW_ROWS = 400  # up to here the search takes no short cuts, since they save next to nothing
_WARM_STARTS = 6
_LEAST_RIDGE = 0.5  # of ADMM, at amplitudes high enough for rounding error to matter


@dataclass(frozen=True)
class MachineTrial:
    setting: Hyperparameters
    score: float
    losses: FloatArray | None  # each row's part in the value; a user's criterion has none
    iterate: AdmmIterate


def can_perturb(sample: KernelSample) -> bool:
    """Whether leaving each row out by exact perturbation is affordable and sound."""
    if sample.problem.counts.mean() > _MOST_COPIES:
        return False
    contrasts = sample.problem.n_classes - 1
    if sample.is_dense:
        return len(sample) * contrasts <= _MOST_DENSE_DUALS
    return len(sample.features) * contrasts <= _MOST_COEFFICIENTS


class MachineCriterion:
    """Solves at each setting it is given, from the nearest of its latest solutions."""

    def __init__(
        self,
        sample: KernelSample,
        criterion: CriterionChoice,
        shares: FloatArray,
        record: Callable[[MachineTrial], None],
        clusters: Sparse | None = None,
    ) -> None:
        """`shares` are (folds, rows): how much of each row a fold holds out."""
        self.sample = sample
        self.criterion = "cv" if criterion == "gacv" and not can_perturb(sample) else criterion
        if clusters is not None and not callable(criterion):
            self.criterion = "cv"  # no perturbation leaves out more than one row
        self._shares, self._clusters = shares, clusters
        self._record = record
        self._latest: deque[MachineTrial] = deque(maxlen=_WARM_STARTS)

    def __call__(self, setting: Hyperparameters) -> MachineTrial:
        problem = self.sample.problem
        nearest = min(self._latest, key=lambda t: _distance(t.setting, setting), default=None)
        bounds = problem.bounds
        if self.criterion == "cv":
            bounds = bounds * (1 - self._shares[:, None])
        dense_type = self.sample.dense_type(setting, _LEAST_RIDGE if len(problem) > FEW_ROWS else 0)
        quick = gram = self.sample.gram(
            setting, np.float64 if self.criterion == "gacv" else dense_type
        )
        if isinstance(gram, DenseGram):
            quick = DenseGram(gram.matrix.astype(dense_type, copy=False), gram.weights)
        elif len(problem) > FEW_ROWS and dense_type == np.float32:
            quick = gram = replace(gram, single=self.sample.single)
        iterate = settle(quick, bounds, problem.rounding, nearest.iterate if nearest else None)

        if callable(self.criterion):
            trial = MachineTrial(setting, self.criterion(setting), None, iterate)
        else:
            if self.criterion == "gacv" and not setting.amplitudes.any():
                # Constants alone cannot overfit, and may have no margin set to perturb.
                losses = criteria.ramp(problem, iterate.scores)
            elif self.criterion == "gacv":
                losses = criteria.ramp(problem, criteria.left_out_scores(problem, gram, iterate))
            elif self.criterion == "cv":
                folds = zip(self._shares, iterate.scores, strict=True)
                losses = np.sum(
                    [s * criteria.ramp(problem, f, s > 0) for s, f in folds if s.any()], axis=0
                )
            else:
                losses = criteria.classic_gacv(problem, gram, iterate)
            value = float(problem.weights @ losses / problem.counts.sum())
            trial = MachineTrial(setting, value, losses, iterate)
        self._latest.append(trial)
        self._record(trial)
        return trial

    def is_better(
        self, trial: MachineTrial, other: MachineTrial, errors: float, rows: float = 0.0
    ) -> bool:
        """Whether `trial` wins by so many paired standard errors, and misclassified rows more."""
        margin = 0.0
        if trial.losses is not None and other.losses is not None:
            problem, n = self.sample.problem, self.sample.problem.counts.sum()
            variance = self._variance(problem.weights * (trial.losses - other.losses))
            margin = (errors * np.sqrt(variance) + rows * problem.weights.sum() / n) / n
        return trial.score < other.score - margin

    def _variance(self, addends: FloatArray) -> float:
        """Of their sum over the rows. Few clusters may agree by chance, so they never lower it."""
        problem, clusters = self.sample.problem, self._clusters
        of_rows = float(np.sum(addends**2 / problem.counts))
        if clusters is None:
            return of_rows
        totals = clusters @ (addends - problem.weights * addends.sum() / problem.weights.sum())
        return max(of_rows, float(totals @ totals) * len(totals) / (len(totals) - 1))


def _distance(a: Hyperparameters, b: Hyperparameters) -> float:
    amplitudes = np.log((a.amplitudes + 1e-300) / (b.amplitudes + 1e-300))
    widths = 3 * np.log(a.sigmas / b.sigmas)  # a fit is more sensitive to σ than to λ
    # Rounded, so that a change of units cannot break a tie between neighbours on a grid.
    return round(float(np.square(amplitudes).sum() + np.square(widths).sum()), 6)
