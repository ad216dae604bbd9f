"""Hessians, and solves with them.

Coefficients are (logits, columns), flattened logit by logit. When the last columns are the
indicators of many groups, no two of which share a row, their part is kept as one small block a
group and eliminated first, so that thousands of groups cost no more than their rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import FloatArray, IntArray

# A precision below this share of the Hessian's diagonal would be lost in the sum.
_LEAST_PRECISION = 1e-13


@dataclass(frozen=True)
class Curvature:
    """A symmetric matrix over k logits of q dense columns and g group columns."""

    dense: FloatArray  # (kq, kq)
    cross: FloatArray  # (g, k, kq)
    groups: FloatArray  # (g, k, k)

    @staticmethod
    def of_dense(gram: FloatArray) -> "Curvature":
        return Curvature(gram, np.zeros((0, 1, len(gram))), np.zeros((0, 1, 1)))

    @staticmethod
    def of_blocks(k: int, block: Callable[[int, int], "Curvature"]) -> "Curvature":
        """From the one-logit matrices `block(a, b)`, a ≥ b."""
        first = block(0, 0)
        if k == 1:
            return first
        q, g = len(first.dense), len(first.groups)
        dense, cross, groups = np.empty((k, q, k, q)), np.empty((g, k, k, q)), np.empty((g, k, k))
        for a in range(k):
            for b in range(a + 1):
                own = block(a, b) if a else first
                dense[a, :, b] = dense[b, :, a] = own.dense
                cross[:, a, b] = cross[:, b, a] = own.cross[:, 0]
                groups[:, a, b] = groups[:, b, a] = own.groups[:, 0, 0]
        return Curvature(dense.reshape(k * q, k * q), cross.reshape(g, k, k * q), groups)

    @property
    def n_logits(self) -> int:
        return int(self.groups.shape[1])

    def __add__(self, other: "Curvature") -> "Curvature":
        return Curvature(
            self.dense + other.dense, self.cross + other.cross, self.groups + other.groups
        )

    def __mul__(self, factor: float) -> "Curvature":
        return Curvature(self.dense * factor, self.cross * factor, self.groups * factor)

    def __matmul__(self, vectors: FloatArray) -> FloatArray:
        if not len(self.groups):
            return self.dense @ vectors
        dense, grouped = self.split(vectors)
        return self.join(
            self.dense @ dense + _flat(self.cross).T @ _flat(grouped),
            _times(self.cross, dense) + self.groups @ grouped,
        ).reshape(vectors.shape)

    def split(self, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The dense rows, (kq, m), and the group rows, (g, k, m), of m flattened vectors."""
        k = self.n_logits
        q = len(self.dense) // k
        by_logit = vectors.reshape(k, q + len(self.groups), -1)
        return by_logit[:, :q].reshape(k * q, -1), by_logit[:, q:].transpose(1, 0, 2)

    def join(self, dense: FloatArray, grouped: FloatArray) -> FloatArray:
        m = dense.shape[1]
        parts = [dense.reshape(self.n_logits, -1, m), grouped.transpose(1, 0, 2)]
        return np.concatenate(parts, axis=1).reshape(-1, m)

    def trace_with(self, system: "System") -> float:
        """tr(A⁻¹ self)."""
        coupled, blocks = system.group_inverse
        dense = np.vdot(system.dense_inverse, self.dense)
        return float(dense + 2 * np.vdot(coupled, self.cross) + np.vdot(blocks, self.groups))


class System:
    """A = G + diag(precision), factorised."""

    def __init__(self, hessian: Curvature, precision: FloatArray) -> None:
        self.hessian = hessian
        on_dense, on_groups = hessian.split(precision)
        schur = hessian.dense.copy()
        diagonal = np.einsum("ii->i", schur)
        diagonal += np.maximum(on_dense[:, 0], _LEAST_PRECISION * len(schur) * diagonal)
        self._group_inverses = hessian.groups
        self._eliminated = hessian.cross
        if len(hessian.groups):
            blocks = hessian.groups + on_groups * np.eye(hessian.n_logits)
            self._group_inverses = np.linalg.inv(blocks)
            self._eliminated = self._group_inverses @ hessian.cross
            schur -= _flat(hessian.cross).T @ _flat(self._eliminated)
        self._root, failed = lapack.dpotrf(schur.T, overwrite_a=True)
        if failed:
            raise FloatingPointError("the penalized Hessian is not positive definite")

    def solve(self, vectors: FloatArray) -> FloatArray:
        if not len(self._eliminated):
            return np.asarray(lapack.dpotrs(self._root, vectors)[0])
        dense, grouped = self.hessian.split(vectors)
        dense = lapack.dpotrs(self._root, dense - _flat(self._eliminated).T @ _flat(grouped))[0]
        grouped = self._group_inverses @ grouped - _times(self._eliminated, dense)
        return self.hessian.join(dense, grouped).reshape(vectors.shape)

    @property
    def log_determinant(self) -> float:
        of_groups = np.linalg.slogdet(self._group_inverses)[1].sum()
        return float(2 * np.log(self._root.diagonal()).sum() - of_groups)

    @cached_property
    def dense_inverse(self) -> FloatArray:
        """The part of A⁻¹ that the dense columns have with each other."""
        upper = lapack.dpotri(self._root)[0]
        inverse: FloatArray = np.add(upper, upper.T, order="C")
        np.einsum("ii->i", inverse)[:] /= 2
        return inverse

    @cached_property
    def group_inverse(self) -> tuple[FloatArray, FloatArray]:
        """Each group's part of A⁻¹: with the dense columns, and with itself."""
        coupled = -_times(self._eliminated, self.dense_inverse)
        return coupled, self._group_inverses - coupled @ self._eliminated.transpose(0, 2, 1)

    def inverse_diagonals(self) -> FloatArray:
        """(k, k, columns): the diagonal of each pair of logits' block of A⁻¹."""
        k = self.hessian.n_logits
        q = len(self.dense_inverse) // k
        dense = np.einsum("ajbj->abj", self.dense_inverse.reshape(k, q, k, q))
        return np.concatenate([dense, self.group_inverse[1].transpose(1, 2, 0)], axis=2)

    def edf(self, precision: FloatArray) -> FloatArray:
        """The diagonal of A⁻¹G, shaped as `precision` is."""
        return np.asarray(1 - np.einsum("aaj->aj", self.inverse_diagonals()) * precision)

    def inverse_columns(self, logit: int, columns: IntArray) -> FloatArray:
        """Those columns of A⁻¹. They must be dense ones."""
        places = logit * (len(self.dense_inverse) // self.hessian.n_logits) + columns
        dense = self.dense_inverse[places].T
        if not len(self._eliminated):
            return dense
        return self.hessian.join(dense, self.group_inverse[0][:, :, places])


def _flat(by_group: FloatArray) -> FloatArray:
    return by_group.reshape(-1, by_group.shape[-1])


def _times(by_group: FloatArray, matrix: FloatArray) -> FloatArray:
    """`by_group @ matrix`, as one product and not one a group."""
    return (_flat(by_group) @ matrix).reshape(*by_group.shape[:2], matrix.shape[1])
