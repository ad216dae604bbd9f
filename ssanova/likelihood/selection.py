"""Drop the terms that the criterion can do without."""

import numpy as np

from ssanova.likelihood.newton import NEWTON_TOLERANCE
from ssanova.likelihood.search import LambdaSearch, SearchPoint

# What a term must gain, in log-likelihood. A noise variable clears this about one time in twenty;
# the criterion alone, which asks for no margin, keeps one in three.
_LEAST_MARGIN = 1.5
_MARGIN_PER_LOG_N = 0.25


def drop_terms(search: LambdaSearch, here: SearchPoint) -> SearchPoint:
    """Remove weak terms one at a time, the weakest first, and tune those that are left."""
    k = len(here.offsets)
    margin = max(_LEAST_MARGIN, _MARGIN_PER_LOG_N * np.log(search.criterion.n)) * np.sqrt(k)

    def without(position: SearchPoint, term: slice) -> SearchPoint:
        offsets = position.offsets.copy()
        offsets[:, term] = np.inf
        return search.predict(here.refit, offsets)

    position = here
    for term in sorted(search.penalty.terms().values(), key=lambda t: without(here, t).score):
        reduced = without(position, term)
        if reduced.score < position.score + margin:
            position = reduced
    if position is here:
        return here
    return search.run(search.visit(position.offsets, position.coefficients, NEWTON_TOLERANCE))
