"""Newton-Raphson on all logits together, with step halving."""

from dataclasses import dataclass

import numpy as np

from ssanova.algebra import System
from ssanova.arrays import FloatArray
from ssanova.losses import Expansion, Loss

_MOST_STEPS = 100
_MOST_HALVINGS = 30
# Of the gain foreseen. Any gain at all would let a gamma fit overshoot, and crawl back.
_LEAST_SHARE = 0.1
# The Hessian is most of a pass's cost, so it is kept while each step leaves under this share.
_SLOW = 0.2
# A step is expected to be the last once it gains under this multiple of the tolerance; the
# quadratic model improves with the number of rows.
_LAST_STEP = 30.0
_ROWS_PER_MULTIPLE = 200
_ROUNDING = 1e-13
# A quadratic model's step has no halving, and can overflow where a few rows are badly fitted.
_WILD, _AFTER_WILD_TOLERANCE = 2.0, 0.01


@dataclass(frozen=True)
class Optimum:
    expansion: Expansion  # at the last point evaluated
    system: System
    coefficients: FloatArray  # one step beyond it
    remaining: float  # what that step should gain, in units of log-likelihood
    converged: bool


def newton(
    loss: Loss,
    precision: FloatArray,
    start: FloatArray | Optimum,
    tolerance: float,
    constant: Expansion | None = None,
) -> Optimum:
    """Minimise the summed loss plus ½ Σ precision·β², until a step would gain under `tolerance`.

    From coefficients, the result has the Hessian of its own point. From an `Optimum` at the same
    precision, it only sharpens the coefficients, and keeps the Hessian if it can. A start far worse
    than the `constant` fit is given up for it.
    """

    def penalized(expansion: Expansion) -> float:
        return expansion.loss + float(np.vdot(precision, expansion.coefficients**2)) / 2

    if isinstance(start, Optimum):
        here, system, needs_hessian = start.expansion, start.system, False
    else:
        here, needs_hessian = loss.expand(start), True
        is_wild = constant is not None and not here.loss <= _WILD * constant.loss
        if constant and is_wild and not loss.family.is_quadratic:
            here = loss.expand(loss.constant(constant.coefficients))
            tolerance = min(tolerance, _AFTER_WILD_TOLERANCE)
        system = System(here.hessian, precision)
    last_step = tolerance * max(_LAST_STEP, loss.data.n / _ROWS_PER_MULTIPLE)
    is_fresh, previous, converged = True, np.inf, False
    for _ in range(_MOST_STEPS):
        gradient = here.score - precision * here.coefficients
        step = system.solve(gradient)
        gain = float(np.vdot(step, gradient)) / 2
        remaining = gain / _unit(loss, here)
        is_small = remaining < tolerance or gain <= _ROUNDING * abs(here.loss)
        if loss.family.is_quadratic or (is_small and (is_fresh or not needs_hessian)):
            converged = True
            break
        is_fresh = remaining > _SLOW * previous or (needs_hessian and remaining < last_step)
        is_fresh |= is_small
        previous, ceiling = remaining, penalized(here) + _ROUNDING * abs(here.loss) * 100
        for halvings in range(_MOST_HALVINGS):
            reuse = None if is_fresh and not halvings else here
            trial = loss.expand(here.coefficients + step, reuse)
            if penalized(trial) <= ceiling - _LEAST_SHARE * gain / 2**halvings:
                break
            step /= 2
        else:
            break
        if halvings:
            trial, is_fresh = loss.expand(trial.coefficients), True
        here = trial
        if is_fresh:
            system, previous = System(here.hessian, precision), np.inf
    remaining = 0.0 if loss.family.is_quadratic else remaining
    return Optimum(here, system, here.coefficients + step, remaining, converged)


def _unit(loss: Loss, expansion: Expansion) -> float:
    """The loss that one unit of log-likelihood is worth: roughly the dispersion."""
    if not loss.family.has_dispersion:
        return 1.0
    return max(2 * expansion.loss / loss.data.n, 1e-300)
