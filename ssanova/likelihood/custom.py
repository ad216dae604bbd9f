"""Search the λs by a user's function, which has no quadratic model: every vertex is a refit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.penalty import OFF, LambdaBlock
from ssanova.likelihood.solving import TunedFit
from ssanova.tuning.simplex import Point, nelder_mead

_MOST_SWEEPS = 10
_POINT_TOLERANCE = 0.25
# The function's scale is unknown, so a sweep is judged against the sweeps before it.
_LEAST_SHARE_OF_GAIN = 0.02


def search_by(
    function: Callable[[Estimate], float], solution: TunedFit, *, is_fixed: bool
) -> TunedFit:
    """Descend from `solution`, by Nelder-Mead on each block of λs, unless they are fixed."""
    search, penalty = solution.search, solution.search.penalty
    first = value = function(solution.estimate())
    search.path, search.evaluations = [(solution.position.offsets, value)], 0

    def moved(block: LambdaBlock, point: Point) -> TunedFit:
        return replace(solution, position=search.moved(solution.position, block, point))

    search.converged = False
    for _ in range(_MOST_SWEEPS):
        before = value
        for block in [] if is_fixed else search.free_blocks(solution.position):
            start = solution.position.offsets[block.logit, block.members]
            found = nelder_mead(
                lambda point, block=block: function(moved(block, point).estimate()),  # type: ignore[misc]
                start.tolist(),
                penalty.lowest[block.logit, block.members].tolist(),
                np.full(len(start), OFF).tolist(),
                step=2.0,
                point_tolerance=_POINT_TOLERANCE,
            )
            search.evaluations += found.evaluations
            if found.value < value:
                solution, value = moved(block, found.point), found.value
        search.path.append((solution.position.offsets, value))
        if before - value <= _LEAST_SHARE_OF_GAIN * (first - value):
            search.converged = True
            break
    return replace(solution, position=replace(solution.position, value=value))
