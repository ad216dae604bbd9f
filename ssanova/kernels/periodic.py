"""`periodic(x, period=...)`: a cubic spline that repeats."""

import numpy as np
from scipy.linalg import null_space

from ssanova.kernels.kernel import FactorData, Kernel, KernelOption
from ssanova.kernels.measure import Measure
from ssanova.kernels.mercer import Subspace
from ssanova.kernels.splines import SplineBasis, add_line, centred, hat_gram, knots_for, unit_cubics


def periodic(measure: Measure, rank: int, period: float) -> Subspace:
    """Norm ∫f''² over one period mapped to [0, 1]. `measure` is that of x modulo the period."""
    knots = np.union1d(knots_for(measure, rank) / period, 1.0)
    hats = np.eye(len(knots))[:-1]
    hats[0, -1] = 1.0
    # The slope comes round to its start only if the curvature integrates to zero.
    areas = hats @ hat_gram(knots).sum(axis=1)
    pieces = unit_cubics(knots, null_space(areas[None]).T @ hats)
    rise = pieces[0, :, -1].copy()
    add_line(pieces, knots, np.zeros_like(rise), -rise)
    raw = SplineBasis(measure.lower, period, True, knots, pieces, np.ones(0))
    return centred(raw, measure, rank, null_degree=0)


def _subspaces(data: FactorData, rank: int) -> list[Subspace]:
    has_phases = len(data.measure.offsets) > 1
    return [periodic(data.measure, rank, data.options["period"])] if has_phases else []


PERIODIC = Kernel(_subspaces, name="periodic", options=(KernelOption("period", "day, period=365"),))
