"""What repeats belongs to a season, so a trend beside it gives up the curves that it can draw too.

Left with both, a fit could cancel one against the other, or put the season in the trend and lose
it from forecasts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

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


def seasons_beside(
    factor: Factor, term: Term, terms: Sequence[Term], description: Description
) -> tuple[Factor, ...]:
    """The periodic factors that keep time with this one, and take its place in another term."""
    if description.schema.kernel_of(factor) != CUBIC:
        return ()
    others = {*term.factors} - {factor}
    return tuple(
        season
        for season in description.schema.formula.factors
        if season.period
        and any({*each.factors} == others | {season} for each in terms if each is not term)
        and season not in others
        and _keeps_time(_sampled(description)[0], factor, season)
    )


def apart_from(
    seasons: Mapping[Factor, Sequence[Subspace]],
    trend: Factor,
    subspaces: Sequence[Subspace],
    description: Description,
) -> list[Subspace]:
    """The trend's subspaces, without the curves that the seasons and a line can mimic.

    What stays is orthogonal to those in ∫f'². In ∫f², a smooth trend would have to take on a saw
    tooth; in ∫f''², a rough one could still cancel the season.
    """
    if len(subspaces) < 2:
        return list(subspaces)
    (line, smooth), (points, weights) = subspaces, _sampled(description)
    basis, root = smooth.basis, np.sqrt(weights)
    assert isinstance(basis, SplineBasis)

    def at_sample(factor: Factor, own: Subspace) -> FloatArray:
        return own.basis.features(points[factor.names[0]][None]) * root

    rivals = [at_sample(season, own) for season, spaces in seasons.items() for own in spaces]
    span = orth(np.vstack([root, at_sample(trend, line), *rivals]).T)
    curves, triangle = np.linalg.qr(at_sample(trend, smooth).T)
    directions, correlations, _ = np.linalg.svd(curves.T @ span, full_matrices=False)
    mimicked = directions[:, correlations**2 > _MOST_MIMICKED]
    if not mimicked.size:
        return list(subspaces)
    if mimicked.shape[1] == len(basis.eigenvalues):
        return [line]
    # A feature's ∫f'² is about ρ^−½, so these are orthogonal to them in it, and of unit ∫f''².
    others = null_space(orth(np.linalg.lstsq(triangle, mimicked, rcond=None)[0]).T)
    others *= np.sqrt(basis.eigenvalues)[:, None]
    rotation, singular, _ = np.linalg.svd(others, full_matrices=False)
    kept = replace(basis, coefficients=rotation.T @ basis.coefficients, eigenvalues=singular**2)
    return [line, replace(smooth, basis=kept)]


def _sampled(description: Description) -> tuple[dict[str, FloatArray], FloatArray]:
    """One sample, so one pass, serves every pair of a trend and a season."""
    schema = description.schema
    factors = [f for f in schema.formula.factors if f.period or schema.kernel_of(f) == CUBIC]
    names = tuple(dict.fromkeys(factor.names[0] for factor in factors))
    sample = description.sample(names)
    return dict(zip(names, sample.points, strict=True)), sample.weights


def _keeps_time(points: Mapping[str, FloatArray], trend: Factor, season: Factor) -> bool:
    """Whether the season's phase turns one way as the trend's variable rises.

    A day of the year does so with a date. With a temperature, which only follows it, it does not.
    """
    assert season.period
    order = np.argsort(points[trend.names[0]], kind="stable")
    turns = np.diff(points[season.names[0]][order]) / season.period
    directions = np.sign(np.round(turns - np.round(turns), 9))
    return bool(abs(directions.sum()) > (2 * _FORWARD_STEPS - 1) * np.abs(directions).sum())
