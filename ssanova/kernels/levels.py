"""Kernels on the levels of a categorical variable, given by their codes."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.kernels.mercer import Subspace, diagonalise


@dataclass(frozen=True)
class LevelBasis:
    table: FloatArray  # (features, levels)
    eigenvalues: FloatArray

    def features(self, points: FloatArray) -> FloatArray:
        return self.table[:, points[0].astype(np.intp)]


@dataclass(frozen=True)
class IndicatorBasis:
    """δ(s, t). An unseen level, coded −1, has no feature and so gets no effect."""

    eigenvalues: FloatArray

    def features(self, points: FloatArray) -> FloatArray:
        return np.asarray(np.arange(len(self.eigenvalues))[:, None] == points[0], dtype=np.float64)


def nominal(shares: FloatArray) -> Subspace:
    """δ(s, t), centred. Two levels get the linear kernel, to fit as a 0/1 column does."""
    raw = np.eye(len(shares))
    if len(shares) == 2:
        raw = raw[1:] / np.sqrt(shares.prod())
    return Subspace("nominal", _centred(raw, shares, len(shares))[0], ridge_variance=1.0)


def ordinal(shares: FloatArray, rank: int) -> Subspace:
    """The norm is the sum of squared steps between neighbouring levels."""
    if len(shares) == 2:
        return nominal(shares)
    steps = np.triu(np.ones((len(shares) - 1, len(shares))), 1)
    basis, is_whole = _centred(steps, shares, rank)
    return Subspace("ordinal", basis, is_smooth=True, is_whole=is_whole)


def random_intercepts(n_groups: int) -> Subspace:
    """Left uncentred: beside a free constant, the fitted intercepts sum to zero by themselves."""
    return Subspace("random", IndicatorBasis(np.ones(n_groups)))


def _centred(raw: FloatArray, shares: FloatArray, rank: int) -> tuple[LevelBasis, bool]:
    rotation = diagonalise(raw, np.ones((1, len(shares))), shares, rank)
    table = rotation.of_raw @ raw + rotation.of_null
    return LevelBasis(table, rotation.eigenvalues), rotation.is_whole
