"""The loss under `ar1()`: each row less its share of the one before is independent of the rest.

A response that is not Gaussian is replaced by its working response about the last fit, as in a GEE
or in penalized quasi-likelihood. The correlation is chosen by the restricted likelihood.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ssanova.algebra import DesignMatrix, Layout, System
from ssanova.algebra.design_matrix import block_rows
from ssanova.arrays import FloatArray
from ssanova.design import Description
from ssanova.design.design import Values
from ssanova.errors import DataError
from ssanova.families import Derivatives, MeanFamily
from ssanova.frames import SURVEY_ROLES, Training
from ssanova.inference.uncertainty.groups import fixed_part
from ssanova.likelihood import nuisance
from ssanova.likelihood.adaptive_loss import AdaptiveLoss, completed
from ssanova.likelihood.estimate import Estimate, SerialModel
from ssanova.likelihood.options import FitOptions
from ssanova.likelihood.overdispersion import HARMLESS
from ssanova.likelihood.surrogate import QuadraticFit, QuadraticModel
from ssanova.losses import Expansion, Loss, Observations, RowBlock
from ssanova.losses.independent import IndependentRows
from ssanova.losses.loss import Cut, Total
from ssanova.mixed.marginal import MarginalLoss, with_groups_integrated
from ssanova.serial.differences import with_differing_series
from ssanova.serial.directions import with_own_correlations
from ssanova.serial.timeline import in_time_order
from ssanova.serial.working import PlainCounts, WorkingRows
from ssanova.table import Table

_MOST_STEPS = 30
_SHARP, _SETTLED = 1e-5, 0.01  # gains in log-likelihood: of the last step, and of the last round
_ROUGHLY_SETTLED = 1.0  # a round must gain less before counts are judged overdispersed
# Where classes' working responses do not settle, the correlation's parameter retreats by so much,
# until the correlation is slight.
_RETREAT, _SLIGHT = 0.5, 0.1
_GAP = 0.05  # in the correlation's parameter, for differences
# Of a λ, for a flat prior on its logarithm. Up to e⁸, tests had a size of 3.5% and lost power.
_MULTIPLES = np.exp(np.arange(-4, 5, 2.0))
_NORMAL_95 = 1.959964
# In a typical row, beside groups. With 1, slopes were up to 23% too flat; with 5, 86% were covered.
_FEWEST_TRIALS = 10


def _cut(layout: Layout, values: Values, table: Table) -> Iterator[RowBlock]:
    """`values` are of all the rows, since a part, or a fold, may lack a row's predecessor."""
    for own in table.split(block_rows(layout)):
        places = own.roles["place"].astype(np.intp)
        before = (places - 1).clip(0)
        needed = np.union1d(places, before)
        matrix = DesignMatrix(layout, {k: v[needed] for k, v in values.items()}, len(needed))
        rows = needed.searchsorted([places, before])
        yield IndependentRows(own, matrix.combined(rows, own.roles["factors"].T))


@dataclass(frozen=True, eq=False)
class InnovationLoss(Loss):
    """Of the rows that `WorkingRows.innovations` gives."""

    values: Values = field(repr=False)

    @property
    def cut(self) -> Cut:
        return partial(_cut, self.layout, self.values)


