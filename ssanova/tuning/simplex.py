"""Nelder-Mead in a box.

Written on plain lists: a search makes thousands of evaluations of a few microseconds each, and
`scipy.optimize.minimize` spends longer than that on its own bookkeeping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Protocol, TypeVar

Point = list[float]


@dataclass(frozen=True)
class Minimum:
    point: Point
    value: float
    evaluations: int
    converged: bool


def nelder_mead(
    function: Callable[[Point], float],
    start: Sequence[float],
    lower: Sequence[float],
    upper: Sequence[float],
    *,
    step: float = 1.0,
    point_tolerance: float = 0.5,
    value_tolerance: float = 0.0,
    max_evaluations: int = 200,
) -> Minimum:
    """Minimise `function` between `lower` and `upper`, from a simplex with edges of `step`.

    Stops when the vertices lie within `point_tolerance` of the best in every coordinate, or their
    values within `value_tolerance`. Ties go to the older vertex, so a flat function stays put.
    """
    seen: dict[tuple[float, ...], float] = {}

    def vertex(point: Sequence[float]) -> tuple[float, Point]:
        inside = list(map(min, map(max, point, lower), upper))
        if (value := seen.get(key := tuple(inside))) is None:
            value = seen[key] = function(inside)
        return value, inside

    def along(origin: Point, target: Point, fraction: float) -> tuple[float, Point]:
        return vertex([a + fraction * (b - a) for a, b in zip(origin, target, strict=True)])

    simplex = [vertex(start)]
    for axis, x in enumerate(simplex[0][1]):
        moved = list(simplex[0][1])
        has_room = x + step <= upper[axis] or upper[axis] - x >= x - lower[axis]
        moved[axis] += step if has_room else -step
        simplex.append(vertex(moved))

    converged = False
    for _ in range(max_evaluations):
        simplex.sort(key=itemgetter(0))
        (best_value, best), (worst_value, worst) = simplex[0], simplex[-1]
        converged = worst_value - best_value <= value_tolerance or all(
            abs(a - b) <= point_tolerance
            for _, point in simplex[1:]
            for a, b in zip(point, best, strict=True)
        )
        if converged or len(seen) >= max_evaluations:
            break
        centre = [sum(xs) / len(best) for xs in zip(*(p for _, p in simplex[:-1]), strict=True)]
        reflected = along(centre, worst, -1.0)
        if reflected[0] < best_value:
            simplex[-1] = min(reflected, along(centre, worst, -2.0), key=itemgetter(0))
        elif reflected[0] < simplex[-2][0]:
            simplex[-1] = reflected
        else:
            contracted = along(centre, worst, -0.5 if reflected[0] < worst_value else 0.5)
            if contracted[0] < min(reflected[0], worst_value):
                simplex[-1] = contracted
            else:
                simplex[1:] = [along(best, point, 0.5) for _, point in simplex[1:]]
    value, point = min(simplex, key=itemgetter(0))
    return Minimum(point, value, len(seen), converged)


class Scored(Protocol):
    @property
    def score(self) -> float: ...


Trial = TypeVar("Trial", bound=Scored)


def best_trial(
    start: Trial,
    at: Callable[[Trial, Point], Trial],
    lower: Sequence[float],
    upper: Sequence[float],
    **options: Any,
) -> tuple[Trial, bool]:
    """`nelder_mead` over whole fits: the best one, and whether the search converged.

    `start` lies at the origin. `at` gets the best fit so far, from which to start the next.
    """
    best = start

    def score(point: Point) -> float:
        nonlocal best
        trial = at(best, point) if any(point) else start
        best = trial if trial.score < best.score else best
        return trial.score

    found = nelder_mead(score, [0.0] * len(lower), lower, upper, **options)
    return best, found.converged
