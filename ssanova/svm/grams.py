"""The kernel among the training rows, held whole or as features.

Both forms give the solver a ridge smoother, and give GACV the covariance that is left once the
scores on the margin are held still.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import cholesky, lapack

from ssanova.arrays import BoolArray, FloatArray, IntArray
from ssanova.svm.problem import centre

Smoother = Callable[[FloatArray], FloatArray]

# Stands in for the unpenalized constant where a proper covariance is needed.
_CONSTANT_VARIANCE = 100.0
_BLOCK_ENTRIES = 2**21  # bounds the temporaries of a pass over rows


@dataclass(frozen=True)
class DenseGram:
    matrix: FloatArray
    weights: FloatArray

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.matrix.dtype

    @property
    def diagonal(self) -> FloatArray:
        return self.matrix.diagonal()

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return vectors.astype(self.dtype) @ self.matrix

    def smoother(self, ridge: float) -> Smoother:
        """The weighted kernel ridge fit, with a free constant, to each row of its argument."""
        noise = self._noise(ridge)
        system = self.matrix.copy().T
        system[np.diag_indices_from(system)] += noise
        factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
        (solve,) = lapack.get_lapack_funcs(("potrs",), (factor,))
        ones = solve(factor, np.ones_like(noise), lower=True)[0]
        ones /= ones.sum()

        def smooth(targets: FloatArray) -> FloatArray:
            centred = targets - (targets @ ones)[:, None]
            solved: FloatArray = solve(factor, centred.T, lower=True, overwrite_b=True)[0].T
            return targets - solved * noise

        return smooth

    def covariances(self, on_margin: BoolArray, rounding: float, rows: IntArray) -> FloatArray:
        """Q_ii − Q_iM (Q_MM + rounding / weight)⁻¹ Q_Mi for each of `rows`: a k×k matrix each."""
        n_classes = len(on_margin)
        centring = centre(np.eye(n_classes))
        prior = (self.diagonal[rows] + _CONSTANT_VARIANCE)[:, None, None] * centring
        classes, members = np.nonzero(on_margin)
        if len(members) == 0:
            return prior
        across = np.add(self.matrix[members], _CONSTANT_VARIANCE, dtype=np.float64)
        system = across.take(members, axis=1)
        system *= centring[classes].take(classes, axis=1)
        system[np.diag_indices_from(system)] += self._noise(rounding)[members]
        across = across.take(rows, axis=1)
        root = _inverse_root(system)
        ends = np.searchsorted(classes, np.arange(n_classes + 1))
        explained = _whitened_products(
            root, [across[a:b] for a, b in zip(ends, ends[1:], strict=False)]
        )
        covariances: FloatArray = prior - centring @ explained @ centring
        return covariances

    def _noise(self, ridge: float) -> FloatArray:
        # Rounding error can leave the matrix indefinite by about this much.
        least = np.finfo(self.dtype).eps * self.diagonal.sum()
        noise: FloatArray = np.maximum(ridge / self.weights, least).astype(self.dtype)
        return noise


@dataclass(frozen=True)
class FeatureGram:
    """Q = features' diag(variances) features. Feature 0 is the constant, and its variance is 0."""

    features: FloatArray
    variances: FloatArray
    weights: FloatArray
    cross: FloatArray  # features diag(weights) features', which no λ changes

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.features.dtype

    @property
    def diagonal(self) -> FloatArray:
        diagonal: FloatArray = np.einsum("m,mi,mi->i", self.variances, self.features, self.features)
        return diagonal

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return (vectors @ self.features.T * self.variances) @ self.features

    def smoother(self, ridge: float) -> Smoother:
        """The weighted ridge fit, with a free constant, to each row of its argument."""
        scales = np.sqrt(np.r_[1.0, self.variances[1:]])
        system = self.cross * scales * scales[:, None]
        penalized = np.arange(1, len(system))
        system[penalized, penalized] += np.maximum(ridge, 1e-13 * system.diagonal()[1:])
        root = _inverse_root(system) * scales

        def smooth(targets: FloatArray) -> FloatArray:
            return (targets * self.weights) @ self.features.T @ root.T @ root @ self.features

        return smooth

    def covariances(self, on_margin: BoolArray, rounding: float, rows: IntArray) -> FloatArray:
        """As `DenseGram.covariances`, from a system the size of the coefficients."""
        contrasts = _contrasts(len(on_margin))
        root = _inverse_root(self._precision(on_margin, rounding))
        features = self.features.take(rows, axis=1) * self._scales()[:, None]
        products = _whitened_products(root, [features] * len(contrasts))
        covariances: FloatArray = contrasts.T @ products @ contrasts
        return covariances

    def _scales(self) -> FloatArray:
        return np.sqrt(np.r_[_CONSTANT_VARIANCE, self.variances[1:]])

    def _precision(self, on_margin: BoolArray, rounding: float) -> FloatArray:
        """Of the coefficients of the k−1 contrasts, each scaled to a prior variance of 1."""
        contrasts, scales = _contrasts(len(on_margin)), self._scales()
        blocks = []
        for members in on_margin:
            held = self.features[:, members] * np.sqrt(self.weights[members] / rounding)
            blocks.append(held @ held.T * scales * scales[:, None])
        size = len(contrasts) * len(scales)
        pairs = np.tensordot(contrasts[:, None] * contrasts, blocks, axes=1)
        precision: FloatArray = pairs.swapaxes(1, 2).reshape(size, size)
        precision[np.diag_indices(size)] += np.maximum(1, 1e-13 * precision.diagonal())
        return precision


Gram: TypeAlias = DenseGram | FeatureGram


def _contrasts(n_classes: int) -> FloatArray:
    """Orthonormal rows that span the vectors summing to zero."""
    return np.linalg.eigh(centre(np.eye(n_classes)))[1][:, 1:].T


def _inverse_root(system: FloatArray) -> FloatArray:
    """The lower triangular T with T'T = system⁻¹. Overwrites `system`."""
    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    root: FloatArray = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root


def _whitened_products(root: FloatArray, blocks: list[FloatArray]) -> FloatArray:
    """For each column i, B_i' root' root B_i, B_i being block diagonal in the blocks' columns i."""
    n_columns = blocks[0].shape[1]
    products = np.empty((n_columns, len(blocks), len(blocks)))
    step = max(1, _BLOCK_ENTRIES // (len(blocks) * len(root)))
    for first in range(0, n_columns, step):
        columns = slice(first, min(first + step, n_columns))
        whitened = np.zeros((columns.stop - first, len(blocks), len(root)))
        start = 0
        for j, block in enumerate(blocks):
            part = root[start:, start : start + len(block)]
            np.matmul(block[:, columns].T, part.T, out=whitened[:, j, start:])
            start += len(block)
        products[columns] = whitened @ whitened.swapaxes(1, 2)
    return products
