"""The expansion of a closed-form kernel, from its sections at landmark points."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.closed_forms import GaussianKernel, ThinPlate, UserKernel
from ssanova.kernels.measure import JointSample
from ssanova.kernels.mercer import Subspace, diagonalise

# With this many landmarks, the leading eigenfunctions hardly depend on which were chosen.
_LANDMARKS_PER_FEATURE, _SPARE_LANDMARKS = 1.5, 60


@dataclass(frozen=True)
class LandmarkBasis:
    kernel: GaussianKernel | ThinPlate | UserKernel
    centre: FloatArray
    scale: FloatArray
    landmarks: FloatArray  # (landmarks, coordinates), centred and scaled
    of_sections: FloatArray  # (features, landmarks)
    of_null: FloatArray  # (features, null functions)
    eigenvalues: FloatArray

    def null(self, points: FloatArray) -> FloatArray:
        """The functions that the features are orthogonal to."""
        return _null(self.kernel, (points.T - self.centre) / self.scale)

    def features(self, points: FloatArray) -> FloatArray:
        scaled = (points.T - self.centre) / self.scale
        sections = self.kernel(self.landmarks, scaled)
        return self.of_sections @ sections + self.of_null @ _null(self.kernel, scaled)


def choose_landmarks(points: FloatArray, count: int) -> IntArray:
    """Up to `count` distinct rows of `points`, spread out as the k-means++ seeding spreads them."""
    if count >= len(points):
        return np.arange(len(points))
    centred = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    nearest = np.full(len(points), 4 * norms.max())
    chosen: list[int] = []
    for draw in np.random.default_rng(0).random(count):
        cumulative = np.cumsum(nearest)
        if chosen and cumulative[-1] <= 1e-12 * norms.sum():
            break
        chosen.append(int(cumulative.searchsorted(draw * cumulative[-1])))
        distances = norms + norms[chosen[-1]] - 2 * (centred @ centred[chosen[-1]])
        np.minimum(nearest, np.maximum(distances, 0), out=nearest)
    return np.array(chosen)


def on_landmarks(
    kernel: GaussianKernel | ThinPlate | UserKernel,
    sample: JointSample,
    centre: FloatArray,
    scale: FloatArray,
    rank: int,
) -> Subspace:
    """`kernel`, applied to (x − centre)/scale and centred jointly under the sample."""
    points = (sample.points.T - centre) / scale
    count = int(_LANDMARKS_PER_FEATURE * rank) + _SPARE_LANDMARKS
    landmarks = points[choose_landmarks(points, count)]
    if isinstance(kernel, UserKernel):
        kernel.check(landmarks)
    allowed = np.eye(len(landmarks))
    if isinstance(kernel, ThinPlate):
        allowed = null_space(_null(kernel, landmarks))
    norms, directions = np.linalg.eigh(allowed.T @ kernel(landmarks, landmarks) @ allowed)
    is_sound = norms > 1e-11 * norms.max(initial=0)
    orthonormal = (allowed @ (directions[:, is_sound] / np.sqrt(norms[is_sound]))).T
    raw = orthonormal @ kernel(landmarks, points)
    rotation = diagonalise(raw, _null(kernel, points), sample.weights, rank)
    basis = LandmarkBasis(
        kernel,
        centre,
        scale,
        landmarks,
        rotation.of_raw @ orthonormal,
        rotation.of_null,
        rotation.eigenvalues,
    )
    return Subspace("smooth", basis, is_smooth=True, is_whole=rotation.is_whole)


def _null(kernel: GaussianKernel | ThinPlate | UserKernel, points: FloatArray) -> FloatArray:
    ones = np.ones((1, len(points)))
    return np.vstack([ones, points.T]) if isinstance(kernel, ThinPlate) else ones
