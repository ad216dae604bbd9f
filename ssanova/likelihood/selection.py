"""Drop the terms that the criterion can do without."""

from collections.abc import Sequence

import numpy as np

from ssanova.likelihood.search import LambdaSearch, SearchPoint
from ssanova.tuning.selection import select_backward

# What a term must gain, in log-likelihood. A noise variable clears this about one time in twenty;
# the criterion alone, which asks for no margin, keeps one in three.
_LEAST_MARGIN = 1.5
_MARGIN_PER_LOG_N = 0.25


def selection_margin(n: float, n_functions: int) -> float:
    return float(max(_LEAST_MARGIN, _MARGIN_PER_LOG_N * np.log(n)) * np.sqrt(n_functions))


def drop_terms(search: LambdaSearch, here: SearchPoint) -> SearchPoint:
    """Remove weak terms one at a time, the weakest first, and tune those that are left."""
    margin = selection_margin(search.criterion.n, len(here.offsets))

    needed = {each.term for each in search.penalty.components if each.least_variance}
    terms = {term: own for term, own in search.penalty.terms().items() if term not in needed}

    def without(position: SearchPoint, term: str) -> SearchPoint:
        offsets = position.offsets.copy()
        offsets[:, terms[term]] = np.inf
        return search.predict(here.refit, offsets)

    effects, components = search.criterion.effects, search.penalty.components
    noise = {term: effects.noise(components[own]) for term, own in terms.items()}
    costs = {term: (without(here, term).score - here.score) / noise[term] for term in terms}

    def drop_weakest(position: SearchPoint, kept: Sequence[str]) -> tuple[SearchPoint, list[str]]:
        """A term's cost seldom falls as others go, so only the least is brought up to date."""
        reduced = {}
        while (term := min(kept, key=costs.__getitem__)) not in reduced:
            reduced[term] = without(position, term)
            costs[term] = (reduced[term].score - position.score) / noise[term]
        return reduced[term], [term]

    def beats(larger: SearchPoint, smaller: SearchPoint, count: int) -> bool:
        """`count` may take in terms that `smaller` has too, which it has yet to drop."""
        kept = [term for term, own in terms.items() if np.isfinite(larger.offsets[0, own.start])]
        kept.sort(key=lambda term: np.isfinite(smaller.offsets[0, terms[term].start]))
        return bool(
            larger.score + margin * sum(map(noise.__getitem__, kept[:count])) <= smaller.score
        )

    position = select_backward(here, terms, drop_weakest, beats)
    if position is here:
        return here
    return search.run(search.visit(position.offsets, position.coefficients))
