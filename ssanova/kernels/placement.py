"""Where to put landmarks: among the data, and on nobody's row.

Points are (rows, coordinates), distinct, and in an order that does not depend on the data's.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.measure import FEWEST_PEOPLE

# Candidates lie around each landmark, at normal multiples of the steps to its nearest neighbours.
# With these, simulated surfaces are fitted as closely as with landmarks on rows.
_CANDIDATES_A_LANDMARK, _NEIGHBOURS, _REACH = 3, 4, 0.5


def spread_out(points: FloatArray, count: int) -> IntArray:
    """The places of up to `count` of the points."""
    if count >= len(points):
        return np.arange(len(points))
    return np.array([seed for seed, _ in _seeds(points, count, np.ones(len(points)))])


def place_landmarks(points: FloatArray, people: FloatArray, count: int) -> FloatArray:
    """Up to `count` points that many `people` share, or means of neighbours that few do.

    No point is in two means, which could be solved for it. Nor is a common point in any, where it
    could be taken away to leave the rare ones.
    """
    is_common = people >= FEWEST_PEOPLE
    is_open = np.ones(len(points))
    handicap = np.where(is_common, np.inf, _handicaps(len(points)))
    n_rare, found = np.count_nonzero(~is_common), []
    if n_rare < FEWEST_PEOPLE:
        is_open[~is_common] = 0
    for seed, distances in _seeds(points, count, is_open):
        members = np.array([seed])
        if not is_common[seed]:
            members = np.argpartition((distances + 1e-300) * handicap, FEWEST_PEOPLE - 1)
            members = members[:FEWEST_PEOPLE]
            handicap[members] = np.inf
            if (n_rare := n_rare - FEWEST_PEOPLE) < FEWEST_PEOPLE:
                is_open[~is_common] = 0
        is_open[members] = 0
        found.append(points[members].sum(axis=0) / len(members))
    return np.reshape(found, (-1, points.shape[1]))


def surround(landmarks: FloatArray, count: int) -> FloatArray:
    """The landmarks, made up to `count` by points in the widest gaps between and beyond them.

    These come from the landmarks alone, and so show nothing more of the rows.
    """
    n_known, n_coordinates = landmarks.shape
    distances = cdist(landmarks, landmarks) * _handicaps(n_known)
    steps = landmarks[np.argsort(distances, axis=1)[:, 1 : _NEIGHBOURS + 1]] - landmarks[:, None]
    shape = n_known, math.ceil(_CANDIDATES_A_LANDMARK * count / n_known), steps.shape[1]
    moved = landmarks[:, None] + np.random.default_rng(0).normal(0, _REACH, shape) @ steps
    candidates = moved.reshape(-1, n_coordinates)
    gaps, chosen = cdist(candidates, landmarks).min(axis=1), []
    for _ in range(count - n_known):
        chosen.append(int(gaps.argmax()))
        np.minimum(gaps, cdist(candidates[chosen[-1], None], candidates)[0], out=gaps)
    return np.vstack([landmarks, candidates[chosen]])


def _handicaps(n_points: int) -> FloatArray:
    """Factors on distances, so that a tie goes to the earlier point and not to rounding error."""
    return np.linspace(1, 1.001, n_points)


def _seeds(points: FloatArray, count: int, is_open: FloatArray) -> Iterator[tuple[int, FloatArray]]:
    """The k-means++ seeding: each seed, and its squared distances from all the points.

    Between seeds, the caller may close points by setting `is_open` to zero.
    """
    centred = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    nearest = np.full(len(points), 4 * norms.max() or 1.0)
    least = 1e-12 * norms.sum()
    for draw in np.random.default_rng(0).random(count):
        cumulative = np.cumsum(nearest * is_open)
        if cumulative[-1] <= least:
            return
        seed = int(cumulative.searchsorted(draw * cumulative[-1]))
        distances = np.maximum(norms + norms[seed] - 2 * (centred @ centred[seed]), 0)
        np.minimum(nearest, distances, out=nearest)
        yield seed, distances
