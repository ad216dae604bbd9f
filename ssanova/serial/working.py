"""A response as the functions plus noise of a known covariance, and that noise's innovations."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.linalg import solve_banded

from ssanova.arrays import FloatArray
from ssanova.design.clusters import Clusters
from ssanova.families import Derivatives, Family, MeanFamily
from ssanova.families.gaussian import Gaussian
from ssanova.likelihood import nuisance
from ssanova.losses import IndependentLoss, Observations
from ssanova.serial.timeline import Timeline
from ssanova.table import Table, in_parts

_LONGEST_STEP = 3.0  # in a function, which is on a log or logit scale wherever steps are needed
# In deviations. A risk of 1% and one of 50% have a correlation of at most 0.1. At 5, rows got
# negative weights from their neighbours, and fits beside groups could diverge.
_MOST_UNLIKE = 2.0
_LEAST_WEIGHT = 1e-10  # of the mean weight: a certain row keeps a finite working response


@dataclass(frozen=True)
class WorkingCounts(Gaussian):
    """Their noise has a dispersion, yet they need the ridge that counts have."""

    @property
    def can_separate(self) -> bool:
        return True


@dataclass(frozen=True)
class PlainCounts(WorkingCounts):
    """With just the variance that their family expects."""

    has_dispersion = False


@dataclass(frozen=True)
class KnownNormal(Family):
    """Responses in the role `working` (rows, k), with their `precision` (rows, k, k)."""

    name = "working"
    is_quadratic = True
    size: int

    @property
    def n_functions(self) -> int:
        return self.size

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        errors, precision = self.observed(table) - f, table.roles["precision"]
        residual = np.einsum("rab,br->ar", precision, errors)
        loss = np.einsum("ar,ar->r", residual, errors) / 2
        return Derivatives(loss, residual, lambda a, b: precision[:, a, b])

    def observed(self, table: Table) -> FloatArray:
        return table.roles["working"].T

    def linked(self, mean: FloatArray) -> FloatArray:
        return mean


@dataclass(frozen=True, eq=False)
class WorkingRows:
    """The `family`'s loss on rows in order of time, expanded about `functions`."""

    family: Family
    table: Table
    timeline: Timeline
    is_weighted: bool
    functions: FloatArray  # (functions, rows), with the offset
    clusters: Clusters | None = None

    @classmethod
    def near_the_response(
        cls, family: Family, table: Table, timeline: Timeline, is_weighted: bool
    ) -> Self:
        """A start from which steps are short, as a GLM's is."""
        observed = family.observed(table)
        means = (observed + observed.mean(axis=1, keepdims=True)) / 2
        # Classes share a baseline, which `linked` finds for one row alone.
        is_mean = isinstance(family, MeanFamily)
        functions = family.linked(means) if is_mean else np.log(means / (1 - means.sum(axis=0)))
        return cls(family, table, timeline, is_weighted, functions)

    @property
    def noise(self) -> Family:
        """That of the innovations. One outcome among classes cannot be overdispersed."""
        family = self.family
        if isinstance(family, MeanFamily) and not (
            family.takes_trials and (self.table.trials == 1).all()
        ):
            return WorkingCounts() if family.can_separate else Gaussian()
        return KnownNormal(family.n_functions)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.noise, KnownNormal)

    @property
    def has_run_away(self) -> bool:
        """Whether classes are fitted twice as badly as by equal chances."""
        if not self.has_classes:
            return False
        loss = self.family.derivatives(self.functions, self.table).loss
        return bool(loss.mean() > 2 * np.log(self.family.n_functions + 1))

    def innovations(self, parameter: float) -> Observations:
        """The role `factors` says how much each has of its own row, and of the one before."""
        factors, precision = self._whitening(parameter)
        working = self._expansion[0]
        working = factors[:, :1] * working + factors[:, 1:] * np.roll(working, 1, axis=0)
        n_rows = len(self.table)
        roles = {k: v for k, v in self.table.roles.items() if k != "trials"}
        roles |= {"place": np.arange(float(n_rows)), "factors": factors}
        roles |= {"working": working, "precision": precision}
        table = replace(self.table, response=working[:, 0], offset=np.zeros(n_rows), roles=roles)
        return Observations(in_parts(table), n_rows, n_rows, self.is_weighted, self.clusters)

    def log_volume(self, innovations: Observations) -> float:
        """The log determinant of the working responses' covariance."""

        def of_part(table: Table) -> float:
            return float(table.mass @ np.log(table.roles["factors"][:, 0]))

        return -2 * self.family.n_functions * innovations.source.reduce(of_part)

    def restored(self, whitened: FloatArray, parameter: float) -> FloatArray:
        """The functions, with the offset, from their (functions, rows) part in the innovations."""
        own, before = self._whitening(parameter)[0].T
        functions = solve_banded((1, 0), np.array([own, np.roll(before, -1)]), whitened.T).T
        return np.asarray(functions + self.family.shift(self.table.offset))

    def standardised(self, functions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The (rows, k, k) roots of the noise's covariances, and the (rows, k) noise over them."""
        working, weights = self._expansion
        errors = working - (functions - self.family.shift(self.table.offset)).T
        return self._deviations[0], np.einsum("rab,rb->ra", _power(weights, 0.5), errors)

    def moved_to(self, functions: FloatArray, edf: float) -> tuple[Self, float]:
        """With the family's further parameters estimated there; and the step's size, as a loss."""
        step = (functions - self.functions).clip(-_LONGEST_STEP, _LONGEST_STEP)
        size = np.einsum("ar,rab,br,r", step, self._expansion[1], step, self.table.mass) / 2
        family, functions = self.family, self.functions + step
        if family.estimated:
            n_rows, source = len(self.table), in_parts(replace(self.table, offset=functions[0]))
            margins = IndependentLoss(family, Observations(source, n_rows, n_rows, False))
            family = nuisance.best_parameters(margins, np.zeros(1), edf)
        return replace(self, family=family, functions=functions), float(size)

    @cached_property
    def _expansion(self) -> tuple[FloatArray, FloatArray]:
        """The working responses (rows, k), without the offset, and their weights (rows, k, k)."""
        family, table, k = self.family, self.table, self.family.n_functions
        at = expected = family.derivatives(self.functions, table)
        if isinstance(family, MeanFamily):  # weights that follow the response would bias the fit
            typical = replace(table, response=family.mean(self.functions[0]) * table.trials)
            expected = family.derivatives(self.functions, typical)
        weights = np.empty((len(self.table), k, k))
        for a, b in product(range(k), repeat=2):
            weights[:, a, b] = expected.weight(a, b)
        weights += np.eye(k) * _LEAST_WEIGHT * weights[:, 0, 0].mean()
        errors = np.einsum("rab,br->ra", _power(weights, -1), at.residual)
        return (self.functions - self.family.shift(self.table.offset)).T + errors, weights

    def _whitening(self, parameter: float) -> tuple[FloatArray, FloatArray]:
        """The (rows, 2) factors, and each innovation's precision, whose determinant is 1.

        Standardised noise has the correlations. A row's functions share their factors, so with
        several, the innovations are independent only as far as neighbours' weights are alike.
        """
        roots, sizes = self._deviations
        rho = self.timeline.correlations(parameter) * self._likeness
        carried, before = rho * sizes / np.roll(sizes, 1), np.roll(roots, 1, axis=0)
        # An innovation is a part of the last row's standardised noise, and a part that is new.
        stale = rho[:, None, None] * roots - carried[:, None, None] * before
        fresh = np.sqrt((1 - rho**2).clip(1e-12))[:, None, None] * roots
        variance = np.einsum("rab,rcb->rac", stale, stale) + np.einsum("rab,rcb->rac", fresh, fresh)
        scales = _size(variance) ** -0.5
        precision = _power(variance, -1) / scales[:, None, None] ** 2
        return np.column_stack([scales, -carried * scales]), precision

    @cached_property
    def _likeness(self) -> FloatArray | float:
        """A row whose outcome is all but certain can hardly be correlated with an ordinary one."""
        if not self.family.can_separate:
            return 1.0
        logs = np.log(self._deviations[1].clip(1))
        return np.asarray((_MOST_UNLIKE * np.exp(-np.abs(logs - np.roll(logs, 1)))).clip(max=1))

    @cached_property
    def _deviations(self) -> tuple[FloatArray, FloatArray]:
        roots = _power(self._expansion[1], -0.5)
        return roots, _size(roots)


def _power(matrices: FloatArray, exponent: float) -> FloatArray:
    """Of each symmetric positive matrix."""
    if matrices.shape[1] == 1:  # LAPACK's overhead would dwarf the work
        return matrices**exponent
    values, axes = np.linalg.eigh(matrices)
    return np.asarray(axes * values[:, None] ** exponent @ axes.transpose(0, 2, 1))


def _size(matrices: FloatArray) -> FloatArray:
    """The geometric mean of each one's eigenvalues."""
    k = matrices.shape[1]
    return matrices[:, 0, 0] if k == 1 else np.exp(np.linalg.slogdet(matrices)[1] / k)
