"""The fixed priors under which a term is tested, and how much each counts."""

from collections.abc import Sequence

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Component

# Each reference frees this many times more features than the last, and counts this much less.
_GROWTH, _DISCOUNT = 4, 0.5


def is_parametric(component: Component) -> bool:
    """Even under `select`, which gives these a λ."""
    return component.parts in (("linear",), ("nominal",))


def references(information: FloatArray, components: Sequence[Component]) -> list[FloatArray]:
    """Their precisions, from stiff to flexible. Levels alone have one that shrinks, and none."""
    if all(map(is_parametric, components)):
        return [_reference(information, components, 1, True), np.zeros(len(information))]
    sizes = [len(c.eigenvalues) for c in components if not is_parametric(c) and not c.is_random]
    freed = [1]
    while freed[-1] * _GROWTH <= max(sizes, default=0):
        freed.append(freed[-1] * _GROWTH)
    return [_reference(information, components, count, False) for count in freed]


def reference_weights(components: Sequence[Component], inflations: FloatArray) -> FloatArray:
    """Levels have the GLM's test, but for as far as heavy tails drown it in the small ones."""
    if all(map(is_parametric, components)):
        return np.array([inflations[-1] - 1, 1])
    return np.asarray(_DISCOUNT ** np.arange(len(inflations)))


def _reference(
    information: FloatArray, components: Sequence[Component], freed: int, shrinks_all: bool
) -> FloatArray:
    """The precision that shrinks about the `freed`-th feature of each component by half."""
    starts = np.cumsum([0, *(len(c.eigenvalues) for c in components)]).tolist()
    diagonal = information.diagonal().reshape(-1, starts[-1]).clip(0)
    reference = np.zeros_like(diagonal)
    for component, start in zip(components, starts, strict=False):
        if shrinks_all or not is_parametric(component):
            rho = component.eigenvalues
            own = slice(start, start + len(rho))
            signals = np.sort(diagonal[:, own] * rho, axis=1)[:, ::-1]
            reference[:, own] = signals[:, [min(freed, len(rho)) - 1]] / rho
    return reference.ravel()
