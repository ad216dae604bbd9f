"""The methods of a fit that has one estimand for each row: class probabilities, or a mean."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from ssanova.errors import DataError
from ssanova.estimands.linear import LinearPredictor
from ssanova.families import IDENTITY
from ssanova.inference.contrasts import compare
from ssanova.inference.curves import (
    contrast_curve_frame,
    slope_frame,
)
from ssanova.inference.estimand import Estimand, ObservableEstimand
from ssanova.inference.intervals import interval_frame
from ssanova.models.fit import rows_to_draw
from ssanova.records import (
    DataRecord,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels


class Estimating(Protocol):
    @property
    def estimand(self) -> ObservableEstimand: ...
    @property
    def data(self) -> DataRecord: ...
    @property
    def training_frame(self) -> pd.DataFrame | None: ...


def intervals(
    fit: Estimating,
    new: Any,
    level: float = 0.95,
    *,
    scale: str = "response",
    prediction: bool = False,
) -> pd.DataFrame:
    """Each class's probability, or the mean, with an interval, for each row of `new`.

    Parameters
    ----------
    new : DataFrame
    level : float
    scale : "response" or "link"
        "link" gives the functions of `decision_function`, without the reference.
    prediction : bool
        For a Gaussian response: the interval is for a new observation, not for its mean.

    Returns
    -------
    DataFrame
        `row` (the label in the index of `new`), `class`, `estimate`, `lower`, `upper`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
    >>> fit.intervals(people.head(3)).shape
    (6, 5)
    """
    return interval_frame(_on_scale(fit.estimand, scale), new, level, prediction)


def contrast(
    fit: Estimating,
    a: Any,
    b: Any,
    scale: str | None = None,
    level: float = 0.95,
    *,
    average: bool = False,
    weights: Any = None,
) -> pd.DataFrame:
    """Compare rows `a` with rows `b`: a over b, or a minus b.

    Parameters
    ----------
    a, b : DataFrame or dict
        Paired by position. A single row is compared with every row of the other.
    scale : str, optional
        For probabilities, "odds_ratio" (the default; of p_j/p_reference), "risk_ratio" or
        "difference". For means, "ratio" or "difference", by default as the link suggests.
    level : float
    average : bool
        Compare the mean probability or response of `a` with that of `b`: a standardised effect.
        They may then have different numbers of rows.
    weights : column or array, optional
        Of the rows in that average. Each side uses its own column, if it has it.

    Returns
    -------
    DataFrame
        `row` (unless averaged), `class`, `estimate`, `lower`, `upper`, `p_value`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
    >>> ratio = fit.contrast(people.assign(gly=14), people.assign(gly=10), average=True)
    >>> bool(ratio["lower"].item() > 1)
    True
    """
    return compare(fit.estimand, a, b, scale, level, average, weights)


def contrast_curve(
    fit: Estimating,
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
    return contrast_curve_frame(fit.estimand, x, reference, at=at, scale=scale, level=level)


def slopes(
    fit: Estimating,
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
    return slope_frame(_on_scale(fit.estimand, scale), x, at, level)


def calibration(
    fit: Estimating, new: Any, bins: int = 10, *, level: float = 0.95, weights: Any = None
) -> pd.DataFrame:
    """Observed against predicted, in bins of the prediction, for each class.

    Parameters
    ----------
    new : DataFrame
        With the response. Incomplete rows are left out.
    bins : int
        They hold equal shares of the rows; tied predictions make fewer.
    level : float
    weights : column or array, optional
        Relative weights of the rows.

    Returns
    -------
    DataFrame
        `class`, `predicted`, `observed` with its `lower` and `upper`, and `n`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
    >>> fit.calibration(people[::2], bins=5).shape
    (10, 6)
    """
    return fit.estimand.outcomes(new, weights).calibration(bins, level)


def evaluate(fit: Estimating, new: Any, *, weights: Any = None) -> pd.Series[float]:
    """Mean scores on rows with their response, lower being better, and their number `n`.

    For probabilities they are `log_loss` and `brier` (summed over the classes, and halved if
    there are two, as is usual); for means, `deviance` and `squared_error`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
    >>> list(fit.evaluate(people[::2]).index)
    ['log_loss', 'brier', 'n']
    """
    scores: pd.Series[float] = fit.estimand.outcomes(new, weights).scores()
    return scores


def plot_contrast(
    fit: Estimating,
    x: str,
    reference: Any = None,
    *,
    at: Mapping[str, Any] | None = None,
    scale: str | None = None,
    classes: Any = None,
    level: float = 0.95,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw `contrast_curve`, with a panel for each class. Ratios get a logarithmic axis.

    Examples
    --------
    >>> import ssanova
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
    >>> fit.plot_contrast("gly", 10).axes[0].get_yscale()
    'log'
    """
    from ssanova.plots.estimands import draw_contrast

    return draw_contrast(fit.estimand, x, reference, at, scale, classes, level, labels, ax)


def plot_calibration(
    fit: Estimating,
    new: Any = None,
    bins: int = 10,
    *,
    classes: Any = None,
    level: float = 0.95,
    weights: Any = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw `calibration`, with a panel for each class; of two, for the one that is modelled.

    `new` is by default the rows fitted, each counted once, which flatter the fit.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", people[::2])
    >>> fit.plot_calibration(people[:600:2], bins=5).axes[0].get_xlabel()
    'Predicted probability'
    """
    from ssanova.plots.estimands import draw_calibration

    rows, own = rows_to_draw(new, fit.training_frame), fit.data if new is None else None
    return draw_calibration(fit.estimand, rows, own, bins, classes, level, weights, labels, ax)


def _on_scale(estimand: Estimand, scale: str) -> Estimand:
    if scale not in ("response", "link"):
        raise DataError(f"scale must be 'response' or 'link', not {scale!r}")
    is_same = scale == "response" or estimand.link == IDENTITY
    return estimand if is_same else LinearPredictor(estimand.functions)
