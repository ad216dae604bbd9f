"""`linear(x)`: the kernel z(s)z(t), z being the standardised variable."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.kernels.kernel import FactorData, Kernel
from ssanova.kernels.measure import Measure
from ssanova.kernels.mercer import Subspace


@dataclass(frozen=True)
class LinearBasis:
    centre: FloatArray
    slopes: FloatArray  # (features, coordinates)
    eigenvalues: FloatArray

    def features(self, points: FloatArray) -> FloatArray:
        return np.dot(self.slopes, points - self.centre[:, None])  # type: ignore[no-any-return]


def linear(measure: Measure) -> Subspace:
    basis = LinearBasis(np.array([measure.mean]), np.array([[1 / measure.deviation]]), np.ones(1))
    # An outlier inflates the deviation; the ridge must stay faint on the scale of the other rows.
    inflation = max(1.0, measure.deviation / (2 * measure.bulk_width))
    return Subspace("linear", basis, ridge_variance=inflation**2)


def plane(centre: FloatArray, covariance: FloatArray) -> Subspace:
    """The linear functions of several coordinates, whitened so that no direction is special."""
    variances, axes = np.linalg.eigh(covariance)
    spanned = variances > 1e-12 * variances[-1]
    slopes = (axes[:, spanned] / np.sqrt(variances[spanned])).T
    return Subspace("linear", LinearBasis(centre, slopes, np.ones(len(slopes))), ridge_variance=1.0)


def _subspaces(data: FactorData, rank: int) -> list[Subspace]:
    return [linear(data.measure)]


LINEAR = Kernel(_subspaces, name="linear")
