"""A sandwich where few clusters decide a coefficient.

The fit follows those clusters, so their scores understate their noise, and rest on few degrees of
freedom. Both are found from the clusters' own Hessians, for independent noise plus a level
of each cluster (Bell and McCaffrey 2002; Imbens and Kolesár 2016).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from ssanova.algebra import BlockMatrix, System
from ssanova.arrays import FloatArray, IntArray
from ssanova.design.clusters import Clusters, cluster_keys
from ssanova.inference.uncertainty.adjusted_terms import solve_definite
from ssanova.likelihood.estimate import Estimate, Sandwich
from ssanova.losses import Loss
from ssanova.table import Table

# Further clusters are added to so many. What few of them decide, few of the bundles decide too.
_MOST_BUNDLES = 64
_MOST_COEFFICIENTS = 192  # the least shrunk; the work grows as their cube
# In 1/df, at which a 5% test has a size of 5.7%. Below it errors are left as other software gives
# them, and at twice it they are corrected in full.
_HARMLESS = 0.025
# A variance that is short by a small share b needs 2b/(1 + 1.96²) more of 1/df, at 95%.
PER_SHORTFALL = 2 / (1 + 1.96**2)
_UNSEEN = 1e-4  # of a variance. Where the scores show less of it, the model's stands in.
_FAINT = 1e-10


class _Imprint(NamedTuple):
    """What some noise does to each coefficient."""

    whole: FloatArray  # the variance that it gives it
    among: FloatArray  # (coefficients, bundles, bundles): the covariance of their scores at the fit

    @property
    def seen(self) -> FloatArray:
        """What the usual sandwich expects."""
        n = self.among.shape[1]
        return np.asarray(np.einsum("jbb->j", self.among).clip(0) * n / (n - 1))

    def plus(self, other: "_Imprint", multiple: float) -> "_Imprint":
        return _Imprint(self.whole + multiple * other.whole, self.among + multiple * other.among)


def allowing_for_leverage(
    sandwich: Sandwich, loss: Loss, estimate: Estimate, clusters: Clusters | None
) -> Sandwich:
    places = _least_shrunk(estimate)
    system = System(estimate.marginal_expansion[0], estimate.precision)
    scores, hessians = _by_bundle(loss, estimate, system, places, clusters)
    # Terms that repeat each other would else leave a direction of rounding errors alone.
    n, faint = len(scores), np.diag(_FAINT * np.abs(estimate.hessian.dense.diagonal()[places]))
    hessians = hessians + faint / n
    noise, penalized = hessians.sum(axis=0), system.information[np.ix_(places, places)] + faint
    penalized += np.diag(estimate.precision[places])
    inverse = solve_definite(penalized, np.eye(len(places)))

    # From here, all is of the coefficients, and over the variance that independent rows give them.
    sizes = np.sqrt(np.sum(noise @ inverse * inverse, axis=0).clip(1e-300))
    directions, blocks = inverse / sizes, _component_numbers(estimate)[places]
    seen = np.var(scores @ directions, axis=0, ddof=1) * n
    pulls = hessians @ directions
    model = _of_independent_rows(pulls, directions, inverse)
    if n == sandwich.n_clusters:  # clusters that are bundled share no level
        constants = np.flatnonzero(blocks == 0)
        levels = _of_levels(pulls, constants, hessians[:, constants] @ inverse)
        excess = (seen / estimate.dispersion - model.seen)[constants].sum()
        foreseen = (levels.seen + _UNSEEN * levels.whole)[constants].sum()
        model = model.plus(levels, max(excess / foreseen, 0.0))

    unseen = _UNSEEN * model.whole
    lost = (model.whole - model.seen).clip(0)
    spread = np.square(model.among).sum(axis=(1, 2)) / ((model.seen + unseen) * (n - 1) / n) ** 2
    extra = (spread.clip(max=1) - 1 / (n - 1)).clip(0)
    same = np.equal.outer(blocks, blocks)
    harm = extra + PER_SHORTFALL * lost / (model.seen + unseen)
    taken = (np.max(same * harm, axis=1) / _HARMLESS - 1).clip(0, 1)
    if not taken.any():
        return sandwich
    # What is hidden of a component has the design effect of what is seen of it. The less that is,
    # the nearer to the model's is the least that is believed.
    effects = np.maximum(
        same @ seen / (same @ (model.seen + unseen)),
        estimate.dispersion * (same @ lost) / (same @ model.whole),
    )
    # The usual factor of n/(n − 1) makes up for what the clusters hide in common.
    apart = (pulls - pulls.mean(axis=0)).transpose(0, 2, 1) @ np.linalg.cholesky(inverse)
    hidden = np.tensordot(apart, apart, ((0, 2), (0, 2))) + _FAINT * np.eye(len(places))

    def of_scores(multiples: FloatArray) -> FloatArray:
        moves = np.zeros((len(sandwich.meat), len(places)))
        moves[places] = penalized * (sizes * np.sqrt(taken * multiples))
        return np.asarray(moves @ hidden @ moves.T)

    meat = sandwich.meat + of_scores(effects * (same @ lost) / (same @ hidden.diagonal()))
    return replace(sandwich, meat=meat, unsteadiness=of_scores(extra / hidden.diagonal()))


def _of_independent_rows(
    pulls: FloatArray, directions: FloatArray, inverse: FloatArray
) -> _Imprint:
    """`pulls` are each bundle's Hessian times the `directions`."""
    by_direction = pulls.transpose(2, 0, 1)
    own = np.einsum("jbi,ij->jb", by_direction, directions)
    shared = by_direction @ inverse @ by_direction.transpose(0, 2, 1)
    return _Imprint(own.sum(axis=1), own[:, None] * np.eye(len(pulls)) - shared)


