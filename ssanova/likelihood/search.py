"""Nelder-Mead over all the λs, on a quadratic model of the criterion inside a trust region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.likelihood.criteria import Criterion, Refit
from ssanova.likelihood.newton import NEWTON_TOLERANCE
from ssanova.likelihood.penalty import OFF, LambdaBlock
from ssanova.likelihood.prior import LambdaPrior
from ssanova.likelihood.surrogate import QuadraticFit, summed
from ssanova.progress import Report
from ssanova.tuning.simplex import Minimum, Point, nelder_mead

# All in log-likelihood. Tighter tolerances changed no measured accuracy.
_SIMPLEX_TOLERANCE = 0.02
_LEAST_GAIN, _LEAST_DEAR_GAIN = 0.1, 0.3  # the second where a refit is dear
_ROUGH_SHARE = 0.02  # of a move's expected gain
_LAST_GAIN = 1.0  # a round that gains this little, as predicted, leaves under _LEAST_GAIN
_DIGITS = 4  # so that rounding error, which depends on row order, cannot break a near tie
# In log λ. Without a trust region, fits with rare classes blow up.
_RADIUS = 6.0
_LEAST_RADIUS = 0.3
_POINT_TOLERANCE = 0.5
_SCAN_STEP = 3.0
MOST_ROUNDS = 40
# From here on a refit costs more than a sweep, so each model is swept until it is exhausted.
_MANY_ROWS = 5000
_MOST_SWEEPS = 4
# RowBlock × coefficients² × blocks: about a second of true refits.
_MOST_FINISHING_WORK = 1e8


@dataclass(frozen=True)
class SearchPoint:
    """Offsets, the true refit there, and the criterion."""

    offsets: FloatArray
    refit: Refit
    score: float  # what the search compares
    value: float  # what is reported
    coefficients: list[FloatArray]

    @property
    def remaining(self) -> float:
        return sum(optimum.remaining for optimum in self.refit.optima)

    @property
    def is_close(self) -> bool:
        return all(optimum.remaining < NEWTON_TOLERANCE for optimum in self.refit.optima)


class LambdaSearch:
    def __init__(self, criterion: Criterion, report: Report) -> None:
        self.criterion, self.penalty, self.report = criterion, criterion.penalty, report
        self.prior = LambdaPrior(self.penalty, criterion.has_prior)
        self.path: list[tuple[FloatArray, float]] = []
        self.evaluations = 0
        self.converged = True

    def visit(
        self, offsets: FloatArray, starts: Sequence[FloatArray], tolerance: float
    ) -> SearchPoint:
        tolerance = min(tolerance, self.criterion.loosest_tolerance)
        refit = self.criterion.refit(self.penalty.precision(offsets), starts, tolerance)
        position = self.predict(refit, offsets, is_own=True)
        self.report(f"{self.criterion.name} {position.value:.6g}")
        return position

    def predict(self, refit: Refit, offsets: FloatArray, is_own: bool = False) -> SearchPoint:
        """The criterion at `offsets`, by the quadratic model of `refit`."""
        return self._position(refit, offsets, self._trackers(refit, offsets, is_own))

    def run(self, here: SearchPoint, to_beat: float = np.inf) -> SearchPoint:
        """Descend from `here`, which may be fitted only roughly. Infinite offsets stay so.

        Gives up at once if the model foresees no score under `to_beat`.
        """
        radius = max(_RADIUS, np.log(self.criterion.n))  # the model's reach grows with n
        radius = np.inf if self.criterion.family.is_quadratic else radius
        least_gain = _LEAST_GAIN if self.criterion.n <= _MANY_ROWS else _LEAST_DEAR_GAIN
        blocks = self.free_blocks(here)
        self.path.append((here.offsets, here.value))
        for round_number in range(MOST_ROUNDS):
            proposal = self._propose(here, blocks, radius, scans=round_number == 0)
            expected = here.score - proposal.score
            if proposal.score > to_beat or (expected < least_gain and here.is_close):
                return here
            # After a long move another round is certain, so a rough refit will do.
            tolerance = max(NEWTON_TOLERANCE, _ROUGH_SHARE * expected)
            trial = self.visit(proposal.offsets, proposal.coefficients, tolerance)
            # A rough fit's score is uncertain by about what its next Newton step would gain.
            if trial.score < here.score + here.remaining or expected < least_gain:
                surprise = abs(trial.score - proposal.score)
                is_last = round_number > 0 and max(expected, surprise, here.remaining) < _LAST_GAIN
                here = trial
                self.path.append((here.offsets, here.value))
                if is_last:
                    return here
            else:
                moves = proposal.offsets.clip(max=OFF) - here.offsets.clip(max=OFF)
                radius = float(np.abs(moves).max()) / 3
                if not here.is_close:
                    here = self.visit(here.offsets, here.coefficients, NEWTON_TOLERANCE)
                    self.path[-1] = here.offsets, here.value
                if radius < _LEAST_RADIUS:
                    return here
        self.converged = False
        return here

    def finish(self, here: SearchPoint) -> SearchPoint:
        """Sweep on true refits, where they are cheap: the model holds the rows' weights fixed."""
        blocks = self.free_blocks(here)
        if self.criterion.n * here.coefficients[0].size ** 2 * len(blocks) > _MOST_FINISHING_WORK:
            return here

        def score(block: LambdaBlock, point: Point) -> float:
            return self.moved(here, block, point).score

        for _ in range(_MOST_SWEEPS):
            before = here
            for block in blocks:
                start = here.offsets[block.logit, block.members]
                lowest = self.penalty.lowest[block.logit, block.members]
                bounds = np.maximum(start - _SCAN_STEP, lowest), np.minimum(start + _SCAN_STEP, OFF)
                found = _minimise(start, *bounds, False, partial(score, block))
                self.evaluations += found.evaluations
                if found.value < here.score - _SIMPLEX_TOLERANCE:
                    here = self.moved(here, block, found.point)
                    self.path.append((here.offsets, here.value))
            if before.score - here.score < _LEAST_GAIN:
                break
        return here

    def moved(self, here: SearchPoint, block: LambdaBlock, point: Point) -> SearchPoint:
        """The true refit with one block's offsets at `point`."""
        offsets = here.offsets.copy()
        offsets[block.logit, block.members] = point
        return self.visit(offsets, self.predict(here.refit, offsets).coefficients, NEWTON_TOLERANCE)

    def free_blocks(self, here: SearchPoint) -> list[LambdaBlock]:
        """All but those of dropped terms."""
        return [b for b in self.penalty.blocks() if here.offsets[b.logit, b.members][0] < np.inf]

    def _propose(
        self, here: SearchPoint, blocks: list[LambdaBlock], radius: float, scans: bool
    ) -> SearchPoint:
        lower = np.maximum(here.offsets.clip(max=OFF) - radius, self.penalty.lowest)
        upper = np.minimum(here.offsets + radius, OFF)
        position = here
        for sweep in range(_MOST_SWEEPS if self.criterion.n > _MANY_ROWS else 1):
            offsets = position.offsets.copy()
            trackers = self._trackers(here.refit, offsets, is_own=sweep == 0)
            for block in blocks:
                own = block.logit, block.members
                minimise = partial(
                    _minimise, offsets[own], lower[own], upper[own], scans and sweep == 0
                )
                if not self.penalty.layout.is_dense(block.places):
                    found = minimise(partial(self._afresh, here.refit, offsets, block))
                    offsets[own] = found.point
                    trackers = self._trackers(here.refit, offsets)
                else:
                    found = self._move(block, offsets, trackers, minimise)
                self.evaluations += found.evaluations
            previous, position = position, self._position(here.refit, offsets, trackers)
            if previous.score - position.score < _LAST_GAIN:
                break
        return position

    def _move(
        self,
        block: LambdaBlock,
        offsets: FloatArray,
        trackers: list[QuadraticFit],
        minimise: Callable[[Callable[[Point], float]], Minimum],
    ) -> Minimum:
        """Minimise over one block, and update `offsets` and `trackers` in place."""
        restricted, adopters = zip(
            *(tracker.restrict(block.places) for tracker in trackers), strict=True
        )
        parts, prior, score = (
            summed(restricted),
            self.prior.restrict(offsets, block),
            self.criterion.score,
        )

        def criterion(point: Point) -> float:
            own = np.array(point)
            return score(*parts(np.exp(own).dot(block.precisions))) + prior(own)

        found = minimise(criterion)
        if found.point != offsets[block.logit, block.members].tolist():
            offsets[block.logit, block.members] = found.point
            for adopt in adopters:
                adopt(np.exp(found.point).dot(block.precisions))
        return found

    def _afresh(self, refit: Refit, offsets: FloatArray, block: LambdaBlock, point: Point) -> float:
        moved = offsets.copy()
        moved[block.logit, block.members] = point
        return self.predict(refit, moved).score

    def _trackers(
        self, refit: Refit, offsets: FloatArray, is_own: bool = False
    ) -> list[QuadraticFit]:
        """`is_own` says that these are the refit's own offsets, so its factorisations hold."""
        precision = self.penalty.precision(offsets)
        return [
            QuadraticFit(model, precision, optimum.system if is_own else None)
            for model, optimum in zip(refit.models, refit.optima, strict=True)
        ]

    def _position(
        self, refit: Refit, offsets: FloatArray, trackers: list[QuadraticFit]
    ) -> SearchPoint:
        parts = sum(t.loss for t in trackers), sum(t.complexity for t in trackers)
        score = self.criterion.score(*parts) + self.prior(offsets)
        coefficients = [tracker.coefficients for tracker in trackers]
        return SearchPoint(offsets, refit, score, self.criterion.stated(*parts), coefficients)


def _minimise(
    start: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    scans: bool,
    criterion: Callable[[Point], float],
) -> Minimum:
    def rounded(point: Point) -> float:
        return round(criterion(point), _DIGITS)

    starts = [start.tolist()]
    if scans:
        # A signal in the higher features alone leaves a local minimum at "no effect".
        shifts = np.arange(_SCAN_STEP, (lower - start).min() - _SCAN_STEP / 2, -_SCAN_STEP)
        starts += np.clip(start + shifts[shifts != 0, None], lower, upper).tolist()
    return nelder_mead(
        rounded,
        min(starts, key=rounded) if scans else starts[0],
        lower.tolist(),
        upper.tolist(),
        point_tolerance=_POINT_TOLERANCE,
        value_tolerance=_SIMPLEX_TOLERANCE,
    )
