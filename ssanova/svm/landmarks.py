"""Gaussian kernels as features on landmarks: where few suffice, or the kernel has no room."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import FloatArray
from ssanova.kernels.gaussian import GaussianKernel
from ssanova.kernels.landmarks import off_rows
from ssanova.svm.sample import (
    MEMORY_BUDGET,
    MOST_EXACT_ROWS,
    Hyperparameters,
    KernelSample,
    kernel_sums,
)

# More hardly lower the error, and the solver's time goes with the square of their number.
_MOST_LANDMARKS = 2_500
_FEWEST_LANDMARKS = 100
_CANDIDATES = 15_000
# In few dimensions a kernel's rank is often so low that the interior-point method is the quicker.
_MOST_SPANNED_DIMENSIONS = 4
_MOST_SPANNING = 1_200  # coefficients
_REDUNDANT = 1e-10  # a landmark whose section the others explain to within this is left out


@dataclass(frozen=True)
class LandmarkFeatures:
    """features = whitening @ kernel(centres, points)."""

    centres: FloatArray
    whitening: FloatArray
    are_rows: bool

    @staticmethod
    def of(centres: FloatArray, factor: FloatArray, are_rows: bool) -> "LandmarkFeatures":
        """From the lower Cholesky factor of the kernel among the centres."""
        return LandmarkFeatures(centres, lapack.dtrtri(np.tril(factor), lower=True)[0], are_rows)


def find_landmarks(sample: KernelSample, setting: Hyperparameters) -> list[LandmarkFeatures]:
    """One set for each Gaussian component, or none if the whole kernel is to be used."""
    gaussians = [(points, kernel) for points, kernel, _ in sample.gaussians(setting)]
    if not gaussians:
        return []
    if len(sample) > MOST_EXACT_ROWS:
        room = min(_MOST_LANDMARKS, MEMORY_BUDGET // (8 * len(sample)))
        count = max(room // len(gaussians), _FEWEST_LANDMARKS)
        return [
            _placed(points, sample.problem.counts, kernel, count) for points, kernel in gaussians
        ]
    room = min(len(sample) // 4, _MOST_SPANNING // (sample.problem.n_classes - 1))
    count = (room - len(sample.features)) // len(gaussians)
    if count <= 0 or any(points.shape[1] > _MOST_SPANNED_DIMENSIONS for points, _ in gaussians):
        return []
    found = [_spanning(points, kernel, count) for points, kernel in gaussians]
    complete = [each for each in found if each is not None]
    return complete if len(complete) == len(found) else []


def _placed(
    points: FloatArray, counts: FloatArray, kernel: GaussianKernel, count: int
) -> LandmarkFeatures:
    points, places = np.unique(points, axis=0, return_inverse=True)
    people = np.bincount(places.ravel(), counts).astype(np.float64)
    step = 1 + len(points) // _CANDIDATES
    placed = off_rows(points[::step], people[::step], count // 2, count)
    centres = placed.points
    factor, pivots, rank, _ = lapack.dpstrf(kernel(centres, centres), _REDUNDANT, lower=True)
    return LandmarkFeatures.of(centres[pivots[:rank] - 1], factor[:rank, :rank], placed.shows_rows)


def _spanning(points: FloatArray, kernel: GaussianKernel, most: int) -> LandmarkFeatures | None:
    """Rows whose sections span all the others', by pivoted Cholesky; None if `most` do not."""
    factor, unexplained = np.empty((most, len(points))), np.ones(len(points))
    chosen: list[int] = []
    for rank in range(most):
        row = int(unexplained.argmax())
        if unexplained[row] <= _REDUNDANT:
            return LandmarkFeatures.of(points[chosen], factor[:rank, chosen].T, are_rows=True)
        section = kernel(points[row : row + 1], points)[0] - factor[:rank, row] @ factor[:rank]
        factor[rank] = section / np.sqrt(unexplained[row])
        unexplained -= factor[rank] ** 2
        chosen.append(row)
    return None


def on_landmarks(
    sample: KernelSample, setting: Hyperparameters, found: list[LandmarkFeatures]
) -> KernelSample:
    """The same components in the same order, every one of them made of features."""
    ends = np.cumsum([len(sample.features), *(len(each.centres) for each in found)]).tolist()
    columns = tuple(map(slice, ends, ends[1:]))
    features = np.empty((ends[-1], len(sample)))
    features[: ends[0]] = sample.features
    for rows, each, (points, kernel, _) in zip(
        columns, found, sample.gaussians(setting), strict=True
    ):
        kernel_sums(kernel, each.centres, each.whitening, points, out=features[rows])
    eigenvalues = np.r_[sample.eigenvalues, np.ones(ends[-1] - ends[0])]
    traces = sample.traces(setting.sigmas)
    return KernelSample(sample.problem, features, eigenvalues, sample.columns + columns, traces)
