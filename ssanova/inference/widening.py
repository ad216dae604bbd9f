"""The prior that intervals use: the fit's own, widened for the uncertainty of λ.

Under the tuned prior alone, a component that was smoothed away has an interval of no width, and
95% intervals covered simulated curves only 80–88% of the time. So each component is allowed a
little more freedom than it was given. That matters where λ is ill determined, and fades where the
component has many degrees of freedom.
"""

import math

import numpy as np
from scipy.special import expit

from ssanova.arrays import FloatArray
from ssanova.design import Component
from ssanova.likelihood.estimate import Estimate

# Degrees of freedom added. With fewer, simulated gentle curves and interactions were covered under
# 93% of the time; with more, straight lines were covered over 99%.
_MAIN_EFFECT = 0.75
_ONCE_CURVED = 0.45  # more, by the time that a main effect has one degree of freedom
_INTERACTION = 0.5
_MOST_OF_ROOM = 0.9  # of what the component's rank leaves
_WIDEST = 200.0  # in log λ: enough to bring back a dropped term
_HALVINGS = 30


def information(estimate: Estimate) -> FloatArray:
    """The Hessian's diagonal, as (logits, columns)."""
    hessian = estimate.hessian
    groups = np.einsum("gaa->ag", hessian.groups)
    return np.hstack([hessian.dense.diagonal().reshape(hessian.n_logits, -1), groups])


def widened_precision(estimate: Estimate, caution: float = 1.0) -> FloatArray:
    """`caution` multiplies the freedom added. Features are taken as orthogonal to measure it."""
    precision = estimate.precision.copy()
    log_signal = np.log(information(estimate).clip(1e-100) / precision)
    for component in estimate.design.penalized:
        own = log_signal[:, component.columns]
        edf = expit(own).sum(axis=1, keepdims=True)
        room = own.shape[1] - edf
        target = edf + np.minimum(caution * _added(component, edf), _MOST_OF_ROOM * room)
        log_factor, step = np.zeros_like(edf), _WIDEST
        for _ in range(_HALVINGS):
            step /= 2
            log_factor += step * (
                expit(own + log_factor + step).sum(axis=1, keepdims=True) < target
            )
        precision[:, component.columns] *= np.exp(-log_factor)
    return precision


def _added(component: Component, edf: FloatArray) -> FloatArray | float:
    if component.name == "random":
        # Up to a variance between groups that is about half a standard error from zero.
        return (math.sqrt(len(component.eigenvalues) / 2) - edf).clip(0)
    if len(component.marginals) > 1:
        return _INTERACTION
    return np.asarray(_MAIN_EFFECT + _ONCE_CURVED * edf.clip(max=1))
