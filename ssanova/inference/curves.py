"""Any estimand, its contrasts and its slopes along one column, the others held fixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import DataError
from ssanova.frames import read_new
from ssanova.frames.survey import MAX_LEVELS
from ssanova.inference.contrasts import contrast, contrast_frame
from ssanova.inference.display import of_classes, retyped, shown_as
from ssanova.inference.estimand import Estimand
from ssanova.inference.grids import column_name, evenly_chosen, read_at
from ssanova.inference.intervals import LIMITS, intervals
from ssanova.inference.predictors import Predictors, as_list

# Of the range or, as a logarithm bends fastest near zero, of the value itself: small against the
# finest detail of any fit, large against rounding error.
_STEP = 1e-6
_LEAST_VALUE = 1e-4  # of the range
_LEAST_ROUNDINGS = 64


def profiles_by(
    predictors: Predictors, x: str, by: str | None, at: Mapping[str, Any] | None
) -> tuple[pd.DataFrame, list[str]]:
    """Rows along `x` at each level or quartile of `by`, and the other columns that vary."""
    at, variables = predictors.distinct(at), predictors.schema.variables
    predictors.profiles([x], {} if by is None else {by: []})  # refuses what is not a column
    if by == x:
        raise DataError(f"by must be another variable than x, not {x!r} again")
    if by is not None and by not in at:
        quartiles = predictors.summaries.variables[by].quartiles
        codes = evenly_chosen(np.arange(len(variables[by].levels)), MAX_LEVELS)
        at[by] = variables[by].decode(codes if variables[by].levels else np.unique(quartiles))
    if x in at:
        at[x] = variables[x].decode(np.unique(predictors.codes(x, at[x])))
    varying = [name for name in at if name != x and (name == by or len(as_list(at[name])) > 1)]
    return predictors.profiles([x], at), [shown_as(name) for name in varying]


def risk_curves(
    estimand: Estimand,
    x: str,
    by: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Each class's probability along the column `x`, with intervals.

    Parameters
    ----------
    x : str
    by : str, optional
        A column to take at each of its levels or quartiles, or at the values in `at`.
    at : mapping, optional
        A value, or several, for any column, `x` included. The others are at their medians or
        commonest levels.
    level : float

    Returns
    -------
    DataFrame
        `class`, the model's columns, `estimate`, `lower`, `upper`.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> list(fit.risk_curves("dur").columns)
    ['class', 'dur', 'gly', 'estimate', 'lower', 'upper']
    """
    return effect_curves(estimand, x, by, at=at, level=level)


def effect_curves(
    estimand: Estimand,
    x: str,
    by: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    prediction: bool = False,
) -> pd.DataFrame:
    """The mean along the column `x`, on the scale of the response, with intervals.

    Parameters
    ----------
    x : str
    by : str, optional
        A column to take at each of its levels or quartiles, or at the values in `at`.
    at : mapping, optional
        A value, or several, for any column, `x` included. The others are at their medians or
        commonest levels.
    level, prediction
        As in `intervals`.

    Returns
    -------
    DataFrame
        `class` (the response's name), the model's columns, `estimate`, `lower`, `upper`.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.regression("upo3 ~ sbtp + ibht", ssanova.datasets.ozone())
    >>> list(fit.effect_curves("sbtp").columns)
    ['class', 'sbtp', 'ibht', 'estimate', 'lower', 'upper']
    """
    return estimates_at(estimand, profiles_by(estimand.predictors, x, by, at)[0], level, prediction)


def estimates_at(
    estimand: Estimand, rows: pd.DataFrame, level: float, prediction: bool = False
) -> pd.DataFrame:
    """Intervals, class by class, beside the rows that they are for."""
    schema, frame = (
        estimand.predictors.schema,
        intervals(estimand, rows, level, prediction=prediction),
    )
    frame = of_classes(schema, frame, frame["class"].unique())
    variables = retyped(schema, rows).iloc[frame["row"]].set_axis(frame.index)
    parts = [frame[["class"]], variables, frame[list(LIMITS)]]
    return pd.concat(parts, axis=1).reset_index(drop=True)


