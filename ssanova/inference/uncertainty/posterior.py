"""The covariance of a likelihood fit's coefficients, and the standard errors that follow."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, solve_triangular

from ssanova.algebra import Covariance, DesignMatrix, System
from ssanova.arrays import FloatArray, IntArray
from ssanova.inference.hypotheses.between_groups import Strata
from ssanova.inference.linearised import Linearised
from ssanova.inference.uncertainty.adjusted_terms import solve_definite
from ssanova.inference.uncertainty.aliasing import free_columns, is_inestimable, without_ridge
from ssanova.inference.uncertainty.leverage import PER_SHORTFALL
from ssanova.inference.uncertainty.margins import Errors
from ssanova.inference.uncertainty.profile_limits import AxisExpansion, AxisLosses, Loadings
from ssanova.inference.uncertainty.widening import band_precision, interval_precision
from ssanova.likelihood.estimate import Estimate, ThinAxes

_BLOCK_CELLS = 2**21
_LEAST_BLOCK, _MOST_BLOCK = 128, 8192
_ROUNDING = 1e-13
_UNSHRINKING = (
    2.0  # fitted coefficients fall short; without it, correlated noise had a size of 7.5%
)
_NUDGE = 1e-4  # variances are linear in it, so it need only keep a covariance definite
_MOST_SHORTFALL = 0.5
_FAINT = 1e-10


class Stretch(NamedTuple):
    """Uncorrelated axes of the dense coefficients, whose variances share one error."""

    readings: FloatArray  # (coefficients, axes)
    axes: FloatArray  # (axes, coefficients)
    heaviness: FloatArray  # of each one's tails: 1 over its degrees of freedom


class Posterior:
    """Under the widened prior of intervals, or else one of this `precision`.

    `class_sizes`, the baseline's and then each logit's, are given if known shares of the population
    replace the sample's.
    """

    def __init__(
        self,
        estimate: Estimate,
        precision: FloatArray | None = None,
        class_sizes: FloatArray | None = None,
    ) -> None:
        self.estimate, self.layout, dispersion = estimate, estimate.layout, estimate.dispersion
        precision = interval_precision(estimate) if precision is None else precision
        self.precision = without_ridge(estimate, precision) if estimate.thin else precision
        hessian, self.score = estimate.marginal_expansion
        self._kept = None
        if estimate.serial and estimate.serial.levels:
            self._kept, left = _beside_levels(hessian.dense, estimate.serial.levels.variance)
            hessian, self.score = replace(hessian, dense=left), np.asarray(self._kept @ self.score)
        self.system = system = System(hessian, self.precision)
        self.df = estimate.dispersion_df
        inverse = system.dense_inverse
        if estimate.sandwich is None:
            dense = dispersion * inverse
        else:
            dense = inverse @ self.score_variance(self.precision) @ inverse
            self.df = min(
                self.df if estimate.is_dispersion_profiled else np.inf, estimate.sandwich.df
            )
        # Intervals are about the fit, so its distance from this posterior's mean is error too.
        shift = inverse @ system.reduce(self.score - precision * estimate.coefficients)
        grouped = self._weighting[self.layout.n_dense :]
        scale = dispersion * (float(grouped.mean()) if len(grouped) else 1.0)
        self.covariance = Covariance(system, dense + np.outer(shift, shift), scale)
        self.thin = self._axis_losses(estimate.thin) if estimate.thin else None
        # The intercepts then lose the sample's log odds, and its variance (Prentice and Pyke 1979).
        k = self.layout.n_functions
        self.spared = np.zeros((k, k))
        if class_sizes is not None and estimate.sandwich is None:
            self.spared = np.diag(1 / class_sizes[1:]) + 1 / class_sizes[0]
        rows = int(np.clip(_BLOCK_CELLS // (k * len(dense)), _LEAST_BLOCK, _MOST_BLOCK))
        self.block_rows = max(rows, self.layout.most_groups // k)

    @cached_property
    def of_bands(self) -> "Posterior":
        return Posterior(self.estimate, band_precision(self.estimate))

    @cached_property
    def of_terms(self) -> "Posterior":
        """For one term's own limits. Its prior is the bands', unless a file has fixed another."""
        widening = self.estimate.widening
        return Posterior(self.estimate, widening.of_terms) if widening else self.of_bands

    def score_variance(self, precision: FloatArray) -> FloatArray:
        """Under a survey's design. The prior's part stands for smoothing bias, as ever."""
        assert self.estimate.sandwich
        prior = self.system.reduced_diagonal(precision * self._weighting)
        if self.estimate.groups:
            prior += self.system.reduced(self.estimate.correlating)
        return self.estimate.sandwich.meat + self.estimate.dispersion * prior

    @cached_property
    def _weighting(self) -> FloatArray:
        """Kish's design effect, for shrunk lines and levels. Their precision was tuned that much
        higher than their prior's, and their bias is a large part of their error.
        """
        estimate, found = self.estimate, np.ones(self.layout.size)
        if estimate.score_variance and not estimate.groups:
            squared, plain = estimate.score_variance.diagonal(), estimate.hessian.diagonal()
            for component in estimate.design.penalized:
                if component.pool and not component.rank:
                    places = self.layout.places[:, component.columns]
                    found[places] = max(squared[places].sum() / max(plain[places].sum(), 1e-300), 1)
        return found

    def errors(self, variances: Callable[[Covariance], FloatArray]) -> Errors:
        """From the way to find some variances under a covariance.

        Beside random terms or `ar1()`, the degrees of freedom are Satterthwaite's: a treatment
        given to ten groups is known to about ten, however many rows they have.
        """
        found = variances(self.covariance).clip(0)
        if self._unsteady:
            return Errors(np.sqrt(found), self._lowered_df(*map(variances, self._unsteady)))
        if not self._neighbours:
            return Errors(np.sqrt(found), self.df)
        changes = np.array([variances(each).clip(0) - found for each in self._neighbours])
        rises = np.divide(changes, _NUDGE * found, out=np.zeros_like(changes), where=found > 0)
        with np.errstate(divide="ignore"):
            return Errors(np.sqrt(found), 1 / _heaviness(rises, self._restricting))

    def score_df(self, places: IntArray, information: FloatArray) -> float:
        """The degrees of freedom of the variance of a term's score, which has this information."""
        if not (self._neighbours or self._unsteady):
            return self.df
        among = np.ix_(places, places)
        shrinkage = self.system.dense_inverse[among] @ information
        if self._unsteady:
            unsteady = np.vdot(self._unsteady[0].dense[among], information)
            return float(self._lowered_df(unsteady, np.vdot(shrinkage, shrinkage.T)))
        # Of the posterior's variance, the prior's part is no part of the score's.
        prior = np.vdot(self.covariance.dense[among], information) / self.covariance.scale
        prior -= np.vdot(shrinkage, shrinkage.T)
        errors = self.errors(
            lambda own: np.array([np.vdot(own.dense[among], information) - prior * own.scale])
        )
        return float(np.mean(errors.df))

    @cached_property
    def bias_precision(self) -> FloatArray:
        """In the place of `precision`, where a test allows for the bias of the other terms.

        Among many pooled terms most may be absent, and the bias that their prior expects would
        swamp every test. So theirs is the bias that their fitted coefficients would give.
        """
        estimate, found = self.estimate, self.precision.copy()
        pooled = [c.columns for c in self.layout.dense_design.components if c.pool]
        if pooled:
            places = self.layout.places[:, np.r_[tuple(pooled)]]
            pull = self.precision * estimate.coefficients
            mean = estimate.coefficients + self.system.solve(self.score - pull)
            found[places] = (
                _UNSHRINKING * (self.precision * mean)[places] ** 2 / estimate.dispersion
            )
        return found

    @cached_property
    def strata(self) -> Strata | None:
        groups = self.estimate.groups
        is_estimated = groups and not groups.is_given and not self.estimate.sandwich
        return Strata(self.estimate) if is_estimated else None

    def of_rows(self, quantities: Linearised, noise: FloatArray | float = 0.0) -> Errors:
        """(quantities, rows), with a further variance. Give it no more than `block_rows` rows."""
        n_rows = quantities.value.shape[1]
        if quantities.parts[0].over_time:
            return self._over_time(quantities)
        parts = [(p.slopes, DesignMatrix(self.layout, p.values, n_rows)) for p in quantities.parts]
        spared: FloatArray | float = 0.0
        if self.spared.any():
            slopes = np.sum([part.slopes for part in quantities.parts], axis=0)
            spared = np.einsum("far,far->fr", slopes, self.spared @ slopes)
        ratio = noise / self.covariance.scale
        errors = self.errors(lambda own: own.row_variances(parts) - spared + ratio * own.scale)

        def gradients(free: IntArray) -> FloatArray:
            slopes = np.array([own for own, _ in parts]).transpose(3, 1, 2, 0)
            features = np.array([matrix.features[free] for _, matrix in parts]).transpose(2, 0, 1)
            found = slopes @ features[:, None]
            if len(parts) > 1:  # a row less itself must not point anywhere
                found *= np.abs(found) > _ROUNDING * (np.abs(slopes) @ np.abs(features)[:, None])
            return np.asarray(found.swapaxes(0, 1))

        return self._qualified(errors, gradients)

    def _over_time(self, quantities: Linearised) -> Errors:
        gradients = reduce(add, (part.gradients() for part in quantities.parts))
        shape, k = quantities.value.shape[::-1], self.layout.n_functions
        dense = gradients.dense.reshape(*shape, k, self.layout.n_dense // k).swapaxes(0, 1)
        errors = self.errors(lambda own: own.of_gradients(gradients).reshape(shape).T)
        return self._qualified(errors, lambda free: dense[..., free])

    def of_jacobian(self, jacobian: FloatArray) -> Errors:
        """(quantities, 1), for a few whose Jacobian is given: (quantities, functions, columns)."""
        flat, spared = self.layout.flat(jacobian), self._spared_of(jacobian[:, :, 0])
        errors = self.errors(lambda own: (own.variances(flat) - spared)[:, None])
        return self._qualified(errors, lambda free: jacobian[:, None, :, free])

    def of_features(self, mixing: FloatArray, columns: slice, features: FloatArray) -> Errors:
        """Of `mixing @ by_function[:, columns] @ features`, for dense columns."""

        def variances(own: Covariance) -> FloatArray:
            covariance = self.of_columns(mixing, columns, own)
            return np.asarray(np.einsum("fir,ir->fr", covariance @ features, features))

        def gradients(free: IntArray) -> FloatArray:
            chosen = np.equal.outer(free, np.arange(self.layout.dense_design.n_columns)[columns])
            return np.asarray(np.einsum("fa,ir->frai", mixing, chosen @ features))

        return self._qualified(self.errors(variances), gradients)

    def of_columns(
        self, mixing: FloatArray, columns: slice, own: Covariance | None = None
    ) -> FloatArray:
        """The covariance of each row of `mixing @ by_function[:, columns]`, for dense columns."""
        places = self.layout.places[:, columns]
        block = (own or self.covariance).dense[places[:, :, None, None], places]
        result: FloatArray = np.einsum("faij,fa->fij", np.tensordot(mixing, block, (1, 2)), mixing)
        if 0 in places:
            result[:, 0, 0] = (result[:, 0, 0] - self._spared_of(mixing)).clip(0)
        return result

    @cached_property
    def stretches(self) -> list[Stretch]:
        """One for each direction in which the variances of groups or clusters are uncertain."""
        dense, found = self.covariance.dense, []
        sizes = np.sqrt(dense.diagonal()).clip(1e-150)
        scaled = dense / np.outer(sizes, sizes) + _FAINT * np.eye(len(dense))
        for place, each in enumerate(self._neighbours):
            rises, axes = eigh((each.dense - dense) / np.outer(sizes, sizes) / _NUDGE, scaled)
            heaviness = _heaviness(rises[None], self._restricting[[place]])
            found.append(Stretch(axes / sizes[:, None], axes.T @ scaled * sizes, heaviness))
        if self._unsteady:
            sizes = np.sqrt(self._unsteady[1].dense.diagonal())
            unsteady, usual = (each.dense / np.outer(sizes, sizes) for each in self._unsteady)
            extra, axes = eigh(unsteady, usual := usual + _FAINT * np.eye(len(dense)))
            found.append(Stretch(axes / sizes[:, None], axes.T @ usual * sizes, extra.clip(0, 1)))
        return found

    @cached_property
    def _unsteady(self) -> list[Covariance]:
        """The sandwich's unsteadiness and the model's own covariance, if few clusters decide."""
        sandwich, inverse = self.estimate.sandwich, self.system.dense_inverse
        if sandwich is None or sandwich.unsteadiness is None:
            return []
        unsteady = inverse @ sandwich.unsteadiness @ inverse
        return [Covariance(self.system, unsteady, 0.0), Covariance(self.system, inverse, 1.0)]

    def _lowered_df(self, unsteady: FloatArray, usual: FloatArray) -> FloatArray:
        extra = np.divide(unsteady, usual, out=np.zeros_like(usual), where=usual > 0)
        return np.asarray(1 / (1 / self.df + extra.clip(0)).clip(max=1))

    @cached_property
    def _neighbours(self) -> list[Covariance]:
        """The covariance, nudged along each direction in which the variances are uncertain."""
        estimate, own = self.estimate, self.covariance
        if estimate.sandwich:
            return []
        moves: list[tuple[FloatArray, float]] = []  # the information's fall; log dispersion's rise
        if groups := estimate.groups:
            pairs = list(zip(groups.precisions, groups.moves, strict=True))
            for direction, rise in enumerate(groups.dispersion_moves):
                falls = [p @ each[direction] @ p for p, each in pairs]
                moves.append((self.system.reduced_blocks(falls), rise))
        if serial := estimate.serial:
            moves.append((-serial.information_move, serial.dispersion_move))
            if (kept := self._kept) is not None and serial.levels:
                moves.append((serial.levels.variance * serial.levels.error, 0.0))
                moves = [(kept @ fall @ kept.T, rise) for fall, rise in moves]
            if not groups and estimate.is_dispersion_profiled:
                moves.append((0 * own.dense, (2 / self.df) ** 0.5))
        inverse, found = self.system.dense_inverse, []
        for fall, rise in moves:
            change, factor = own.scale * inverse @ fall @ inverse, 1 + _NUDGE * rise
            found.append(
                Covariance(self.system, own.dense * factor + _NUDGE * change, own.scale * factor)
            )
        return found

    def _axis_losses(self, axes: ThinAxes) -> AxisLosses:
        """A survey's loss is scaled by its design effect; so few events cannot put that under 1."""
        estimate = self.estimate
        whole = np.pad(axes.directions, ((0, 0), (0, self.layout.size - self.layout.n_dense)))
        ridge = np.zeros(self.layout.size)
        free = self.layout.places[:, free_columns(estimate.design)]
        ridge[free] = self.precision[free]
        pulls = (self.system.hessian @ whole.T).T + whole * ridge
        information = np.einsum("ai,ai->a", whole, pulls)
        variances = self.covariance.variances(pulls) / information**2
        scales = inflation = np.full(len(whole), estimate.dispersion)
        if estimate.sandwich:
            if estimate.score_variance:
                scales = scales * np.einsum("ai,ia->a", whole, estimate.score_variance @ whole.T)
            scales = np.maximum(scales, inflation := variances * information)
        expansion = AxisExpansion(whole @ self.score, information, variances, inflation)
        return AxisLosses(axes, scales, expansion)

    def _qualified(self, errors: Errors, gradients: Callable[[IntArray], FloatArray]) -> Errors:
        """`gradients` gives, in some columns, (quantities, rows, functions, columns)."""
        aliased = self.estimate.aliased
        if aliased is None and self.thin is None:
            return errors
        free = free_columns(self.estimate.design)
        if self.thin:
            is_moved = self.thin.directions.reshape(-1, self.layout.dense_design.n_columns).any(
                axis=0
            )
            free = np.union1d(free, np.flatnonzero(is_moved))
        places = self.layout.places[:, free].ravel()
        own = gradients(free).reshape(*errors.se.shape, len(places))
        if aliased is not None:
            se = np.where(is_inestimable(aliased[:, places], own), np.nan, errors.se)
            errors = replace(errors, se=se)
        if self.thin is None:
            return errors
        loadings = own @ self.thin.directions[:, places].T
        return replace(errors, thin=Loadings.of(self.thin, loadings, errors.se**2))

    @cached_property
    def _restricting(self) -> FloatArray:
        """The step from the variances of greatest likelihood to REML's, along those directions.

        The former ignore that the unpenalized coefficients were fitted, and so fall short.
        """
        if self.estimate.family.has_dispersion or self.estimate.serial:
            return np.zeros(len(self._neighbours))
        among = np.ix_(*[~self.layout.is_penalized] * 2)
        own = self.covariance.dense[among]
        rises = [solve_definite(own, each.dense[among] - own).trace() for each in self._neighbours]
        return np.append(np.divide(rises[:-1], 2 * _NUDGE), 0)  # the last is the dispersion's

    def _spared_of(self, mixing: FloatArray) -> FloatArray:
        return np.asarray(np.sum(mixing @ self.spared * mixing, axis=1))


def _beside_levels(information: FloatArray, added: FloatArray) -> tuple[FloatArray, FloatArray]:
    """G(G + L)⁻¹, which takes the score to what series' levels leave of it; and G(G + L)⁻¹G."""
    whole = information + added
    root = np.linalg.cholesky(whole + np.diag(_FAINT * whole.diagonal() + 1e-300))
    white = solve_triangular(root, information, lower=True)
    return solve_triangular(root.T, white).T, white.T @ white


def _heaviness(rises: FloatArray, restricting: FloatArray) -> FloatArray:
    """1 over the degrees of freedom, from the variances' relative rises along some directions."""
    shortfall = np.tensordot(restricting, rises, 1).clip(0, _MOST_SHORTFALL)
    heaviness = np.sum(rises**2, axis=0) / 2 / (1 - shortfall) + shortfall * PER_SHORTFALL
    return np.asarray(heaviness.clip(max=1))
