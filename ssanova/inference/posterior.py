"""The covariance of a likelihood fit's coefficients."""

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.likelihood.curvature import System
from ssanova.likelihood.estimate import Estimate


class Posterior:
    def __init__(self, estimate: Estimate) -> None:
        k, n_columns = estimate.coefficients.shape
        inverse = System(estimate.hessian, estimate.precision).solve(np.eye(k * n_columns))
        self.covariance = estimate.dispersion * inverse.reshape(k, n_columns, k, n_columns)

    def standard_errors(
        self, mixing: FloatArray, columns: slice, features: FloatArray
    ) -> FloatArray:
        """Of `mixing @ coefficients[:, columns] @ features`."""
        own = np.einsum("fa,aibj,fb->fij", mixing, self.covariance[:, columns, :, columns], mixing)
        return np.sqrt(np.einsum("fir,ir->fr", own @ features, features).clip(0))  # type: ignore[no-any-return]