def effect_surface(
    estimand: Estimand, x: str, y: str, *, at: Mapping[str, Any] | None = None, level: float = 0.95
) -> pd.DataFrame:
    """As `effect_curves`, over a grid of two columns.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.regression("upo3 ~ sbtp * ibht", ssanova.datasets.ozone())
    >>> fit.effect_surface("sbtp", "ibht").shape
    (1600, 6)
    """
    if x == y:
        raise DataError(f"x and y must be different variables, not both {x!r}")
    predictors = estimand.predictors
    return estimates_at(estimand, predictors.profiles([x, y], predictors.distinct(at)), level)


def contrast_curve(
    estimand: Estimand,
    x: str,
    reference: Any = None,
    *,
    at: Mapping[str, Any] | None = None,
    scale: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The contrast of each value of the column `x` against one value of it.

    Parameters
    ----------
    x : str
    reference : optional
        By default the median, or the commonest level.
    at : mapping, optional
        As in `profiles`. It may give the values of `x` too.
    scale, level
        As in `contrast`.

    Returns
    -------
    DataFrame
        `class`, `x` under its own name, any column that `at` varies, `estimate`, `lower`,
        `upper`.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> list(fit.contrast_curve("gly", 10).columns)
    ['class', 'gly', 'estimate', 'lower', 'upper']
    """
    predictors = estimand.predictors
    rows = predictors.profiles([x], at)
    if reference is None:
        typical = predictors.summaries.variables[x].typical
        reference = predictors.schema.variables[x].decode([typical])[0]
    if pd.api.types.is_list_like(reference) or pd.isna(reference):
        raise DataError(f"reference must be one value of {x!r}, not {reference!r}")
    contrasts = contrast(estimand, rows, _with(rows, x, reference), scale, level)
    return _beside(rows, x, at, contrasts)


def slopes(
    estimand: Estimand,
    x: str,
    *,
    at: Mapping[str, Any] | None = None,
    scale: str = "response",
    level: float = 0.95,
) -> pd.DataFrame:
    """The change for each unit of the column `x` (a day, for dates), along its range.

    `scale` is as in `intervals`; the rest, and the result, are as in `contrast_curve`.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> bool(fit.slopes("gly", at={"gly": 12}, scale="link")["lower"].item() > 0)
    True
    """
    estimand = estimand.on_scale(scale)
    schema, rows = estimand.predictors.schema, estimand.predictors.profiles([x], at)
    variable, summary = schema.variables[x], estimand.predictors.summaries.variables[x]
    if variable.is_categorical or summary.upper == summary.lower:
        what = "categorical; compare its levels with contrast_curve"
        raise DataError(f"{x!r} has no slope, as it is {what if variable.levels else 'constant'}")
    points, width = variable.encode(rows[x]), summary.upper - summary.lower
    least = _LEAST_VALUE * width if variable.kind == "number" else width
    sizes = np.abs(points)
    step = np.maximum(_STEP * sizes.clip(least, width), _LEAST_ROUNDINGS * np.spacing(sizes))
    # Not past the ends of the range, where a computed variable may be undefined.
    upper = np.minimum(points + step, np.maximum(points, summary.upper))
    lower = np.maximum(points - step, np.minimum(points, summary.lower))
    above, below = (_with(rows, x, variable.decode(end)) for end in (upper, lower))
    pair = estimand.read(above), read_new(schema, below)
    differences = contrast_frame(estimand, *pair, "difference", level)
    # Dates and durations were rounded on the way.
    steps = (variable.encode(above[x]) - variable.encode(below[x]))[differences["row"]]
    return _beside(rows, x, at, differences.assign(**{n: differences[n] / steps for n in LIMITS}))


def _with(rows: pd.DataFrame, x: str, values: Any) -> pd.DataFrame:
    changed = rows.copy()
    changed[x] = values
    return changed


def _beside(
    rows: pd.DataFrame, x: str, at: Mapping[str, Any] | None, contrasts: pd.DataFrame
) -> pd.DataFrame:
    """From the rows' contrasts: `class`, `x`, the columns that `at` varies, and the limits."""
    varied = [name for name, value in read_at(at).items() if pd.api.types.is_list_like(value)]
    order = np.argsort(pd.factorize(contrasts["class"])[0], kind="stable")
    contrasts = contrasts.iloc[order].reset_index(drop=True)
    rows = rows[list(dict.fromkeys([x, *varied]))].iloc[contrasts["row"]]
    rows = rows.rename(columns=lambda name: column_name(name, ("class", *LIMITS)))
    parts = [contrasts[["class"]], rows.reset_index(drop=True), contrasts[list(LIMITS)]]
    return pd.concat(parts, axis=1)
