"""The figures of a fit's terms and of their tuning, and the words that all its figures use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from ssanova.errors import DataError
from ssanova.formula import Formula, Term
from ssanova.frames import Schema
from ssanova.inference.components import COLUMNS
from ssanova.inference.display import (
    RESULTS,
    density_frame,
    of_classes,
    retyped,
    shown_as,
    shown_column,
)
from ssanova.inference.functions import Functions, LikelihoodFunctions, decomposition
from ssanova.inference.notes import term_notes
from ssanova.inference.predictors import as_list, choice
from ssanova.inference.smoothing import criterion_frame
from ssanova.tuning.record import Tuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style


def style_of(schema: Schema, labels: Labels) -> Style:
    from ssanova.plots.style import Style

    style = Style(schema.response.levels, labels)
    renamed: dict[Any, str] = {
        shown_as(name): style.name(name) for name in RESULTS if name in schema.variables
    }
    response = style.name(schema.response.name)
    codes = (label for label in style.classes if not isinstance(label, str))
    renamed |= {code: style.name(code, f"{response} = {code}") for code in codes}
    return Style(style.classes, {**renamed, **(labels or {})})


def plot(
    functions: Functions,
    terms: str | Sequence[str] | None = None,
    *,
    classes: Any = None,
    overlay: bool | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    simultaneous: bool = False,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw `components`: curves with bands and rugs, surfaces, and the effects of levels.

    Parameters
    ----------
    terms, classes : label or list, optional
        Those to show; by default all.
    overlay : bool, optional
        Whether classes share a panel. By default they do if there would be very many.
    at : mapping, optional
        Values of a third variable at which to slice an interaction.
    level, simultaneous
        Of the bands, as in `components`.
    labels : mapping, optional
        Names to print for variables, terms, classes and levels.
    ax : Axes, optional
        Where to draw, if there is one panel.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> len(fit.plot(labels={"dur": "Duration (years)"}).axes)
    2
    """
    from ssanova.plots.components import components_figure
    from ssanova.plots.views import TermShape

    predictors, schema = functions.predictors, functions.predictors.schema
    notes = term_notes(functions.estimate) if isinstance(functions, LikelihoodFunctions) else {}
    shapes = [
        TermShape(
            term.label,
            _variables(term),
            is_map=[factor.kernel.is_map for factor in term.factors] == [True],
            note=notes.get(term.label, ""),
            groups=next((shown_as(f.names[0]) for f in term.factors if f.kernel.is_random), None),
        )
        for term in _chosen(schema.formula, terms)
    ]
    frame = decomposition(functions, predictors, None, level, simultaneous)
    names, style = {shown_as(name): name for name in schema.variables}, style_of(schema, labels)
    density = cache(lambda columns: density_frame(predictors, [names[each] for each in columns]))
    return components_figure(
        retyped(schema, of_classes(schema, frame, classes), COLUMNS),
        shapes,
        lambda columns: density(tuple(columns)),
        style,
        scale=style.name("effect", f"Effect on {functions.scale(style.name)}"),
        at={
            shown_as(name): shown_column(schema.variables[name], predictors.codes(name, values))
            for name, values in predictors.given(at).items()
        },
        overlay=overlay,
        ax=ax,
    )


def draw_tuning(
    functions: Functions, tuning: Tuning, profile: bool, labels: Labels, ax: Axes | None
) -> Figure:
    from ssanova.plots.tuning import tuning_figure

    schema, profiles = functions.predictors.schema, None
    style = style_of(schema, labels)
    if profile and ax is None and isinstance(functions, LikelihoodFunctions):
        profiles = criterion_frame(functions)
    names = {term.label: style.term(term.label, _variables(term)) for term in schema.formula.terms}
    return tuning_figure(tuning.path, profiles, tuning.criterion, names, style, ax)


def _chosen(formula: Formula, labels: str | Sequence[str] | None) -> list[Term]:
    terms = {term.label: term for term in formula.terms}
    chosen = list(terms) if labels is None else as_list(labels)
    if not chosen:
        raise DataError(f"there is no term of {formula.text!r} to draw")
    return [terms[choice(label, list(terms), "term")] for label in chosen]


def _variables(term: Term) -> tuple[str, ...]:
    return tuple(dict.fromkeys(shown_as(name) for factor in term.factors for name in factor.names))
