"""Where to put landmarks: among the data, and on nobody's row.

Points are (rows, coordinates), distinct, and in an order that does not depend on the data's.
"""

from collections.abc import Iterator

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.measure import FEWEST_PEOPLE

# Ties between neighbours go to the earlier point by this margin, and not to rounding error.
_TIE_BREAK = 1e-3
_CANDIDATES_A_LANDMARK = 4
_NEIGHBOURS, _REACH = 4, 0.5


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
    handicap = np.where(is_common, np.inf, 1 + _TIE_BREAK * np.arange(len(points)) / len(points))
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
    """The landmarks, made up to `count` by points between and beyond them.

    These come from the landmarks alone, and so show nothing more of the rows.
    """
    n_known, n_more = len(landmarks), count - len(landmarks)
    if n_more <= 0 or n_known < 2:
        return landmarks
    steps = landmarks - landmarks[:, None]
    distances = np.einsum("ijk,ijk->ij", steps, steps)
    distances *= 1 + _TIE_BREAK * np.arange(n_known) / n_known
    nearest = np.argsort(distances, axis=1)[:, 1 : _NEIGHBOURS + 1, None]
    shape = n_known, -(-_CANDIDATES_A_LANDMARK * n_more // n_known), nearest.shape[1]
    mixtures = np.random.default_rng(0).normal(0, _REACH, shape)
    moved = landmarks[:, None] + mixtures @ np.take_along_axis(steps, nearest, 1)
    candidates = moved.reshape(-1, landmarks.shape[1])
    return np.vstack([landmarks, candidates[spread_out(candidates, n_more)]])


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
