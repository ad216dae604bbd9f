"""A cubic spline beyond the data, once it is known to be a trend plus stationary detail.

Distances are from the nearer end of the training range, as shares of that range.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.splines import SplineBasis

ENDS = [0, -1]  # of a spline's pieces, the two straight lines outside its knots
BEYOND_FEATURES = 3


@dataclass(frozen=True)
class FadingBasis(SplineBasis):
    """The same features within the range. Beyond it, the detail in each dies away."""

    detail: FloatArray  # (features, ends): what the pieces leave out there
    length: float  # over which it falls by a factor of e

    @classmethod
    def of(cls, spline: SplineBasis, lasting: FloatArray, length: float) -> Self:
        """`lasting` is the share of each feature that is trend, and goes on in a straight line."""
        pieces = spline.coefficients.copy()
        pieces[:, :, ENDS] *= lasting[:, None]
        detail = (spline.coefficients - pieces)[0][:, ENDS]
        return cls(**vars(replace(spline, coefficients=pieces)), detail=detail, length=length)

    def at(self, unit: FloatArray) -> FloatArray:
        features = super().at(unit)
        rows, ends, distances = _outside(unit)
        features[:, rows] += self.detail[:, ends] * np.exp(-distances / self.length)
        return features


@dataclass(frozen=True)
class BeyondBasis:
    """What the data cannot show: features that are zero within the range, of unit variance.

    One is for the trend, and two for new detail. The variance at each point is the model's, and
    the correlation between points is only roughly so.
    """

    lower: float
    width: float
    length: float
    detail: float  # its variance
    bending: float  # of the trend: the variance that its slope gains over the range
    # (ends, 2, 2): of the level and the slope that were taken for detail, and may be trend.
    doubt: FloatArray
    eigenvalues: FloatArray

    def features(self, points: FloatArray) -> FloatArray:
        features = np.zeros((len(self.eigenvalues), points.shape[1]))
        rows, ends, distances = _outside((points[0] - self.lower) / self.width)
        if len(rows):
            lengths, sides = distances / self.length, 2 * ends - 1
            reach = np.array([-np.expm1(-lengths), sides * distances])
            trend = np.einsum("ar,rab,br->r", reach, self.doubt[ends], reach)
            features[0, rows] = sides * np.sqrt(trend.clip(0) + self.bending * distances**3 / 3)
            # The pair turns as the detail forgets, and starts at right angles at the two ends.
            angles = np.log1p(lengths) + ends * np.pi / 2
            size = np.sqrt(-self.detail * np.expm1(-2 * lengths))
            features[1:, rows] = size * np.array([np.cos(angles), np.sin(angles)])
        return features


def _outside(unit: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """The points on the outer pieces, their ends (0 or 1), and their distances."""
    rows = np.flatnonzero((unit < 0) | (unit >= 1))
    ends = (unit[rows] > 0).astype(np.intp)
    return rows, ends, np.abs(unit[rows] - ends)
