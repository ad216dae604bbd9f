"""`cubic(x)`: a straight line, and a curve whose bending is penalized."""

import numpy as np

from ssanova.kernels.kernel import FactorData, Kernel
from ssanova.kernels.linear import linear
from ssanova.kernels.measure import Measure
from ssanova.kernels.mercer import Subspace
from ssanova.kernels.splines import SplineBasis, centred, knots_for, unit_cubics


def cubic(measure: Measure, rank: int) -> Subspace:
    """Norm ∫f''² over the training range mapped to [0, 1]; continued linearly outside it."""
    knots = knots_for(measure, rank) / measure.width
    pieces = unit_cubics(knots, np.eye(len(knots))[1:-1])
    raw = SplineBasis(measure.lower, measure.width, False, knots, pieces, np.ones(0))
    return centred(raw, measure, rank, null_degree=1)


def _subspaces(data: FactorData, rank: int) -> list[Subspace]:
    line = linear(data.measure)
    return [line] if len(data.measure.offsets) == 2 else [line, cubic(data.measure, rank)]


CUBIC = Kernel(_subspaces, name="cubic")
