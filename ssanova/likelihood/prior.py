"""The pull that draws the λs of an interaction toward each other.

An interaction's components are each too weakly determined to be tuned well alone.
"""

from collections.abc import Callable

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.likelihood.penalty import OFF, Block, Penalty

# In log-likelihood, per squared distance of an offset from its term's mean. On simulated cohorts
# it lowers the distance to the truth by about 5%.
PULL = 0.1


class Pull:
    def __init__(self, penalty: Penalty, is_active: bool) -> None:
        size = len(penalty.components)
        self._form = np.zeros((size, size))
        for term in penalty.terms().values() if is_active else ():
            if len(penalty.components[term.start].marginals) > 1:
                count = term.stop - term.start
                self._form[term, term] = PULL * (np.eye(count) - 1 / count)

    def __call__(self, offsets: FloatArray) -> float:
        offsets = offsets.clip(max=OFF)
        return float(np.vdot(offsets @ self._form, offsets))

    def restrict(self, offsets: FloatArray, block: Block) -> Callable[[FloatArray], float]:
        """As a function of the block's offsets, up to a constant."""
        own = self._form[block.members, block.members]
        if not own.any():
            return lambda _: 0.0
        others = offsets[block.logit].clip(max=OFF)
        others[block.members] = 0
        slope = 2 * self._form[block.members] @ others
        return lambda point: point.dot(own.dot(point) + slope)
