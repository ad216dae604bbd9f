"""Backward selection, on scores whose best subset is known."""

from itertools import combinations

import numpy as np
import pytest

from ssanova.tuning.selection import select_backward

MARGIN = 2.0


def select(score, terms):
    def drop_weakest(_, kept):
        weakest = min(kept, key=lambda term: score({*kept} - {term}))
        return {*kept} - {weakest}, [weakest]

    def beats(larger, smaller, count):
        return score(larger) + count * MARGIN <= score(smaller)

    return select_backward({*terms}, terms, drop_weakest, beats)


@pytest.mark.parametrize("seed", range(10))
def test_independent_terms_give_the_best_of_all_subsets(seed):
    gains = dict(zip("abcdef", np.random.default_rng(seed).exponential(3, 6), strict=True))

    def score(kept):
        return -sum(gains[term] for term in kept)

    subsets = ({*each} for size in range(7) for each in combinations(gains, size))
    assert select(score, gains) == min(subsets, key=lambda kept: score(kept) + MARGIN * len(kept))


def test_one_of_two_copies_stays_and_noise_goes():
    def score(kept):
        return -50.0 * bool(kept & {"a", "b"}) - 0.5 * ("noise" in kept)

    assert select(score, ["a", "b", "noise"]) in ({"a"}, {"b"})
