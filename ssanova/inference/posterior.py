"""The covariance of a likelihood fit's coefficients, and the standard errors that follow."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from ssanova.algebra import Covariance, DesignMatrix, System
from ssanova.arrays import FloatArray
from ssanova.inference.components import normal_multiplier
from ssanova.inference.linearised import Linearised
from ssanova.inference.widening import band_precision, interval_precision
from ssanova.likelihood.estimate import Estimate

_BLOCK_CELLS = 2**21
_LEAST_BLOCK, _MOST_BLOCK = 128, 8192
_USUAL_PARTS = 4  # blocks of rows are sized for about this many
_LEAST_BLOCK_OF_MANY = 16


class Posterior:
    """Under the widened prior of intervals, or else one of this `precision`.

    A row's quantities depend on the logits at up to `n_parts` points. `class_sizes`, the baseline's
    and then each logit's, are given if known shares of the population replace the sample's.
    """

    def __init__(
        self,
        estimate: Estimate,
        precision: FloatArray | None = None,
        n_parts: int = 1,
        class_sizes: FloatArray | None = None,
    ) -> None:
        self.estimate, self.layout, dispersion = estimate, estimate.layout, estimate.dispersion
        self.precision = interval_precision(estimate) if precision is None else precision
        self.system = system = System(estimate.hessian, self.precision)
        self.df = np.inf
        if estimate.family.has_dispersion:
            self.df = max(estimate.n - float(estimate.edf.sum()), 1.0)
        inverse = system.dense_inverse
        if estimate.sandwich is None:
            dense = dispersion * inverse
        else:
            dense = inverse @ self.score_variance(self.precision) @ inverse
            self.df = min(self.df, estimate.sandwich.df)
        # Intervals are about the fit, so its distance from this posterior's mean is error too.
        shift = inverse @ system.reduce(estimate.score - self.precision * estimate.coefficients)
        self.covariance = Covariance(system, dense + np.outer(shift, shift), dispersion)
        # The intercepts then lose the sample's log odds, and its variance (Prentice and Pyke 1979).
        k = self.layout.n_functions
        self._spared = np.zeros((k, k))
        if class_sizes is not None and estimate.sandwich is None:
            self._spared = np.diag(1 / class_sizes[1:]) + 1 / class_sizes[0]
        rows = int(np.clip(_BLOCK_CELLS // (k * len(dense)), _LEAST_BLOCK, _MOST_BLOCK))
        self.block_rows = max(rows // max(n_parts // _USUAL_PARTS, 1), _LEAST_BLOCK_OF_MANY)

    @cached_property
    def of_bands(self) -> "Posterior":
        return Posterior(self.estimate, band_precision(self.estimate))

    def score_variance(self, precision: FloatArray) -> FloatArray:
        """Under a survey's design. The prior's part stands for smoothing bias, as ever."""
        assert self.estimate.sandwich
        prior = self.system.reduced_diagonal(precision)
        return self.estimate.sandwich.meat + self.estimate.dispersion * prior

    def multiplier(self, level: float) -> float:
        """Standard errors to each side of an interval: Student's where variance is estimated."""
        return float(stdtrit(self.df, float(ndtr(normal_multiplier(level)))))

    def standard_errors(self, quantities: Linearised) -> FloatArray:
        """(quantities, rows). Give it no more than `block_rows` rows."""
        n_rows = quantities.value.shape[1]
        parts = [(p.slopes, DesignMatrix(self.layout, p.values, n_rows)) for p in quantities.parts]
        variance = self.covariance.row_variances(parts)
        if self._spared.any():
            slopes = np.sum([part.slopes for part in quantities.parts], axis=0)
            variance -= np.einsum("far,far->fr", slopes, self._spared @ slopes)
        return np.asarray(np.sqrt(variance.clip(0)))

    def variances(self, jacobian: FloatArray) -> FloatArray:
        """Of a few quantities whose Jacobian is given whole: (quantities, functions, columns)."""
        variances = self.covariance.variances(self.layout.flat(jacobian))
        return np.asarray(variances - self._spared_of(jacobian[:, :, 0])).clip(0)

    def of_columns(self, mixing: FloatArray, columns: slice) -> FloatArray:
        """The covariance of each row of `mixing @ by_function[:, columns]`, for dense columns."""
        places = self.layout.places[:, columns]
        block = self.covariance.dense[places[:, :, None, None], places]
        result: FloatArray = np.einsum("faij,fa->fij", np.tensordot(mixing, block, (1, 2)), mixing)
        if 0 in places:
            result[:, 0, 0] = (result[:, 0, 0] - self._spared_of(mixing)).clip(0)
        return result

    def _spared_of(self, mixing: FloatArray) -> FloatArray:
        return np.asarray(np.sum(mixing @ self._spared * mixing, axis=1))
