"""The final solve: accelerated ADMM on the unrounded hinge, stopped by a duality gap."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import BoolArray, FloatArray
from ssanova.progress import Report, silent
from ssanova.svm.admm import RELAXATION, Iterate, cold_start, first_ridge, step
from ssanova.svm.grams import DenseGram, Gram
from ssanova.svm.problem import Problem, centre

ACCEPTED_GAP = 1e-4
# Scores are only as accurate as the square root of the gap, so go on to this while that is cheap.
_IDEAL_GAP = 1e-8
_CHEAP_ITERATIONS = 500
_CHEAP_ENTRIES = 2e8  # of the kernel or the features, read over all those iterations
_MOST_ITERATIONS = 6400
_CHECK_EVERY = 10
_FIRST_REBALANCE = 100
_MEMORY = 10
# Single precision is twice as quick, and usually reaches the accepted gap within this many steps.
_SINGLE_PRECISION_ITERATIONS = 400


@dataclass(frozen=True)
class Solution:
    """scores = intercepts + coefficients @ Q. The objective is on the scale of the summed loss."""

    coefficients: FloatArray
    intercepts: FloatArray
    scores: FloatArray
    duals: FloatArray
    on_margin: BoolArray
    objective: float
    gap: float  # relative; the true minimum is at least objective × (1 − gap)
    iterations: int


def solve(problem: Problem, gram: Gram, report: Report = silent) -> Solution:
    entries = gram.matrix.size if isinstance(gram, DenseGram) else gram.features.size
    patience = min(_CHEAP_ITERATIONS, _CHEAP_ENTRIES / entries)
    ridge, rebalance_at = first_ridge(gram), _FIRST_REBALANCE
    iterate = anchor = cold_start(problem.bounds)
    best, iteration = None, 0
    while True:
        if isinstance(gram, DenseGram) and iteration >= _SINGLE_PRECISION_ITERATIONS:
            gram = DenseGram(gram.matrix.astype(np.float64, copy=False), gram.weights)
        smoother, bounds = gram.smoother(ridge), problem.bounds.astype(gram.dtype)
        state = iterate.state(ridge).astype(gram.dtype)
        accelerator = _Anderson(state)
        while iteration < rebalance_at:
            iteration += 1
            iterate = step(state, bounds, smoother, ridge, rounding=0.0)
            state = accelerator.advance(state, RELAXATION * iterate.residual)
            if iteration == _FIRST_REBALANCE // 2:
                anchor = iterate
            if iteration % _CHECK_EVERY == 0:
                solution = _certify(problem, gram, iterate, iteration)
                best = solution if best is None or solution.gap < best.gap else best
                report(f"solving, duality gap {best.gap:.0e}")
                wanted = _IDEAL_GAP if iteration < patience else ACCEPTED_GAP
                if best.gap <= wanted or iteration >= _MOST_ITERATIONS:
                    return best
        del smoother  # frees its factor before the next is made
        ridge, anchor = _rebalanced(ridge, anchor, iterate), iterate
        rebalance_at *= 2


def _rebalanced(ridge: float, before: Iterate, after: Iterate) -> float:
    """Move halfway to the ridge at which scores and duals would have travelled equally far."""
    scores = float(np.linalg.norm(after.scores - before.scores))
    duals = float(np.linalg.norm(after.duals - before.duals))
    if scores == 0 and duals == 0:
        return ridge
    return ridge * float(np.clip(np.sqrt(scores / max(ridge * duals, 1e-300)), 0.1, 10))


def _certify(problem: Problem, gram: Gram, iterate: Iterate, iteration: int) -> Solution:
    """The machine at `iterate`, with a lower bound from duals that meet every constraint."""
    duals = iterate.duals * problem.weights
    totals = duals.sum(axis=1, keepdims=True)
    feasible = duals * (totals.min() / np.where(totals > 0, totals, 1))
    # The clipped duals vanish off the support vectors, which only a dense kernel needs.
    chosen = iterate.duals if isinstance(gram, DenseGram) else iterate.smoothed_duals
    coefficients = -centre(chosen * problem.weights)
    balanced = centre(feasible)
    functions, pulled = np.split(gram.multiply(np.vstack([coefficients, balanced])), 2)
    intercepts = centre((iterate.scores - functions).mean(axis=1, keepdims=True, dtype=np.float64))
    scores = functions + intercepts
    objective = problem.weights @ problem.hinge(scores) + np.vdot(coefficients, functions) / 2
    bound = problem.margin * feasible.sum() - np.vdot(balanced, pulled) / 2
    # The objective is zero where some class can always be predicted at no cost.
    gap = max(objective - bound, 0) / max(objective, 1e-9 * problem.weights.sum())
    return Solution(
        coefficients,
        intercepts[:, 0],
        scores,
        iterate.duals,
        iterate.on_margin(problem.bounds),
        float(objective),
        float(gap),
        iteration,
    )


class _Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, state: FloatArray) -> None:
        self._move_changes = np.zeros((_MEMORY, state.size), dtype=state.dtype)
        self._image_changes = np.zeros_like(self._move_changes)
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._last: tuple[FloatArray, FloatArray, float] | None = None
        self._count = 0

    def advance(self, state: FloatArray, move: FloatArray) -> FloatArray:
        shape, image, move = state.shape, (state + move).ravel(), move.ravel()
        size = float(move @ move)
        last, self._last = self._last, (move, image, size)
        if last is None or size == 0:
            return image.reshape(shape)
        last_move, last_image, last_size = last
        if size > 4 * last_size:  # plain steps never grow, so the extrapolation overshot
            self._last, self._count = None, 0
            return last_image.reshape(shape)
        slot, used = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1
        np.subtract(move, last_move, out=self._move_changes[slot])
        np.subtract(image, last_image, out=self._image_changes[slot])
        changes = self._move_changes[:used]
        self._products[slot, :used] = self._products[:used, slot] = changes @ changes[slot]
        system = self._products[:used, :used]
        system = system + (1e-8 * system.trace() + 1e-6 * size) * np.eye(used)
        mixture = np.linalg.solve(system, changes @ move).astype(state.dtype)
        mixed: FloatArray = image - mixture @ self._image_changes[:used]
        return mixed.reshape(shape)
