"""A term's values and standard errors, and bands that hold for its whole curve."""

import numpy as np

from ssanova.algebra import DesignMatrix
from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.inference.components import Effect
from ssanova.inference.linearised import blocks_of, take
from ssanova.inference.posterior import Posterior

_BLOCK_ROWS = 4096
# The 95% multiplier is then within about 1% of exact.
_DRAWS = 2500
_BLOCK_POINTS = 64


def term_effect(posterior: Posterior, mixing: FloatArray, term: str, values: Values) -> Effect:
    """`values` need hold only the term's variables."""
    layout, design = posterior.layout, posterior.estimate.design
    columns, components = design.term_columns(term), design.of_term(term)
    coefficients = mixing @ posterior.estimate.by_function
    is_dense = layout.is_dense(layout.of_term(term))
    covariance = posterior.of_columns(mixing, columns if is_dense else slice(0))
    estimate, variance = np.empty((2, len(mixing), len(next(iter(values.values())))))
    for block in blocks_of(estimate.shape[1], _BLOCK_ROWS):
        own = take(values, block)
        if is_dense:
            features = design.features_of(components, own)
            estimate[:, block] = coefficients[:, columns] @ features
            variance[:, block] = np.einsum("fir,ir->fr", covariance @ features, features)
        else:
            matrix = DesignMatrix(layout, own, n_rows := estimate[:, block].shape[1], term)
            slopes = np.broadcast_to(mixing[:, :, None], (*mixing.shape, n_rows))
            estimate[:, block] = matrix.predict(coefficients)
            variance[:, block] = posterior.covariance.row_variances([(slopes, matrix)])
    return Effect(estimate, np.sqrt(variance.clip(0)))


def band_multipliers(
    posterior: Posterior,
    mixing: FloatArray,
    term: str,
    grid: Values,
    level: float,
) -> FloatArray:
    """For each function, the standard errors within which the term lies on all of `grid`.

    Errors are drawn under the bands' own prior, and measured in the pointwise standard errors.
    """
    design, pointwise = posterior.estimate.design, posterior.multiplier(level)
    if not posterior.layout.is_dense(posterior.layout.of_term(term)):
        # Šidák's bound, which holds whatever the correlations.
        each = level ** (1 / len(next(iter(grid.values()))))
        return np.full(len(mixing), posterior.multiplier(each))
    if sum(len(component.eigenvalues) for component in design.of_term(term)) <= 1:
        return np.full(len(mixing), pointwise)
    generator = np.random.default_rng(0)
    features = design.features_of(design.of_term(term), grid)
    draws = generator.standard_normal((_DRAWS, len(features)), dtype=np.float32)
    if np.isfinite(posterior.df):
        draws /= np.sqrt(generator.chisquare(posterior.df, (_DRAWS, 1)) / posterior.df)
    multipliers = []
    covariances = posterior.of_bands.of_columns(mixing, design.term_columns(term))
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
