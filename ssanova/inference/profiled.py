"""What the data say of some coefficients once all the others have adjusted to them."""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ssanova.arrays import FloatArray, IntArray
from ssanova.likelihood.curvature import Curvature, System


def group_regression(hessian: Curvature, precision: FloatArray) -> tuple[FloatArray, FloatArray]:
    """How each group moves against the dense coefficients, and its own inverse Hessian."""
    own = np.linalg.inv(hessian.groups + hessian.split(precision)[1] * np.eye(hessian.n_logits))
    return own @ hessian.cross, own


def solve_definite(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    """By Cholesky, which is indifferent to the very unequal scales of the features."""
    return np.asarray(cho_solve(cho_factor(matrix, check_finite=False), vectors))


class Profiled:
    """The dense coefficients under a prior, with the groups eliminated."""

    def __init__(self, hessian: Curvature, precision: FloatArray) -> None:
        self.hessian, self.precision = hessian, precision
        self.system = System(hessian, precision)
        self.follow, self.own = group_regression(hessian, precision)

    def places(self, columns: slice) -> IntArray:
        """Of those columns in every logit, among the dense coefficients."""
        every = np.arange(len(self.hessian.dense)).reshape(self.hessian.n_logits, -1)
        return every[:, columns].ravel()

    def adjusted(self, places: IntArray) -> tuple[FloatArray, FloatArray]:
        """How all the dense coefficients move with these, and the information left about these."""
        rows = self.system.dense_inverse[places]
        moves = solve_definite(rows[:, places], rows)
        information = moves @ self._information[:, places]
        return moves, (information + information.T) / 2

    def reduce(self, vector: FloatArray) -> FloatArray:
        """A gradient in all the coefficients, as one in the dense coefficients alone."""
        dense, grouped = self.hessian.split(vector)
        return np.asarray(dense[:, 0] - np.tensordot(grouped[:, :, 0], self.follow, 2))

    @cached_property
    def without_groups(self) -> System:
        """The dense coefficients' system when the groups' are held fixed."""
        k, hessian = self.hessian.n_logits, self.hessian
        dense = Curvature(hessian.dense, hessian.cross[:0], hessian.groups[:0])
        return System(dense, self.precision[:, : len(hessian.dense) // k])

    @cached_property
    def _information(self) -> FloatArray:
        if not len(self.follow):
            return self.hessian.dense
        return self.hessian.dense - np.tensordot(self.hessian.cross, self.follow, ((0, 1), (0, 1)))
