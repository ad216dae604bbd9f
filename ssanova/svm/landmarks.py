"""Gaussian kernels as features on landmarks, for more rows than the exact kernel has room for."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import FloatArray
from ssanova.kernels.landmarks import choose_landmarks
from ssanova.svm.sample import MEMORY_BUDGET, Sample, Setting, kernel_sums

# More hardly lower the error, and the solver's time goes with the square of their number.
_MOST_LANDMARKS = 2_500
_FEWEST_LANDMARKS = 100
_CANDIDATES = 10_000
_REDUNDANT = 1e-9  # a landmark whose section the others explain to within this is left out


@dataclass(frozen=True)
class Landmarks:
    """features = whitening @ kernel(centres, points)."""

    centres: FloatArray
    whitening: FloatArray


def on_landmarks(sample: Sample, setting: Setting) -> tuple[Sample, list[Landmarks]]:
    """The same components in the same order, every one of them made of features."""
    room = min(_MOST_LANDMARKS, MEMORY_BUDGET // (8 * len(sample)))
    count = max(room // len(sample.points), _FEWEST_LANDMARKS)
    found = []
    for points, kernel, _ in sample.gaussians(setting):
        candidates = points[:: 1 + len(points) // _CANDIDATES]
        centres = candidates[choose_landmarks(candidates, count)]
        factor, pivots, rank, _ = lapack.dpstrf(kernel(centres, centres), _REDUNDANT, lower=True)
        whitening = lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0]
        found.append(Landmarks(centres[pivots[:rank] - 1], whitening))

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
    return Sample(sample.problem, features, eigenvalues, sample.columns + columns, traces), found
