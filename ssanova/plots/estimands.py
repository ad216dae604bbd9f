"""The figures of any estimand: curves, surfaces, contrasts and calibration."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ssanova.arrays import FloatArray
from ssanova.errors import DataError, DataWarning, warn
from ssanova.inference.curves import contrast_curve_frame, estimates_at, profiles_by, surface_frame
from ssanova.inference.display import density_frame, of_classes, retyped, shown_as, shown_column
from ssanova.inference.estimand import Estimand, ObservableEstimand
from ssanova.inference.intervals import LIMITS
from ssanova.inference.predictors import Predictors
from ssanova.plots.calibration import calibration_figure
from ssanova.plots.curves import contrast_figure, effect_figure, held_fixed
from ssanova.plots.risk import risk_figure
from ssanova.plots.style import Labels
from ssanova.plots.surfaces import surface_figure
from ssanova.plots.terms import style_of
from ssanova.records import DataRecord


def draw_by_class(
    estimand: Estimand,
    class_mass: FloatArray,
    x: str,
    by: str | None,
    at: Mapping[str, Any] | None,
    stacked: bool,
    classes: Any,
    log: bool,
    level: float,
    labels: Labels,
    ax: Axes | None,
) -> Figure:
    """The classes together, by default the rarest first, in a panel for each value of `by`."""
    predictors, schema = estimand.predictors, estimand.predictors.schema
    rows, panels = profiles_by(predictors, x, by, at)
    if classes is None:
        classes = [estimand.labels[code] for code in class_mass.argsort(kind="stable")]
    frame = of_classes(schema, estimates_at(estimand, rows, level), classes)
    return risk_figure(
        frame[frame["estimate"] > 0] if log else frame,
        shown_as(x),
        style_of(schema, labels),
        stacked=stacked,
        by=panels,
        scale=estimand.name,
        density=_rug(predictors, x),
        log=log,
        ax=ax,
    )


def draw_by_group(
    estimand: Estimand,
    x: str,
    by: str | None,
    at: Mapping[str, Any] | None,
    level: float,
    prediction: bool,
    labels: Labels,
    ax: Axes | None,
) -> Figure:
    """One quantity, with a curve for each value of `by`."""
    predictors = estimand.predictors
    (rows, groups), style = profiles_by(predictors, x, by, at), style_of(predictors.schema, labels)
    return effect_figure(
        estimates_at(estimand, rows, level),
        shown_as(x),
        style,
        scale=style.name(estimand.name),
        by=groups,
        outer=estimates_at(estimand, rows, level, prediction=True) if prediction else None,
        density=_rug(predictors, x),
        ax=ax,
    )


def draw_surface(
    estimand: Estimand,
    x: str,
    y: str,
    at: Mapping[str, Any] | None,
    labels: Labels,
    ax: Axes | None,
) -> Figure:
    schema = estimand.predictors.schema
    frame, style = surface_frame(estimand, x, y, at, 0.95), style_of(schema, labels)
    if frame.duplicated([shown_as(x), shown_as(y)]).any():
        raise DataError(f"at takes one value of each column but {x!r} and {y!r}, not {at!r}")
    maps = [set(f.names) for f in schema.formula.factors if f.kernel.is_map]
    return surface_figure(
        frame,
        shown_as(x),
        shown_as(y),
        density_frame(estimand.predictors, [x, y]),
        style,
        scale=style.name(estimand.name),
        is_map=any({x, y} <= names for names in maps),
        ax=ax,
    )


def draw_contrast(
    estimand: Estimand,
    x: str,
    reference: Any,
    at: Mapping[str, Any] | None,
    scale: str | None,
    classes: Any = None,
    level: float = 0.95,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Figure:
    predictors, schema = estimand.predictors, estimand.predictors.schema
    style, scale = style_of(schema, labels), scale or estimand.usual_contrast
    rows, by = profiles_by(predictors, x, None, at)
    at = {str(name): list(column.drop_duplicates()) for name, column in rows.items()}
    frame = contrast_curve_frame(estimand, x, reference, at=at, scale=scale, level=level)
    typical = [predictors.summaries.variables[x].typical]
    codes = typical if reference is None else predictors.codes(x, reference)
    against = style.settings({shown_as(x): shown_column(schema.variables[x], codes).iloc[0]})
    held = held_fixed(retyped(schema, rows), [shown_as(x), *by], style)
    name = scale.replace("_", " ").capitalize()
    if scale == "odds_ratio" and len(style.classes) > 2:
        name += f" vs {style.name(estimand.functions.reference)}"
    return contrast_figure(
        retyped(schema, of_classes(schema, frame, classes), ("class", *LIMITS)),
        shown_as(x),
        style,
        scale=style.name(scale, name),
        is_ratio=scale != "difference",
        note=f"Against {against}" + (f"; a{held[1:]}" if held.startswith("At") else ""),
        by=by,
        density=_rug(predictors, x),
        ax=ax,
    )


def draw_calibration(
    estimand: ObservableEstimand,
    rows: Any,
    own: DataRecord | None,
    bins: int,
    classes: Any = None,
    level: float = 0.95,
    weights: Any = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Figure:
    """`own` is given if the `rows` are those that were fitted."""
    functions, schema = estimand.functions, estimand.predictors.schema
    outcomes = estimand.outcomes(rows, weights)
    frame = outcomes.calibration(bins, level)
    is_weighted = functions.estimate.score_variance is not None or functions.class_sizes is not None
    if own and weights is None and (is_weighted or own.n != own.n_rows):
        warn(
            "the fit has counts, weights or priors, but each of its rows is counted once here, "
            "so it may look miscalibrated; pass weights=",
            DataWarning,
        )
    if classes is None and len(functions.labels) == 1:
        classes = functions.labels
    scale = "probability" if outcomes.is_probability else "mean"
    frame = of_classes(schema, frame, classes)
    return calibration_figure(frame, style_of(schema, labels), scale=scale, ax=ax)


def _rug(predictors: Predictors, x: str) -> pd.DataFrame | None:
    """A horizon is chosen, not observed, and so has none."""
    return None if x in predictors.times else density_frame(predictors, [x])
