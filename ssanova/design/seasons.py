"""What repeats belongs to a season, so a trend beside it gives up the curves that it can draw too.

Left with both, a fit could cancel one against the other, or put the season in the trend and lose
it from forecasts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space, orth

from ssanova.arrays import FloatArray
from ssanova.design.description import Description
from ssanova.formula import Factor, Term
from ssanova.kernels.cubic import CUBIC
from ssanova.kernels.mercer import Subspace
from ssanova.kernels.splines import SplineBasis

_MOST_MIMICKED = 0.8  # of a curve's variance
_FORWARD_STEPS = 0.9  # not all, since a gap in a series may skip most of a cycle
_ROUNDING = 1e-9


class Seasons:
    """The periodic factors among some terms."""

    def __init__(self, description: Description, terms: Sequence[Term]) -> None:
        self._description, schema = description, description.schema
        self._seasons = [factor for factor in schema.formula.factors if factor.period]
        self._trends = {
            f for f in schema.formula.factors if self._seasons and schema.kernel_of(f) == CUBIC
        }
        self._terms = {frozenset(term.factors) for term in terms if self._trends}

    def beside(self, factor: Factor, term: Term) -> tuple[Factor, ...]:
        """Those that keep time with this factor, and take its place in another term."""
        if factor not in self._trends:
            return ()
        others = frozenset(term.factors) - {factor}
        rivals = (s for s in self._seasons if s not in others and others | {s} in self._terms)
        return tuple(season for season in rivals if self._keeps_time(factor, season))

    def apart(
        self, trend: Factor, seasons: Sequence[Factor], spaces: Mapping[Factor, list[Subspace]]
    ) -> list[Subspace]:
        """The trend's subspaces, without the curves that the seasons and a line can mimic.

        What stays is orthogonal to those in ∫f'². In ∫f², a smooth trend would take on a saw
        tooth; in ∫f''², a rough one could still cancel the season.
        """
        subspaces = spaces[trend]
        if not seasons or len(subspaces) < 2:
            return subspaces
        (line, smooth), (points, weights) = subspaces, self._sample
        basis, root = smooth.basis, np.sqrt(weights)
        assert isinstance(basis, SplineBasis)

        def at_sample(factor: Factor, own: Subspace) -> FloatArray:
            return own.basis.features(points[factor.names[0]][None]) * root

        rivals = [at_sample(season, own) for season in seasons for own in spaces[season]]
        span = orth(np.vstack([root, at_sample(trend, line), *rivals]).T)
        curves, triangle = np.linalg.qr(at_sample(trend, smooth).T)
        directions, correlations, _ = np.linalg.svd(curves.T @ span, full_matrices=False)
        mimicked = directions[:, correlations**2 > _MOST_MIMICKED]
        if not mimicked.size:
            return subspaces
        if mimicked.shape[1] == len(basis.eigenvalues):
            return [line]
        # A feature's ∫f'² is about ρ^−½, so these are orthogonal in it, and of unit ∫f''².
        others = null_space(orth(np.linalg.lstsq(triangle, mimicked, rcond=None)[0]).T)
        others *= np.sqrt(basis.eigenvalues)[:, None]
        rotation, singular, _ = np.linalg.svd(others, full_matrices=False)
        kept = replace(basis, coefficients=rotation.T @ basis.coefficients, eigenvalues=singular**2)
        return [line, replace(smooth, basis=kept)]

    @cached_property
    def _sample(self) -> tuple[dict[str, FloatArray], FloatArray]:
        """One sample, so one pass, serves every pair of a trend and a season."""
        names = tuple(sorted({factor.names[0] for factor in (*self._trends, *self._seasons)}))
        sample = self._description.sample(names)
        return dict(zip(names, sample.points, strict=True)), sample.weights

    def _keeps_time(self, trend: Factor, season: Factor) -> bool:
        """Whether the season's phase turns one way as the trend's variable rises.

        A day of the year does so with a date, and not with a temperature, which only follows it.
        """
        assert season.period
        times, phases = (self._sample[0][factor.names[0]] for factor in (trend, season))
        turns = np.diff(phases[times.argsort(kind="stable")]) / season.period
        turns -= np.rint(turns)
        forward, back = np.count_nonzero(turns > _ROUNDING), np.count_nonzero(turns < -_ROUNDING)
        return bool(max(forward, back) > _FORWARD_STEPS * (forward + back))
