"""`piecewise(x)`: a first-order spline, which may have corners."""

import numpy as np

from ssanova.kernels.kernel import FactorData, Kernel
from ssanova.kernels.measure import Measure
from ssanova.kernels.mercer import Subspace
from ssanova.kernels.splines import SplineBasis, centred, knots_for


def broken_lines(measure: Measure, rank: int) -> Subspace:
    """Norm ∫f'², which gives broken lines; continued level outside the training range."""
    knots = knots_for(measure, rank) / measure.width
    gaps = np.diff(knots)
    slopes = np.diag(gaps**-0.5)
    pieces = np.zeros((2, len(gaps), len(knots) + 1))
    pieces[0, :, 2:] = np.cumsum(slopes * gaps, axis=1)
    pieces[1, :, 1:-1] = slopes
    raw = SplineBasis(measure.lower, measure.width, False, knots, pieces, np.ones(0))
    return centred(raw, measure, rank, null_degree=0)


def _subspaces(data: FactorData, rank: int) -> list[Subspace]:
    return [broken_lines(data.measure, rank)]


PIECEWISE = Kernel(_subspaces, name="piecewise")
