"""Tests of terms by true refits, for where numbers separate the classes.

The fit without a term is then far from the fit with it, along no axis that a table could hold. The
statistic is the penalized likelihood ratio, which `significance` has to second order.
"""

from functools import partial

import numpy as np

from ssanova.algebra import System
from ssanova.arrays import FloatArray
from ssanova.inference.aliasing import free_columns, without_ridge
from ssanova.inference.profiled import adjusted
from ssanova.inference.profiles import as_mid_p
from ssanova.inference.significance import p_value_of_ratios
from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.newton import newton
from ssanova.likelihood.nuisance import constant_fit
from ssanova.losses import Loss

_TOLERANCE = 1e-3  # in log-likelihood
_FIXED = 1e12  # times the information: a precision that holds a coefficient at zero
_STEEP = 1e4  # times the coefficients: a row that is on its right side then has no loss
_MOST_WORK = 1e9  # terms × coefficients² × (rows + coefficients): a few seconds


def ratio_tests(loss: Loss, estimate: Estimate) -> dict[str, float]:
    """Each term's p-value, the others keeping their λs; none, if that would take too long."""
    layout, precision = estimate.layout, without_ridge(estimate)
    terms = dict.fromkeys(component.term for component in estimate.design.components)
    if len(terms) * layout.size**2 * (loss.data.n_rows + layout.size) > _MOST_WORK:
        return {}
    # Separated rows weigh nothing at the fit, so the reference priors are set at the constant.
    bare = constant_fit(loss)
    constant = loss.expand(loss.constant(bare.coefficients))
    information, system = constant.hessian.diagonal(), System(constant.hessian, estimate.precision)
    is_penalized = np.ones(layout.size)
    is_penalized[layout.places[:, free_columns(estimate.design)]] = 0
    # Where the separation is complete, χ² itself would reject noise two to three times too often.
    freed = newton(loss, precision, estimate.coefficients, _TOLERANCE).expansion
    is_complete = loss.expand(_STEEP * freed.coefficients, freed).loss < np.log(2)

    def refit(term: str, own: FloatArray, start: FloatArray) -> tuple[FloatArray, float]:
        """With this precision on the term: the coefficients, and the penalized deviance."""
        whole = precision.copy()
        places = layout.of_term(term).ravel()
        whole[places] = np.maximum(own, (precision * (1 - is_penalized))[places])
        at = newton(loss, whole, start, _TOLERANCE, bare).expansion
        deviance = 2 * at.loss + (whole * is_penalized) @ at.coefficients**2
        return at.coefficients, float(deviance) / estimate.dispersion

    def ratio(term: str, without: tuple[FloatArray, float], reference: FloatArray) -> float:
        gain = without[1] - refit(term, reference, without[0])[1]
        # The exact two-sided p-value is twice the mid-p one.
        return float(as_mid_p(max(gain - np.log(4), 0.0))) if is_complete else max(gain, 0.0)

    found = {}
    for term in terms:
        places, start = layout.of_term(term).ravel(), estimate.coefficients.copy()
        start[places] = 0
        without = refit(term, _FIXED * information[places].max() + 0 * places, start)
        own = adjusted(system, places)[1]
        found[term] = p_value_of_ratios(estimate, term, own, partial(ratio, term, without))
    return found
