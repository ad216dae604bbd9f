"""What the user probably meant."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from ssanova.formula.syntax import Chain, Invocation
from ssanova.formula.tokens import Mistake, Place, quote, shorten

_LISTED = 8  # names in a message

_SMOOTH = "a numeric variable is a spline already, with no basis or size to choose, so write {x}"
_NOMINAL = "write nominal({x})"
_PMIN_PMAX = "for the smaller or larger value in each row write pmin() or pmax()"
_HABITS = {
    **dict.fromkeys(("bs", "ns", "cr", "rcs", "poly", "pspline", "lo"), _SMOOTH),
    **dict.fromkeys(("factor", "as.factor", "f"), _NOMINAL),
    **dict.fromkeys(("min", "max", "minimum", "maximum"), _PMIN_PMAX),
    **dict.fromkeys(
        ("scale", "center", "standardize"), "a term's shape does not depend on units, so write {x}"
    ),
    "s": _SMOOTH + "; cyclic smooths are periodic({x}, period=...), random effects random({x})",
    "ti": "write {interaction} for the pure interaction, beside its main effects",
    **dict.fromkeys(("te", "t2"), "write {product} for the main effects and their interaction"),
    "ordered": "write ordinal({x})",
    "l": "write linear({x})",
    "ln": "write log({x})",
    "cut": "write {x} for a smooth effect, or make the groups a column of the data",
    "Q": "put the column's name in backticks",
    "cbind": "for successes out of a total, put the successes on the left and pass trials=",
    "Surv": "use competing_risks, with the cause on the left and the follow-up as time=",
    "strata": "write nominal({x}) for an effect, and nominal({x})*time, with the name of your "
    "time, for a baseline hazard in each stratum; strata= is for a survey design",
    "tt": "write {x} + {x}:time, with the name of your time, for an effect that changes",
    "frailty": "write random({x})",
    "cluster": "write random({x}) for random intercepts, or pass cluster= for a survey design",
}


def listing(names: Iterable[str]) -> str:
    shown = list(names)
    rest = f" and {len(shown) - _LISTED:,} more" if len(shown) > _LISTED else ""
    return ", ".join(map(shorten, shown[:_LISTED])) + rest


def unknown_column(place: Place, name: str, columns: Collection[str]) -> Mistake:
    problem = f"the data has no column {shorten(name)!r}"
    if (nearest := _nearest(name, columns)) is not None:
        return Mistake(place, f"{problem}; did you mean {shorten(quote(nearest))}?")
    return Mistake(place, f"{problem}; it has {listing(map(quote, columns)) or 'none'}")


def unknown_function(call: Invocation, known: Collection[str]) -> Mistake:
    name = call.function.excerpt
    problem = f"unknown function {name}()"
    bare = name.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
    if bare in _HABITS:
        parts = [argument.place.excerpt for argument in call.arguments[:_LISTED]] or ["x"]
        if bare == "s" and len(parts) > 1 and not parts[1].isdigit():
            remedy = f"write thinplate({', '.join(parts)}), or {'*'.join(parts)} if units differ"
        else:
            remedy = _HABITS[bare].format(
                x=parts[0], interaction=":".join(parts), product="*".join(parts)
            )
    elif (nearest := _nearest(bare, known)) is not None:
        remedy = f"did you mean {nearest}()?"
    else:
        remedy = f"compute it as a column of the data, or use one of {', '.join(known)}"
    return Mistake(call.function, f"{problem}; {remedy}")


def misplaced_operator(chain: Chain, operator: str) -> Mistake:
    """For an operator of arithmetic that stands between terms."""
    text = chain.place.excerpt
    if operator == "|":
        group = chain.operands[-1].place.excerpt
        remedy = f"write random({group}) for intercepts, linear(x)*random({group}) for slopes too"
    elif operator == "/":
        remedy = f"write I({text}) for a ratio, or a*b - b for b nested in a"
    else:
        remedy = f"write I({text}) to compute a variable"
    return Mistake(chain.place, f"{operator!r} does not join terms; {remedy}")


def backtick_advice(mistake: Mistake, columns: Iterable[str]) -> str:
    """A reminder, if the mistake begins in a column's name that was written without backticks."""
    formula, start, _ = mistake.place
    for name in sorted(columns, key=len, reverse=True):
        quoted = quote(name)
        around = formula[max(start + 1 - len(name), 0) : start + len(name)]
        # A column called 2 is not meant by every number that holds that digit.
        is_here = name == mistake.place.text if name.isdigit() else name.strip() and name in around
        if is_here and quoted != name and quoted not in formula and quoted not in str(mistake):
            return f"\nto use the column {shorten(name)!r}, write {shorten(quoted)}"
    return ""


def _nearest(name: str, candidates: Iterable[str]) -> str | None:
    by_folded = {shorten(candidate).strip().casefold(): candidate for candidate in candidates}
    matches = get_close_matches(shorten(name).strip().casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None