def _of_levels(pulls: FloatArray, constants: IntArray, moves: FloatArray) -> _Imprint:
    """Of a unit shift of each function in each bundle, which `moves` the fit so."""
    n, size, _ = pulls.shape
    whole, among = np.zeros(size), np.zeros((size, n, n))
    for constant, own in zip(constants, moves.transpose(1, 2, 0), strict=True):
        direct = pulls[:, constant].T
        left = direct[:, None] * np.eye(n) - pulls.transpose(2, 0, 1) @ own
        whole += np.square(direct).sum(axis=1)
        among += left @ left.transpose(0, 2, 1)
    return _Imprint(whole, among)


def _component_numbers(estimate: Estimate) -> IntArray:
    """Of each dense coefficient. The constants have 0."""
    layout = estimate.layout
    numbers = np.zeros(layout.n_dense, np.intp)
    for number, component in enumerate(layout.dense_design.components, 1):
        numbers[layout.places[:, component.columns]] = number
    return numbers


def _least_shrunk(estimate: Estimate) -> IntArray:
    """Each component's first come first, so a factor of many levels leaves room for the rest."""
    numbers = _component_numbers(estimate)
    order = np.lexsort((-estimate.edf[: len(numbers)], numbers))
    ranks = np.arange(1, len(order) + 1) - np.searchsorted(numbers[order], numbers[order])
    chosen = np.argsort(-estimate.edf[order] / ranks, kind="stable")[:_MOST_COEFFICIENTS]
    return np.sort(order[chosen])


def _by_bundle(
    loss: Loss, estimate: Estimate, system: System, places: IntArray, clusters: Clusters | None
) -> tuple[FloatArray, FloatArray]:
    """One pass: the score and the Hessian in these coefficients, of each bundle that has rows."""
    cut, family, layout = loss.cut, loss.family, loss.layout
    by_function, size = estimate.by_function, len(places)
    number: Callable[[Table], IntArray] = cluster_keys  # of rows that are each alone
    if clusters:  # in their own order, bundles would have like responses
        shuffled = np.random.default_rng(0).permutation(len(clusters))
        number = replace(clusters, places=shuffled[clusters.places]).of_rows

    def of_blocks(table: Table) -> Iterator[FloatArray]:
        for rows in cut(table):
            mass, f = rows.table.mass, rows.predict(by_function) + family.shift(rows.table.offset)
            at = family.derivatives(f, rows.table)
            hessian = BlockMatrix.of_functions(
                layout,
                lambda a, b: rows.gram(at.weight(a, b) * mass),  # noqa: B023
                family.is_separable,
            )
            score = system.reduce(layout.flat(rows.project(at.residual * mass)))
            dense = system.reduced(hessian) if system.groups else hessian.dense
            yield np.vstack([score[places], dense[np.ix_(places, places)]])

    def of_part(table: Table) -> FloatArray:
        bundles = (number(table) % _MOST_BUNDLES).astype(np.uint8)
        order = bundles.argsort(kind="stable")
        ends = np.searchsorted(bundles[order], np.arange(_MOST_BUNDLES + 1))
        sums = np.zeros((_MOST_BUNDLES, size + 1, size))
        for bundle, (start, end) in enumerate(pairwise(ends)):
            if start < end:
                sums[bundle] = reduce(add, of_blocks(table.take(order[start:end])))
        return sums

    sums = loss.data.source.reduce(of_part)
    sums = sums[sums.any(axis=(1, 2))]
    return sums[:, 0], sums[:, 1:]
