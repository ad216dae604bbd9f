"""Find the components whose rank is too low, by a score test of the features that they lack.

The duals are the hinge's residuals. Their degrees of freedom would be a poor guide: a basis that is
far too coarse sees no signal at all, and a class that never wins has every row on its margin.
"""

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Component, Design
from ssanova.svm.design import MachineDesign, design_of
from ssanova.svm.machine import Key
from ssanova.svm.problem import centre
from ssanova.svm.rows import DistinctRows

MOST_RANK = 512
_LOOK_AHEAD = 16  # times the present rank
_ROWS_PER_FEATURE = 10
_MOST_PROBED = 2_000  # features, over all components
_MOST_ROWS = 10_000
_BLOCK_ROWS = 2_000
# A band of features is wanted if it explains this much of the residuals, and beyond any doubt.
_LEAST_SHARE = 0.02
_LEAST_DEVIATIONS = 6.0


def higher_ranks(layout: MachineDesign, rows: DistinctRows, duals: FloatArray) -> dict[Key, int]:
    """The rank that each component short of features should have."""
    present = {(c.term, c.name): c for c in layout.design.components if c.rank and not c.is_whole}
    total = sum(len(component.eigenvalues) for component in present.values())
    factor = min(_LOOK_AHEAD, max(2, _MOST_PROBED // max(total, 1)))
    most = min(MOST_RANK, len(rows.problem) // _ROWS_PER_FEATURE)
    probed = {key: min(factor * c.rank, most) for key, c in present.items() if c.rank < most}
    if not probed or total > _MOST_PROBED:
        return {}
    design = design_of(layout.description, {**layout.raised, **probed}, layout.sigmas)
    components = [c for c in design.components if (c.term, c.name) in probed]
    scores, n_effective = _squared_scores(design, components, rows, duals)
    ranks = {}
    for component in components:
        key, size = (component.term, component.name), len(component.eigenvalues)
        own, scores = scores[:size], scores[size:]
        start = len(present[key].eigenvalues)
        while start < size:
            band = own[start : 2 * start]
            excess, start = band.sum() - len(band), 2 * start
            if excess > max(_LEAST_DEVIATIONS * np.sqrt(2 * len(band)), _LEAST_SHARE * n_effective):
                ranks[key] = min(probed[key], 3 * start * probed[key] // (2 * size))
    return ranks


def _squared_scores(
    design: Design, components: list[Component], rows: DistinctRows, duals: FloatArray
) -> tuple[FloatArray, float]:
    """Each feature's, with mean 1 where it explains nothing; and the effective number of rows."""
    problem = rows.problem
    chosen = np.random.default_rng(0).permutation(len(problem))[:_MOST_ROWS]
    residuals = centre(duals) * problem.weights
    variances = np.square(residuals).sum(axis=0) / problem.counts
    sums, spreads = [], []
    for block in np.array_split(chosen, 1 + len(chosen) // _BLOCK_ROWS):
        features = design.features_of(components, {n: v[block] for n, v in rows.values.items()})
        sums.append(residuals[:, block] @ features.T)
        spreads.append(np.square(features) @ variances[block])
    scores = np.square(np.sum(sums, axis=0)).sum(axis=0) / (np.sum(spreads, axis=0) + 1e-300)
    size = problem.weights[chosen].sum() ** 2
    return scores, size / (problem.weights**2 / problem.counts)[chosen].sum()
