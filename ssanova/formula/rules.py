"""The rules that make a set of terms a model."""

from typing import TypeAlias

from ssanova.formula.algebra import Expansion
from ssanova.formula.expressions import written
from ssanova.formula.terms import Factor, Formula, Term
from ssanova.formula.tokens import Mistake, Place, shorten

# A term's variables, factor by factor, whatever their kernels and order.
_Effect: TypeAlias = frozenset[frozenset[str]]


def check_model(formula: Formula, expansion: Expansion, response_place: Place) -> None:
    """Raise a `Mistake` at the first rule that is broken."""
    _check_response(formula, expansion, response_place)
    for term, place in expansion.terms.items():
        if len(term.factors) > 1:
            _check_interaction(term, place)
    _check_distinct(expansion)
    _check_removals(expansion)
    _check_lower_terms(expansion)


def _effect(factors: tuple[Factor, ...]) -> _Effect:
    return frozenset(frozenset(factor.names) for factor in factors)


def _written(factors: tuple[Factor, ...], operator: str = ":") -> str:
    parts = (written(f.variables[0]) if f.kernel == "auto" else f.label for f in factors)
    return shorten(operator.join(parts))


def _check_response(formula: Formula, expansion: Expansion, response_place: Place) -> None:
    """A response may share some of its columns, as in I(after - before) ~ before, but not all."""
    own = set(formula.response.columns)
    if own <= set(formula.columns):
        places = (
            place
            for term, place in expansion.terms.items()
            if any(own.intersection(v.columns) for f in term.factors for v in f.variables)
        )
        raise Mistake(
            next(places, response_place),
            f"the response {shorten(formula.response.label)!r} is also among the predictors; "
            "take it off the right side",
        )


def _check_interaction(term: Term, place: Place) -> None:
    seen: set[str] = set()
    for factor in term.factors:
        if factor.kernel == "random":
            raise Mistake(
                place,
                f"{shorten(factor.label)} can only be a main effect; "
                "for effects that differ by group, use nominal() in the interaction",
            )
        if repeated := seen.intersection(factor.names):
            raise Mistake(
                place,
                f"{_written(term.factors)} has the same variable twice: {shorten(min(repeated))!r}",
            )
        seen.update(factor.names)


def _check_distinct(expansion: Expansion) -> None:
    main_effects: dict[_Effect, Term] = {}
    labels: dict[str, Term] = {}
    for term, place in expansion.terms.items():
        if len(term.factors) == 1:
            other = main_effects.setdefault(_effect(term.factors), term)
            if other is not term:
                first, second = _written(other.factors), _written(term.factors)
                raise Mistake(
                    place,
                    f"{first} and {second} are main effects of the same variable; "
                    f"keep one, or remove the other with - {first}",
                )
        if labels.setdefault(term.label, term) is not term:
            raise Mistake(
                place, f"two terms would be called {shorten(term.label)!r}; rename the column"
            )


def _check_removals(expansion: Expansion) -> None:
    """`gaussian(.) - id` looks as if it left id out, and would not."""
    removed = {
        term.factors[0].names[0]: place
        for term, place in expansion.removed.items()
        if len(term.factors) == 1 and term.factors[0].kernel == "auto"
    }
    for term in expansion.terms:
        factor, *others = term.factors
        if others or factor.kernel == "auto":
            continue
        for name, variable in zip(factor.names, factor.variables, strict=True):
            if name in removed and len(factor.variables) > 1 and "(." in factor.label:
                raise Mistake(
                    removed[name],
                    f"'-' removes whole terms, so {shorten(name)!r} would stay in "
                    f"{shorten(factor.label)}; write {factor.kernel}(. - {written(variable)})",
                )


def _check_lower_terms(expansion: Expansion) -> None:
    accounted = {_effect(term.factors) for term in (*expansion.terms, *expansion.removed)}
    checked: set[_Effect] = set()
    for term, place in expansion.terms.items():
        pending = [term.factors]
        while pending:
            factors = pending.pop()
            for index in range(len(factors) if len(factors) > 1 else 0):
                lower = factors[:index] + factors[index + 1 :]
                if (effect := _effect(lower)) in checked:
                    continue
                if effect not in accounted:
                    product = _written(term.factors, "*")
                    raise Mistake(
                        place,
                        f"{_written(term.factors)} is a pure interaction, and its lower term "
                        f"{_written(lower)} is missing; write {product} for all the lower terms, "
                        f"or {product} - {_written(lower)} to leave that one out on purpose",
                    )
                checked.add(effect)
                pending.append(lower)
