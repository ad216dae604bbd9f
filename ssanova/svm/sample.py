"""The rows that a machine is fitted to: their hinge problem and their components' kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ssanova.arrays import FloatArray
from ssanova.kernels.gaussian import GaussianKernel
from ssanova.svm.grams import DenseGram, FeatureGram, Gram, cross_product
from ssanova.svm.problem import HingeProblem

MEMORY_BUDGET = 2**30  # bytes, for the kernel or its landmark features
MOST_EXACT_ROWS = 6_500  # the solver holds up to 24 bytes for each pair of rows
_BLOCK_ENTRIES = 2**16  # a block of the kernel stays in the cache through its several passes
_NEGLIGIBLE_KERNEL = 1e-15  # smaller values would lead to denormal numbers, which are slow


@dataclass(frozen=True)
class Hyperparameters:
    """The tuning parameters. Components made of features come first, then Gaussian ones.

    An amplitude is the mean prior variance of a component, trace(K_c) / (2nλ_c). Unlike λ it
    compares across components, widths and subsamples. Zero drops the component.
    """

    amplitudes: FloatArray
    sigmas: FloatArray


@dataclass(frozen=True)
class KernelSample:
    problem: HingeProblem
    features: FloatArray  # (features, rows); the first is the constant
    eigenvalues: FloatArray
    columns: tuple[slice, ...]  # each component's features
    feature_traces: FloatArray  # the part of each one's trace that its amplitude refers to
    points: tuple[FloatArray, ...] = ()  # (rows, coordinates), standardised, for each Gaussian

    def __len__(self) -> int:
        return len(self.problem)

    @property
    def n_components(self) -> int:
        return len(self.columns) + len(self.points)

    @property
    def is_dense(self) -> bool:
        return bool(self.points) or len(self) < min(2 * len(self.features), MOST_EXACT_ROWS)

    @cached_property
    def cross(self) -> FloatArray:
        return cross_product(self.features, self.problem.weights)

    @cached_property
    def single(self) -> FloatArray:
        return self.features.astype(np.float32)

    def traces(self, sigmas: FloatArray) -> FloatArray:
        """The mean of each centred kernel's diagonal; roughly so, for a Gaussian."""
        dimensions = np.array([points.shape[1] for points in self.points])
        return np.concatenate([self.feature_traces, dimensions / (dimensions + sigmas**2)])

    def multipliers(self, setting: Hyperparameters) -> FloatArray:
        """1 / (2nλ_c): what each kernel is multiplied by in Q."""
        return setting.amplitudes / self.traces(setting.sigmas)

    def variances(self, setting: Hyperparameters) -> FloatArray:
        """The prior variance of each feature's coefficient."""
        variances = np.zeros(len(self.features))
        for columns, multiplier in zip(self.columns, self.multipliers(setting), strict=False):
            variances[columns] = multiplier * self.eigenvalues[columns]
        return variances

    def gaussians(self, setting: Hyperparameters) -> list[tuple[FloatArray, GaussianKernel, float]]:
        """The points, kernel and multiplier of each Gaussian component."""
        multipliers = self.multipliers(setting)[len(self.columns) :]
        kernels = [GaussianKernel(float(sigma)) for sigma in setting.sigmas]
        return list(zip(self.points, kernels, multipliers.tolist(), strict=True))

    def dense_type(self, setting: Hyperparameters, least_ridge: float) -> DTypeLike:
        """Single precision, which is twice as quick, if its rounding error is below the ridge."""
        trace = len(self) * (
            self.variances(setting).sum() + sum(g[2] for g in self.gaussians(setting))
        )
        error = np.finfo(np.float32).eps * trace * self.problem.weights.max()
        return np.float32 if error < least_ridge else np.float64

    def gram(self, setting: Hyperparameters, dense_type: DTypeLike = np.float64) -> Gram:
        variances, weights = self.variances(setting), self.problem.weights
        if not self.is_dense:
            return FeatureGram(self.features, variances, weights, self.cross)
        scaled = self.features[variances > 0] * np.sqrt(variances[variances > 0, None])
        gaussians = self.gaussians(setting)
        matrix = np.empty((len(self), len(self)), dtype=dense_type)
        step = max(16, _BLOCK_ENTRIES // len(self))
        for first in range(0, len(self), step):
            rows, upto = slice(first, first + step), slice(first + step)
            block = scaled[:, rows].T @ scaled[:, upto]
            for points, kernel, multiplier in gaussians:
                block += multiplier * (kernel(points[rows], points[upto]) + _NEGLIGIBLE_KERNEL)
            matrix[rows, upto], matrix[upto, rows] = block, block.T
        return DenseGram(matrix, weights)

    def sizes(self, setting: Hyperparameters, duals: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each component's ‖h_c‖² and its variance over the rows, summed over the classes."""
        pulls = duals.reshape(-1, len(self)) * self.problem.weights
        sums, variances = pulls @ self.features.T, self.variances(setting)
        squares = np.square(sums).sum(axis=0) * variances
        # A component's features are all but uncorrelated, with variance 1.
        sizes = [(squares[own].sum(), squares[own] @ variances[own]) for own in self.columns]
        for points, kernel, multiplier in self.gaussians(setting):
            values = multiplier * kernel_sums(kernel, points, pulls, points)
            sizes.append((max(np.vdot(pulls, values), 0), values.var(axis=1).sum()))
        in_q, spreads = np.transpose(sizes)
        return in_q * self.multipliers(setting), spreads


def kernel_sums(
    kernel: GaussianKernel,
    centres: FloatArray,
    coefficients: FloatArray,
    points: FloatArray,
    out: FloatArray | None = None,
) -> FloatArray:
    """coefficients @ kernel(centres, points), without holding that matrix."""
    sums = np.empty((len(coefficients), len(points))) if out is None else out
    step = max(64, len(coefficients) // 4, _BLOCK_ENTRIES // max(len(centres), 1))
    for first in range(0, len(points), step):
        rows = slice(first, first + step)
        sums[:, rows] = coefficients @ kernel(points[rows], centres).T
    return sums
