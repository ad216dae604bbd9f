"""Effective degrees of freedom: how far the margin set pins down each component of each f^j."""

import numpy as np

from ssanova.arrays import BoolArray, FloatArray
from ssanova.svm.grams import DenseGram, Gram, contrasts_of, inverse_root
from ssanova.svm.problem import centre
from ssanova.svm.sample import Hyperparameters, KernelSample

# Inverting a larger margin system would take longer than the fit.
_LARGEST_SYSTEM = 3_000


def degrees_of_freedom(
    sample: KernelSample, setting: Hyperparameters, gram: Gram, on_margin: BoolArray
) -> FloatArray:
    """(classes, components); NaN where the margin system is too large."""
    n_classes, n_features = len(on_margin), len(sample.features)
    edf = np.zeros((n_classes, sample.n_components))
    size = on_margin.sum() if isinstance(gram, DenseGram) else (n_classes - 1) * n_features
    if size == 0 or size > _LARGEST_SYSTEM:
        return edf + (np.nan if size else 0)
    root = inverse_root(gram.margin_system(on_margin, sample.problem.rounding))
    centring = centre(np.eye(n_classes))
    if isinstance(gram, DenseGram):
        classes, members = np.nonzero(on_margin)
        inverse, loadings = root.T @ root, centring[classes]
        held = sample.features[:, members]
        by_feature = np.array([np.square(held * own @ root.T).sum(axis=1) for own in loadings.T])
        by_feature *= sample.variances(setting)
        for place, (points, kernel, multiplier) in enumerate(sample.gaussians(setting)):
            products = kernel(points[members], points[members]) * inverse
            own = (products @ loadings * loadings).sum(axis=0)
            edf[:, len(sample.columns) + place] = multiplier * own
    else:
        blocks = root.reshape(size, n_classes - 1, n_features)
        left = [np.square(own @ blocks).sum(axis=0) for own in contrasts_of(n_classes).T]
        by_feature = centring.diagonal()[:, None] - left
    for place, columns in enumerate(sample.columns):
        edf[:, place] = by_feature[:, columns].sum(axis=1)
    return np.where(setting.amplitudes > 0, np.maximum(edf, 0), 0.0)
