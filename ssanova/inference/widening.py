"""The prior that intervals use: the fit's own, widened for the uncertainty of λ.

Under the tuned prior alone, a component that was smoothed away has an interval of no width, and
95% intervals covered simulated curves only 80–88% of the time. So each component is allowed a
little more freedom than it was given. That matters where λ is ill determined, and fades where the
component has many degrees of freedom.
"""

import numpy as np
from scipy.special import expit

from ssanova.arrays import FloatArray
from ssanova.design import Component
from ssanova.inference.groups import fixed_part
from ssanova.likelihood.estimate import Estimate, Widening

# Degrees of freedom added. With fewer, simulated gentle curves and interactions were covered under
# 93% of the time; with more, straight lines were covered over 99%.
_MAIN_EFFECT = 0.75
_ONCE_CURVED = 0.45  # more, by the time that a main effect has one degree of freedom
_INTERACTION = 0.5
# Smoothing bias averages out along a curve, but a band must hold at its worst point too. Without
# this wider prior, bands held simulated curves of small samples only 90% of the time.
_BAND_CAUTION = 1.5
_MOST_OF_ROOM = 0.9  # of what the component's rank leaves
_WIDEST = 200.0  # in log λ: enough to bring back a dropped term
_HALVINGS = 30


def interval_precision(estimate: Estimate) -> FloatArray:
    return estimate.widening.of_intervals if estimate.widening else _widened(estimate, 1.0)


def band_precision(estimate: Estimate) -> FloatArray:
    return estimate.widening.of_bands if estimate.widening else _widened(estimate, _BAND_CAUTION)


def widening_of(estimate: Estimate) -> Widening:
    return Widening(interval_precision(estimate), band_precision(estimate))


def _widened(estimate: Estimate, caution: float) -> FloatArray:
    """`caution` multiplies the freedom added. Features are taken as orthogonal to measure it."""
    layout = estimate.layout
    precision = layout.by_function(estimate.precision)
    fixed = fixed_part(estimate)
    information = fixed.layout.by_function(fixed.hessian.diagonal())
    log_signal = np.log(information.clip(1e-100) / precision[:, : information.shape[1]])
    for component in fixed.design.penalized:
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
    return layout.flat(precision)


def _added(component: Component, edf: FloatArray) -> FloatArray | float:
    if len(component.marginals) > 1:
        return _INTERACTION
    return np.asarray(_MAIN_EFFECT + _ONCE_CURVED * edf.clip(max=1))