@dataclass(frozen=True, eq=False)
class SerialLoss(AdaptiveLoss):
    """`given` is the innovations' loss at some correlation, with any groups integrated out."""

    given: Loss
    rows: WorkingRows
    parameter: float  # of the correlation, as `Timeline.correlation` takes it
    last_move: float = 0.0  # of that
    # The highest at which the working response is found. Beside groups and a free dispersion, the
    # two can drive each other to a correlation of 1; and all but certain classes can diverge.
    steady: float = math.inf

    @cached_property
    def inner(self) -> Loss:
        return replace(
            self.given,
            **{each.name: getattr(self, each.name) for each in fields(Loss) if each.init},
        )

    @property
    def cut(self) -> Cut:
        return self.inner.cut

    @property
    def bare(self) -> Loss:
        return self.inner.bare

    def on(self, data: Observations, cache_bytes: float) -> Self:
        return replace(super().on(data, cache_bytes), given=self.given.on(data, cache_bytes))

    def total(
        self, coefficients: FloatArray, function: Callable[[RowBlock, Derivatives], Total]
    ) -> Total:
        return self.inner.total(coefficients, function)

    def expand(self, coefficients: FloatArray, reuse: Expansion | None = None) -> Expansion:
        return self.inner.expand(coefficients, reuse)

    @property
    def log_volume(self) -> float:
        return self.rows.log_volume(self.data) + (
            self.inner.log_volume if isinstance(self.inner, MarginalLoss) else 0.0
        )

    def refitted(self, estimate: Estimate) -> Self | None:
        loss, gain = self._linearised(estimate)
        surface, ends = loss._surface(estimate), self.rows.timeline.ends
        best = nuisance.lowest_by_differences(surface, self.parameter, ends)
        gain += float(np.subtract(*surface(np.array([self.parameter, best]))))
        move = best - self.parameter
        if move * self.last_move < 0:  # it and the working response can swing each other to and fro
            move /= 2
        loss = replace(loss._at(loss.rows, self.parameter + move), last_move=move)
        if gain < _ROUGHLY_SETTLED and self._is_overdispersed(estimate):
            return replace(loss, family=self.rows.noise, steady=loss.parameter)
        if isinstance(loss.inner, MarginalLoss) and (better := loss.inner.refitted(estimate)):
            return replace(loss, given=better)
        return loss if gain > _SETTLED else None

    def completed(self, estimate: Estimate) -> tuple[Loss, Estimate]:
        loss, whole = completed(self.inner, estimate)
        below, at, above = self._surface(estimate)(self.parameter + _GAP * np.arange(-1, 2))
        # A parameter that the data leave undecided is given an error of 1.
        error = max((above - 2 * at + below) / _GAP**2, 1.0) ** -0.5
        here, moved = (
            fixed_part(each)
            for each in (whole, self._at(self.rows, self.parameter + _GAP)._estimate(estimate))
        )
        timeline = self.rows.timeline
        dispersions = np.maximum([here.dispersion, moved.dispersion], 1e-300)
        limits = np.clip(self.parameter + _NORMAL_95 * error * np.array([0, -1, 1]), *timeline.ends)
        correlation, lower, upper = map(timeline.correlation, limits.tolist())
        serial = SerialModel(
            correlation,
            lower,
            upper,
            step=timeline.step,
            n_series=timeline.n_series,
            has_dispersion=self.family.has_dispersion,
            information_move=(moved.hessian.dense - here.hessian.dense) * (error / _GAP),
            dispersion_move=math.log(dispersions[1] / dispersions[0]) * (error / _GAP),
        )
        whole = replace(whole, serial=serial)
        is_survey = self.data.is_weighted or SURVEY_ROLES & self.rows.table.roles.keys()
        # Beside groups, a Gaussian model has its own means to let series differ.
        if not (is_survey or (whole.groups and self.rows.family.is_quadratic)):
            whole = with_differing_series(loss, whole, timeline)
        if self.family.n_functions > 1 and not (is_survey or whole.sandwich):  # which allow for it
            fitted = self._functions(estimate)
            whole = with_own_correlations(whole, loss, self.rows, fitted, self.parameter)
        return loss, replace(whole, family=self.rows.family)

    def _is_overdispersed(self, estimate: Estimate) -> bool:
        is_held = isinstance(self.family, PlainCounts)
        return is_held and 2 * estimate.loss > HARMLESS * (estimate.n - estimate.edf.sum())

    def _at(self, rows: WorkingRows, parameter: float) -> Self:
        return replace(self, data=rows.innovations(parameter), rows=rows, parameter=parameter)

    def _solved(self, estimate: Estimate) -> Expansion:
        """At the estimate's λs. The loss is quadratic, so one step is exact."""
        expansion = self.expand(estimate.coefficients)
        system = System(expansion.hessian, estimate.precision)
        step = system.solve(expansion.score - estimate.precision * estimate.coefficients)
        return expansion.at(estimate.coefficients + step)

    def _estimate(self, other: Estimate) -> Estimate:
        """Of the whole model at this correlation, from that of the fixed terms at another."""
        fit = self._solved(other)
        dispersion = other.dispersion * max(fit.loss, 1e-300) / max(other.loss, 1e-300)
        dispersion = dispersion if other.is_dispersion_profiled else other.dispersion
        own = replace(
            other, coefficients=fit.coefficients, hessian=fit.hessian, dispersion=dispersion
        )
        return completed(self.inner, own)[1]

    def _surface(self, estimate: Estimate) -> Callable[[FloatArray], FloatArray]:
        """From parameters to the negative restricted log-likelihood, with the λs integrated out.

        A slow wave may be trend or noise. At a λ that takes it for trend, the correlation would
        come out too low, and the trend's test would reject twice as often as it should.
        """

        def restricted(misfit: float, complexity: float) -> float:
            if not estimate.is_dispersion_profiled:
                return misfit / estimate.dispersion + complexity / 2
            misfit = max(misfit, 0) + 1e-12 * abs(estimate.constant_loss) + 1e-300
            return (estimate.n_free * math.log(misfit) + complexity) / 2

        @cache
        def value(parameter: float) -> float:
            loss = self._at(self.rows, parameter)
            model = QuadraticModel(loss.expand(estimate.coefficients), is_marginal=True)
            fit = QuadraticFit(model, estimate.precision)
            total = here = restricted(fit.loss, fit.complexity)
            if isinstance(loss.inner, MarginalLoss):
                total = loss.inner.lowest_value(estimate)
            for component in self.design.penalized:
                places = self.layout.places[:, component.columns].ravel()
                parts, own = fit.restrict(places)[0], estimate.precision[places]
                total -= logsumexp([here - restricted(*parts(own * c)) for c in _MULTIPLES])
            return float(total + self.rows.log_volume(loss.data) / 2)

        return lambda parameters: np.array([*map(value, parameters.tolist())])

    def _linearised(self, estimate: Estimate) -> tuple[Self, float]:
        """About the functions that it leads to; and the log-likelihood gained on the way."""
        parameter = min(self.parameter, self.steady)
        loss, total = self if parameter == self.parameter else self._at(self.rows, parameter), 0.0
        last: FloatArray | float = 0.0
        for number in range(0 if self.rows.family.is_quadratic else _MOST_STEPS):
            step = loss._functions(estimate) - loss.rows.functions
            # Nothing is minimised here, so whole steps can swing to and fro for good.
            last = step / 2 if np.sum(step * last) < -np.sum(np.square(last)) / 2 else step
            rows, gain = loss.rows.moved_to(loss.rows.functions + last, float(estimate.edf.sum()))
            loss, total = loss._at(rows, parameter), total + gain / estimate.dispersion
            if gain < _SHARP * estimate.dispersion:
                break
            is_unsettled = rows.has_run_away or (number == _MOST_STEPS - 1 and rows.has_classes)
            if is_unsettled and rows.timeline.correlation(parameter) > _SLIGHT:
                return replace(self, steady=parameter - _RETREAT)._linearised(estimate)
        return loss if parameter == self.parameter else loss._at(loss.rows, self.parameter), total

    def _functions(self, estimate: Estimate) -> FloatArray:
        """At each row, with its groups' effects."""
        coefficients = self._solved(estimate).coefficients
        by_function = self.layout.by_function(coefficients)
        blocks = self.total(coefficients, lambda rows, _: [rows.predict(by_function)])
        return self.rows.restored(np.hstack(blocks), self.parameter)


