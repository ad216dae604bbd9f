"""A kernel that the user gives as a function of two arrays of (rows, coordinates)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.kernels.kernel import FactorData, Kernel
from ssanova.kernels.landmarks import off_rows, on_landmarks, on_rows, orthonormal_sections
from ssanova.kernels.mercer import Subspace

KernelFunction: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]

# Landmarks off the rows must span this much of the variance that landmarks on them do.
_LEAST_SPANNED, _PROBES = 0.9, 500


@dataclass(frozen=True)
class UserKernel:
    name: str
    function: KernelFunction
    null_degree = 0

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

    def subspaces(self, data: FactorData, rank: int) -> list[Subspace]:
        sample, ones = data.sample(), np.ones(len(data.names))
        points = sample.points.T
        rows = on_rows(points, sample.people, rank)
        self.check(rows.points)
        others = off_rows(points, sample.people, rank)
        landmarks = others if self._does_as_well(others.points, rows.points, points) else rows
        return [on_landmarks(self, data, 0 * ones, ones, rank, landmarks)]

    def _does_as_well(self, others: FloatArray, rows: FloatArray, points: FloatArray) -> bool:
        """A table of similarities, or a test of equality, is void between the data's values."""

        def spanned(landmarks: FloatArray) -> float:
            raw = orthonormal_sections(self, landmarks) @ self(landmarks, points[:_PROBES])
            return float(raw.var(axis=1).sum())

        try:
            with np.errstate(all="ignore"):
                self.check(others)
                return spanned(others) >= _LEAST_SPANNED * spanned(rows)
        except Exception:  # however the function says that it is not defined there
            return False


def of_function(name: str, function: KernelFunction) -> Kernel:
    return Kernel(UserKernel(name, function).subspaces, name=name, most=None)
