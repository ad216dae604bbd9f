"""Kernels given by a formula. Each maps two arrays of (rows, coordinates) to their matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import xlogy

from ssanova.arrays import FloatArray
from ssanova.errors import DataError

KernelFunction: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]


def squared_distances(s: FloatArray, t: FloatArray) -> FloatArray:
    """By one matrix product, so the points should be centred."""
    distances = s @ (-2 * t.T)
    distances += np.einsum("ij,ij->i", s, s)[:, None]
    distances += np.einsum("ij,ij->i", t, t)
    return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True)
class GaussianKernel:
    sigma: float

    def __call__(self, s: FloatArray, t: FloatArray) -> FloatArray:
        exponent = squared_distances(s, t)
        exponent *= -0.5 / self.sigma**2
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class ThinPlate:
    """Norm ∫‖∇²f‖², in two or three coordinates; positive definite once planes are removed."""

    def __call__(self, s: FloatArray, t: FloatArray) -> FloatArray:
        # Direct differences, since the square root would magnify rounding error near zero.
        squared = sum(np.subtract.outer(a, b) ** 2 for a, b in zip(s.T, t.T, strict=True))
        radial = xlogy(squared, squared) / 2 if s.shape[1] == 2 else -np.sqrt(squared)
        return np.asarray(radial / (8 * np.pi))


@dataclass(frozen=True)
class UserKernel:
    name: str
    function: KernelFunction

    def __call__(self, s: FloatArray, t: FloatArray) -> FloatArray:
        matrix = np.asarray(self.function(s, t), dtype=np.float64)
        if matrix.shape != (len(s), len(t)) or not np.isfinite(matrix).all():
            raise DataError(
                f"kernel {self.name!r} must return a finite {len(s)} × {len(t)} matrix for "
                f"{len(s)} and {len(t)} points; it returned one of shape {matrix.shape}"
            )
        return matrix

    def check(self, points: FloatArray) -> None:
        matrix = self(points, points)
        tolerance = 1e-8 * len(points) * np.abs(matrix).max()
        if np.abs(matrix - matrix.T).max() > tolerance:
            raise DataError(f"kernel {self.name!r} is not symmetric on the training data")
        if (least := np.linalg.eigvalsh(matrix)[0]) < -tolerance:
            raise DataError(
                f"kernel {self.name!r} is not positive semi-definite on the training data: "
                f"its matrix has the eigenvalue {least:.3g}"
            )
