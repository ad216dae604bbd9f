"""A term's values and standard errors, and bands that hold for its whole curve."""

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.inference.components import Effect
from ssanova.inference.linearised import blocks_of, take
from ssanova.inference.posterior import Posterior

_BLOCK_ROWS = 4096
# The 95% multiplier is then within about 1% of exact.
_DRAWS = 2500
_BLOCK_POINTS = 64
# Smoothing bias averages out along a curve, but a band must hold at its worst point too. Without
# this wider prior, bands held simulated curves of small samples only 90% of the time.
BAND_CAUTION = 1.5


def term_effect(posterior: Posterior, mixing: FloatArray, term: str, values: Values) -> Effect:
    """`values` need hold only the term's variables."""
    design = posterior.estimate.design
    columns = design.term_columns(term)
    coefficients = mixing @ posterior.estimate.coefficients[:, columns]
    if posterior.random and posterior.random.term == term:
        codes = posterior.group_codes(values)
        errors = np.sqrt(posterior.of_groups(mixing))
        return Effect(coefficients[:, codes] * (codes >= 0), errors[:, codes] * (codes >= 0))
    covariance = posterior.of_columns(mixing, columns)
    estimate, variance = np.empty((2, len(mixing), len(next(iter(values.values())))))
    for block in blocks_of(estimate.shape[1], _BLOCK_ROWS):
        features = design.features_of(design.of_term(term), take(values, block))
        estimate[:, block] = coefficients @ features
        variance[:, block] = np.einsum("fir,ir->fr", covariance @ features, features)
    return Effect(estimate, np.sqrt(variance.clip(0)))


def band_multipliers(
    posterior: Posterior,
    cautious: Posterior,
    mixing: FloatArray,
    term: str,
    grid: Values,
    level: float,
) -> FloatArray:
    """For each function, the standard errors within which the term lies on all of `grid`.

    Errors are drawn from `cautious`, and measured in the standard errors of `posterior`.
    """
    design, pointwise = posterior.estimate.design, posterior.multiplier(level)
    if posterior.random and posterior.random.term == term:
        # Šidák's bound, which holds whatever the correlations.
        each = level ** (1 / len(posterior.own))
        return np.full(len(mixing), posterior.multiplier(each))
    if sum(len(component.eigenvalues) for component in design.of_term(term)) <= 1:
        return np.full(len(mixing), pointwise)
    generator = np.random.default_rng(0)
    features = design.features_of(design.of_term(term), grid)
    draws = generator.standard_normal((_DRAWS, len(features)), dtype=np.float32)
    if np.isfinite(posterior.df):
        draws /= np.sqrt(generator.chisquare(posterior.df, (_DRAWS, 1)) / posterior.df)
    multipliers = []
    covariances = cautious.of_columns(mixing, design.term_columns(term))
    all_errors = term_effect(posterior, mixing, term, grid).se
    assert all_errors is not None
    for covariance, errors in zip(covariances, all_errors, strict=True):
        variances, axes = np.linalg.eigh(covariance)
        spread = (axes * np.sqrt(variances.clip(0))).T @ features
        spread = (spread / errors.clip(1e-300)).astype(np.float32)
        largest = [
            np.abs(draws @ spread[:, block]).max(axis=1)
            for block in blocks_of(spread.shape[1], _BLOCK_POINTS)
        ]
        multipliers.append(max(float(np.quantile(np.max(largest, axis=0), level)), pointwise))
    return np.array(multipliers)
