"""The covariance of a likelihood fit's coefficients, and the standard errors that follow.

With many groups it is never formed. The dense coefficients have the covariance `covariance`; each
group's are −`follow` times those, plus an independent error of covariance `own`.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from ssanova.arrays import FloatArray, IntArray
from ssanova.design.design import Values
from ssanova.inference.components import normal_multiplier
from ssanova.inference.linearised import Linearised
from ssanova.inference.profiled import Profiled
from ssanova.inference.widening import widened_precision
from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.rows import eliminated

_BLOCK_CELLS = 2**21
_LEAST_BLOCK, _MOST_BLOCK = 128, 8192


class Posterior:
    """Under a prior widened by `caution` times the usual amount."""

    def __init__(self, estimate: Estimate, caution: float = 1.0) -> None:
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
        self.block_rows = int(
            np.clip(_BLOCK_CELLS // (self.k**2 * self.q), _LEAST_BLOCK, _MOST_BLOCK)
        )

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
        """(quantities, rows). Give it no more than `block_rows` rows."""
        k, q, n_rows = self.k, self.q, quantities.value.shape[1]
        parts = quantities.parts
        features = [self.dense_design.features(part.values, n_rows).T for part in parts]
        codes = [self.group_codes(part.values) for part in parts] if self.random else []
        follows = [self.follow[own] * (own >= 0)[:, None, None] for own in codes]
        slopes = [np.ascontiguousarray(part.slopes.transpose(2, 0, 1)) for part in parts]
        variance = np.zeros(quantities.value.shape[::-1])
        for s in range(len(parts)):
            # Each logit's covariance with the dense coefficients: (logits, rows, kq).
            spread = features[s] @ self.covariance.reshape(k, q, k * q)
            if self.random:
                spread -= follows[s].transpose(1, 0, 2) @ self.covariance
            for t in range(s + 1):
                between = np.einsum("arbi,ri->rab", spread.reshape(k, n_rows, k, q), features[t])
                if self.random:
                    between -= spread.transpose(1, 0, 2) @ follows[t].transpose(0, 2, 1)
                    is_shared = (codes[s] == codes[t]) & (codes[s] >= 0)
                    between += self.own[codes[s]] * is_shared[:, None, None]
                variance += (1 + (s != t)) * np.einsum(
                    "rfb,rfb->rf", slopes[s] @ between, slopes[t]
                )
        return np.asarray(np.sqrt(variance.T.clip(0)))

    def variances(self, jacobian: FloatArray) -> FloatArray:
        """Of a few quantities whose Jacobian is given whole: (quantities, logits, columns)."""
        dense, grouped = self.estimate.hessian.split(jacobian.reshape(len(jacobian), -1).T)
        dense = dense - np.einsum("gai,gaf->if", self.follow, grouped)
        of_groups = np.einsum("gaf,gaf->f", grouped, self.own @ grouped)
        return np.asarray(np.einsum("if,if->f", dense, self.covariance @ dense) + of_groups).clip(0)

    def of_columns(self, mixing: FloatArray, columns: slice) -> FloatArray:
        """The covariance of each row of `mixing @ coefficients[:, columns]`, for dense columns."""
        block = self.covariance.reshape(self.k, self.q, self.k, self.q)[:, columns, :, columns]
        return np.einsum("faij,fa->fij", np.tensordot(mixing, block, (1, 2)), mixing)  # type: ignore[no-any-return]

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