def _check_trials(training: Training, rows: WorkingRows) -> None:
    """Penalized quasi-likelihood needs working responses that are nearly normal."""
    formula, family = training.schema.formula, rows.family
    random = next((term for term in formula.terms if term.is_random), None)
    counts_trials = not isinstance(family, MeanFamily) or family.takes_trials
    if random and counts_trials and (trials := np.median(rows.table.trials)) < _FEWEST_TRIALS:
        assert formula.series
        series = formula.series.label
        raise DataError(
            f"{series} beside {random.label} would give biased effects, since a typical row has "
            f"{'one outcome' if trials == 1 else f'{trials:g} trials'} and that fit needs "
            f"{_FEWEST_TRIALS} trials; leave out the random terms for effects averaged over the "
            f"population, or {series} for effects within a group"
        )


def with_serial_noise(
    training: Training, description: Description, loss: Loss, options: FitOptions
) -> tuple[Description, Loss]:
    """As `with_groups_integrated`, for a formula with `ar1()`."""
    rows = WorkingRows.near_the_response(
        loss.family, *in_time_order(training), training.is_weighted
    )
    _check_trials(training, rows)
    rows = replace(rows, clusters=loss.data.clusters)
    noise, family = rows.noise, loss.family
    is_count = isinstance(family, MeanFamily) and family.is_discrete and not options.dispersion
    if is_count and any(term.is_random for term in training.schema.formula.terms):
        # Groups' effects follow small counts so closely that a free dispersion would fall under 1.
        noise = PlainCounts()
    innovations = InnovationLoss(noise, rows.innovations(0.0), rows.table.values)
    fixed, given = with_groups_integrated(description, innovations, options)
    return fixed, SerialLoss(given.family, given.data, given, rows, 0.0)
