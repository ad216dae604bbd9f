"""Curvature from differences of the gradient."""

import numpy as np
from numpy.testing import assert_allclose

from ssanova.mixed.surface import curvature


def test_separate_parts_share_their_differences():
    parts, used = np.array([0, 1, 2, 0, 0, 1, 1, 2]), np.arange(8) != 5
    root, points = np.random.default_rng(0).normal(size=(8, 8)), []
    hessian = root @ root.T * np.equal.outer(parts, parts)

    def surface(point):
        points.append(point)
        return point @ hessian @ point / 2, hessian @ point

    assert_allclose(curvature(surface, np.ones(8), used, parts), hessian[used][:, used], atol=1e-9)
    assert len(points) == 1 + 3
