"""`thinplate(x, y)`: a plane, and an isotropic surface whose bending is penalized."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from ssanova.arrays import FloatArray
from ssanova.kernels.kernel import FactorData, Kernel
from ssanova.kernels.landmarks import on_landmarks
from ssanova.kernels.linear import plane
from ssanova.kernels.measure import standardisation
from ssanova.kernels.mercer import Subspace


@dataclass(frozen=True)
class ThinPlate:
    """Norm ∫‖∇²f‖², in two or three coordinates; positive definite once planes are removed."""

    null_degree = 1

    def __call__(self, s: FloatArray, t: FloatArray) -> FloatArray:
        # Direct differences, since the square root would magnify rounding error near zero.
        squared = sum(np.subtract.outer(a, b) ** 2 for a, b in zip(s.T, t.T, strict=True))
        radial = xlogy(squared, squared) / 2 if s.shape[1] == 2 else -np.sqrt(squared)
        return np.asarray(radial / (8 * np.pi))


def _subspaces(data: FactorData, rank: int) -> list[Subspace]:
    sample, centre = data.sample(), standardisation(data.measures)[0]
    scale = np.full(len(centre), max(measure.width for measure in data.measures))
    deviations = sample.points - centre[:, None]
    return [
        plane(centre, deviations * sample.weights @ deviations.T),
        on_landmarks(ThinPlate(), data, centre, scale, rank),
    ]


THINPLATE = Kernel(_subspaces, name="thinplate", fewest=2, most=3, is_map=True)
