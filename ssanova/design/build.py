"""Expand terms into components: every product of their factors' subspaces."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design.description import Description
from ssanova.design.design import Component, Design, Marginal
from ssanova.design.seasons import Seasons
from ssanova.design.subspaces import subspaces_of
from ssanova.errors import FormulaError
from ssanova.formula import Factor, Term
from ssanova.kernels.mercer import SMOOTH_PARTS, Subspace, count_leading

# By (term, component); one number stands for every component.
Ranks: TypeAlias = Mapping[tuple[str, str], int] | int

# Starting ranks, enough for smooth truths. A fit raises those that prove too low.
_MAIN_RANK = 12
_BY_PARAMETRIC_RANK = 4
_BY_SMOOTH_RANK = 12
_JOINT_FACTOR = 3
# More rows resolve more of an interaction, and to find that out would cost them a second fit.
_PLAIN_N, _GROWTH_WITH_N = 15_000, 1 / 6
# The Hessian of this many coefficients takes a gigabyte.
MOST_COEFFICIENTS = 12_000


def build_design(
    description: Description,
    ranks: Ranks | None = None,
    sigmas: Mapping[str, float] | None = None,
    *,
    terms: Sequence[Term] | None = None,
    penalize_all: bool = False,
    n_functions: int = 1,
    by_group: bool = False,
) -> Design:
    """The design of the formula, or of some `terms` of it, for a model of `n_functions` logits.

    `sigmas` are the widths of Gaussian factors, by label. With `penalize_all`, linear and nominal
    main effects get a λ too. Random terms held `by_group` count as one group toward the limit.
    """
    terms = description.schema.formula.terms if terms is None else terms
    terms = sorted(terms, key=lambda term: _canonical_place(term, description))
    ranks, sigmas = ranks or {}, sigmas or {}
    marginals: list[Marginal] = []
    whole = {
        factor: subspaces_of(factor, description, rank, sigmas.get(factor.label))
        for factor, rank in _marginal_ranks(terms, description, ranks).items()
    }

    seasons = Seasons(description, terms)

    @cache
    def spaces(factor: Factor, rivals: tuple[Factor, ...]) -> list[tuple[int, Subspace]]:
        found, first = seasons.apart(factor, rivals, whole), len(marginals)
        marginals.extend(Marginal(factor.label, factor.names, each.basis) for each in found)
        return list(enumerate(found, first))

    components: list[Component] = []
    start, room = 1, MOST_COEFFICIENTS // n_functions - 1
    for term in terms:
        factors = sorted(term.factors, key=lambda f: (f.kernel.is_random, _places(f, description)))
        own = {f: spaces(f, seasons.beside(f, term)) for f in term.factors}
        for choice in product(*(own[factor] for factor in factors)):
            places, parts = zip(*choice, strict=True)
            kinds = tuple(parts[factors.index(factor)].name for factor in term.factors)
            name = "×".join(kinds)
            smooth = [f for f, part in zip(factors, parts, strict=True) if part.is_smooth]
            rank = _starting_rank(smooth, term, description)
            if rank:
                rank = ranks if isinstance(ranks, int) else ranks.get((term.label, name), rank)
            least_variance = parts[0].least_variance if len(parts) == 1 else 0.0
            rank = len(parts[0].basis.eigenvalues) if least_variance else rank
            indices, eigenvalues, is_whole = _leading_products(
                parts, rank, room, term, n_functions, by_group
            )
            ridge = parts[0].ridge_variance if len(parts) == 1 and not penalize_all else None
            features = places, indices, eigenvalues, start
            components.append(
                Component(term.label, kinds, *features, ridge, rank, is_whole, least_variance)
            )
            start += len(eigenvalues)
            room -= len(eigenvalues) // (
                len(parts[-1].basis.eigenvalues) if by_group and term.is_random else 1
            )
    return Design(tuple(marginals), tuple(components))


def _canonical_place(term: Term, description: Description) -> tuple[bool, int, list[Any]]:
    """Random terms go last, where a layout can hold them by group."""
    return term.is_random, len(term.factors), sorted(_places(f, description) for f in term.factors)


def _places(factor: Factor, description: Description) -> list[Any]:
    return sorted(map(description.place, factor.names))


def _starting_rank(smooth: Sequence[Factor], term: Term, description: Description) -> int:
    if not smooth:
        return 0
    rank = _BY_SMOOTH_RANK if len(smooth) > 1 else _BY_PARAMETRIC_RANK
    rank = round(rank * max(1, description.n / _PLAIN_N) ** _GROWTH_WITH_N)
    rank = _MAIN_RANK if len(term.factors) == 1 else rank
    has_joint = any(factor.kernel.is_joint for factor in smooth)
    return rank * _JOINT_FACTOR if has_joint else rank


def _marginal_ranks(
    terms: Sequence[Term], description: Description, ranks: Ranks
) -> dict[Factor, int]:
    """How many features each factor must supply to its most demanding component."""
    needed = {f: _starting_rank([f], Term((f,)), description) for t in terms for f in t.factors}
    if isinstance(ranks, int):
        return {factor: max(rank, ranks) for factor, rank in needed.items()}
    by_label = {term.label: term for term in terms}
    for (label, name), rank in ranks.items():
        if label in by_label:
            parts = zip(by_label[label].factors, name.split("×"), strict=True)
            smooth = [factor for factor, part in parts if part in SMOOTH_PARTS]
            # Capping each side keeps a product's features near the diagonal, where ridges lie.
            side = rank if len(smooth) == 1 else math.ceil(1.5 * rank ** (1 / (len(smooth) or 1)))
            needed |= {factor: max(needed[factor], side) for factor in smooth}
    return needed


def _leading_products(
    parts: Sequence[Subspace], rank: int, room: int, term: Term, n_functions: int, by_group: bool
) -> tuple[IntArray, FloatArray, bool]:
    """The `rank` largest products of the smooth parts, times every feature of the others."""
    indices, eigenvalues = np.zeros((len(parts), 1), dtype=np.intp), np.ones(1)
    is_whole = True
    for place, part in sorted(enumerate(parts), key=lambda pair: not pair[1].is_smooth):
        own = part.basis.eigenvalues
        size = len(eigenvalues) * len(own)
        if (min(size, rank) if part.is_smooth else size) > room and not (
            by_group and part.name == "random"
        ):
            remedy = "drop interactions, use linear() terms, or merge levels or classes"
            if part.name == "random":
                remedy = f"each of its {size:,} groups is a column, so merge groups or classes"
            raise FormulaError(
                f"with {term.label} the model needs more than the limit of {MOST_COEFFICIENTS:,} "
                f"coefficients ({n_functions} × over {MOST_COEFFICIENTS // n_functions:,} "
                f"columns); {remedy}"
            )
        products = np.outer(eigenvalues, own).ravel()
        # Groups stay in their order, and vary fastest.
        order = np.arange(size) if part.name == "random" else np.argsort(-products, kind="stable")
        if part.is_smooth:
            order = order[: count_leading(products[order], rank)]
            is_whole &= part.is_whole and len(order) == size
        indices, eigenvalues = indices[:, order // len(own)], products[order]
        indices[place] = order % len(own)
    return indices, eigenvalues, is_whole
