"""The covariance of a likelihood fit's coefficients, and the standard errors that follow.

With many groups it is never formed. The dense coefficients have the covariance `covariance`; each
group's are −`follow` times those, plus an independent error of covariance `own`.
"""

from dataclasses import replace
from functools import cached_property
from itertools import groupby, product

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtr, stdtrit

from ssanova.arrays import FloatArray, IntArray
from ssanova.design.design import Values
from ssanova.inference.components import normal_multiplier
from ssanova.inference.linearised import Dependence, Linearised
from ssanova.inference.profiled import Profiled
from ssanova.inference.widening import widened_precision
from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.rows import eliminated

_BLOCK_CELLS = 2**21
_LEAST_BLOCK, _MOST_BLOCK = 128, 8192
_USUAL_PARTS = 4  # blocks of rows are sized for about this many
_LEAST_BLOCK_OF_MANY = 16


class Posterior:
    """Under a prior widened by `caution` times the usual amount.

    A row's quantities depend on the logits at up to `n_parts` points. `class_sizes`, the baseline's
    and then each logit's, are given if known shares of the population replace the sample's.
    """

    def __init__(
        self,
        estimate: Estimate,
        caution: float = 1.0,
        n_parts: int = 1,
        class_sizes: FloatArray | None = None,
    ) -> None:
        self.estimate, design, hessian = estimate, estimate.design, estimate.hessian
        self.random = eliminated(design)
        self.dense_design = (
            replace(design, components=design.components[:-1]) if self.random else design
        )
        self.k, self.q = len(estimate.coefficients), self.dense_design.n_columns
        self.precision = widened_precision(estimate, caution)
        self.profiled = profiled = Profiled(hessian, self.precision)
        self.follow, self.own = profiled.follow, estimate.dispersion * profiled.own
        self.df = np.inf
        if estimate.family.has_dispersion:
            self.df = max(estimate.n - float(estimate.edf.sum()), 1.0)
        inverse = profiled.system.dense_inverse
        if estimate.sandwich is None:
            self.covariance = estimate.dispersion * inverse
        else:
            # The prior's part stands for smoothing bias, as it does without a design.
            prior = estimate.dispersion * hessian.split(self.precision)[0][:, 0]
            self.covariance = (inverse @ self.meat + inverse * prior) @ inverse
            self.df = min(self.df, estimate.sandwich.df)
        # Intervals are about the fit, so its distance from this posterior's mean is error too.
        shift = inverse @ profiled.reduce(estimate.score - self.precision * estimate.coefficients)
        self.covariance += np.outer(shift, shift)
        # The intercepts then lose the sample's log odds, and its variance (Prentice and Pyke 1979).
        self._spared = np.zeros((self.k, self.k))
        if class_sizes is not None and estimate.sandwich is None:
            self._spared = np.diag(1 / class_sizes[1:]) + 1 / class_sizes[0]
        rows = int(np.clip(_BLOCK_CELLS // (self.k**2 * self.q), _LEAST_BLOCK, _MOST_BLOCK))
        self.block_rows = max(rows // max(n_parts // _USUAL_PARTS, 1), _LEAST_BLOCK_OF_MANY)

    @cached_property
    def meat(self) -> FloatArray:
        """The variance of the dense coefficients' score under the design and the groups' prior."""
        estimate = self.estimate
        assert estimate.sandwich
        pulled = self.follow * np.sqrt(estimate.hessian.split(self.precision)[1])
        of_groups = np.tensordot(pulled, pulled, ((0, 1), (0, 1)))
        return estimate.sandwich.meat + estimate.dispersion * of_groups

    def multiplier(self, level: float) -> float:
        """Standard errors to each side of an interval: Student's where variance is estimated."""
        return float(stdtrit(self.df, float(ndtr(normal_multiplier(level)))))

    def standard_errors(self, quantities: Linearised) -> FloatArray:
        """(quantities, rows). Give it no more than `block_rows` rows.

        Parts are summed before they are squared, so the difference of close points stays exact.
        """
        errors = self._in_independent_errors(quantities)
        variance = np.zeros(quantities.value.shape)
        if self._spared.any():
            slopes = np.sum([part.slopes for part in quantities.parts], axis=0)
            variance -= np.einsum("far,far->fr", slopes, self._spared @ slopes)
        if self.random:
            runs = groupby(quantities.parts, lambda part: self.group_codes(part.values).tobytes())
            people = [self._of_one_group(list(run)) for _, run in runs]
            for codes, slopes in people:
                errors -= slopes.transpose(2, 0, 1) @ self._follow_root[codes]
            for (codes, slopes), (other_codes, other) in product(people, repeat=2):
                shared = slopes * (codes == other_codes)
                variance += np.einsum("far,rab,fbr->fr", shared, self.own[codes], other)
        return np.asarray(np.sqrt((variance + np.einsum("rfi,rfi->fr", errors, errors)).clip(0)))

    def _in_independent_errors(self, quantities: Linearised) -> FloatArray:
        """The dense Jacobian times `_root`, (rows, quantities, rank), in the cheaper order."""
        (size, n_rows), parts, k = quantities.value.shape, quantities.parts, self.k
        features = np.array([self.dense_design.features(part.values, n_rows) for part in parts])
        slopes, rank = np.array([part.slopes for part in parts]), self._root.shape[1]
        if len(parts) < size:
            logits = features.transpose(0, 2, 1)[:, None] @ self._root.reshape(k, self.q, rank)
            logits = logits.reshape(len(parts) * k, n_rows, rank).transpose(1, 0, 2)
            by_row = np.ascontiguousarray(slopes.transpose(3, 1, 0, 2))
            return np.asarray(by_row.reshape(n_rows, size, len(parts) * k) @ logits)
        by_row = np.ascontiguousarray(slopes.reshape(len(parts), size * k, n_rows).T)
        jacobian = by_row @ np.ascontiguousarray(features.transpose(2, 0, 1))
        return np.reshape(jacobian.reshape(-1, k * self.q) @ self._root, (n_rows, size, rank))

    def _of_one_group(self, parts: list[Dependence]) -> tuple[IntArray, FloatArray]:
        """The rows' groups, which these parts share, and the slopes in those groups' intercepts."""
        codes = self.group_codes(parts[0].values)
        return codes, np.sum([part.slopes for part in parts], axis=0) * (codes >= 0)

    @cached_property
    def _root(self) -> FloatArray:
        """R with RR' = `covariance`, by pivoted Cholesky: a survey's can be singular."""
        scales = np.sqrt(self.covariance.diagonal().clip(1e-300))[:, None]
        factor, pivots, rank, _ = dpstrf(self.covariance / scales / scales.T, lower=True)
        return np.asarray(np.tril(factor)[pivots.argsort(), :rank] * scales)

    @cached_property
    def _follow_root(self) -> FloatArray:
        return np.tensordot(self.follow, self._root, 1)

    def variances(self, jacobian: FloatArray) -> FloatArray:
        """Of a few quantities whose Jacobian is given whole: (quantities, logits, columns)."""
        dense, grouped = self.estimate.hessian.split(jacobian.reshape(len(jacobian), -1).T)
        dense = dense - np.einsum("gai,gaf->if", self.follow, grouped)
        of_groups = np.einsum("gaf,gaf->f", grouped, self.own @ grouped)
        variances = np.einsum("if,if->f", dense, self.covariance @ dense) + of_groups
        intercepts = jacobian.reshape(len(jacobian), self.k, -1)[:, :, 0]
        return np.asarray(variances - self._spared_of(intercepts)).clip(0)

    def of_columns(self, mixing: FloatArray, columns: slice) -> FloatArray:
        """The covariance of each row of `mixing @ coefficients[:, columns]`, for dense columns."""
        block = self.covariance.reshape(self.k, self.q, self.k, self.q)[:, columns, :, columns]
        result: FloatArray = np.einsum("faij,fa->fij", np.tensordot(mixing, block, (1, 2)), mixing)
        if 0 in range(self.q)[columns]:
            result[:, 0, 0] = (result[:, 0, 0] - self._spared_of(mixing)).clip(0)
        return result

    def _spared_of(self, mixing: FloatArray) -> FloatArray:
        return np.asarray(np.sum(mixing @ self._spared * mixing, axis=1))

    def of_groups(self, mixing: FloatArray) -> FloatArray:
        """The variance of each group's intercept in each function: (functions, groups)."""
        follow = (mixing @ self.follow).transpose(1, 0, 2)
        own = np.einsum("fa,gab,fb->fg", mixing, self.own, mixing)
        return np.asarray(own + np.einsum("fgi,fgi->fg", follow @ self.covariance, follow))

    def group_codes(self, values: Values) -> IntArray:
        """Of the eliminated term; −1 for a new group."""
        assert self.random
        marginal = self.estimate.design.marginals[self.random.marginals[0]]
        return values[marginal.names[0]].astype(np.intp)
