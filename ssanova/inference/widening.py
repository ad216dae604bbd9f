"""The prior that intervals use: the fit's own, but never too narrow for the data to rule out."""

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.likelihood.estimate import Estimate

FLOOR = 1.0


def information(estimate: Estimate) -> FloatArray:
    """The Hessian's diagonal, as (logits, columns)."""
    hessian = estimate.hessian
    groups = np.einsum("gaa->ag", hessian.groups)
    return np.hstack([hessian.dense.diagonal().reshape(hessian.n_logits, -1), groups])


def widened_precision(estimate: Estimate) -> FloatArray:
    precision, diagonal = estimate.precision.copy(), information(estimate)
    for component in estimate.design.penalized:
        own = precision[:, component.columns]
        signal = np.linalg.norm(diagonal[:, component.columns] / own, axis=1, keepdims=True)
        own *= np.where(signal > 0, np.minimum(1, signal / FLOOR), 1)
    return precision
