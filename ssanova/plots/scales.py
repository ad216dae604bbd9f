"""From a column to an axis: numbers, dates, durations or levels."""

from math import ceil
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from ssanova.arrays import FloatArray
from ssanova.plots.canvas import room
from ssanova.plots.style import INK, LINE_HEIGHT, NORMAL, SMALL, Style, extent, fitted

Side = Literal["x", "y"]

_TICK_SPACING = {"x": 30, "y": 24}  # points
_LEVEL_WIDTH = 80  # points, at most, of a level's name where it stands clear of its neighbours


def is_levels(column: "pd.Series[Any]") -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def numbers(column: "pd.Series[Any]") -> FloatArray:
    """The column's places along an axis."""
    if is_levels(column):
        return np.asarray(column.cat.codes, float)
    if column.dtype.kind == "M":
        return np.asarray(dates.date2num(column.to_numpy()))  # type: ignore[no-untyped-call]
    if column.dtype.kind == "m":
        return np.asarray(column.to_numpy() / np.timedelta64(1, "D"))
    return column.to_numpy(float)


def name_axis(ax: Axes, side: Side, text: str) -> None:
    label = fitted(text, 1.1 * _length(ax, side))
    _axis(ax, side).set_label_text(label, fontsize=NORMAL, color=INK)


def value_axis(ax: Axes, side: Side, text: str, spacing: float | None = None) -> None:
    """An axis of plain numbers, with no more ticks than fit."""
    axis, n_bins = _axis(ax, side), _length(ax, side) / (spacing or _TICK_SPACING[side])
    axis.set_major_locator(ticker.MaxNLocator(int(np.clip(n_bins, 2, 7)) + 1, steps=[1, 2, 5, 10]))
    axis.get_offset_text().set_fontsize(SMALL)
    name_axis(ax, side, text)


def ratio_axis(ax: Axes, text: str, lower: float, upper: float) -> None:
    """A logarithmic y axis, with ticks at round ratios."""
    ax.set_yscale("log")
    ax.set_ylim(lower, upper)
    decades = np.log10(upper / lower)
    multiples = (1, 1.5, 2, 3, 5, 7) if decades < 1.2 else (1, 2, 5) if decades < 2.7 else (1,)
    ax.yaxis.set_major_locator(
        ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
        if decades < 0.6
        else ticker.LogLocator(subs=multiples, numticks=8)
    )
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    name_axis(ax, "y", text)


def variable_axis(
    ax: Axes,
    side: Side,
    column: "pd.Series[Any]",
    style: Style,
    margin: float = 0.0,
    marks_all: bool = False,
) -> None:
    """Span the column's range, and name and mark it in the user's units."""
    axis, name, places = _axis(ax, side), style.name(column.name), numbers(column)
    lower, upper = float(np.nanmin(places)), float(np.nanmax(places))
    slack = margin * (upper - lower) if upper > lower else 0.5
    if is_levels(column):
        lower, upper, slack = 0, len(column.cat.categories) - 1, 0.5
        names = [style.value(column.name, level) for level in column.cat.categories]
        _mark_levels(ax, side, names, marks_all)
        name_axis(ax, side, name)
    elif column.dtype.kind == "M":
        axis.axis_date()
        most = int(np.clip(_length(ax, side) / 34, 3, 8))
        locator = dates.AutoDateLocator(minticks=2, maxticks=most + 1)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axis.get_offset_text().set_fontsize(SMALL)
        name_axis(ax, side, name)
    else:
        largest = max(abs(lower), abs(upper))
        is_wide = side == "x" and not 0.1 < largest < 1e4
        name = style.name(column.name, f"{name} (days)") if column.dtype.kind == "m" else name
        value_axis(ax, side, name, 48 if is_wide else None)
        if side == "x" and not 1e-4 < largest < min(1e6, 1e3 * (upper - lower)):
            axis.labelpad = 12  # under the power of ten or offset that matplotlib prints
    (ax.set_xlim if side == "x" else ax.set_ylim)(lower - slack, upper + slack)


def _mark_levels(ax: Axes, side: Side, names: list[str], marks_all: bool) -> None:
    """Upright if they fit, else slanted; of very many levels, every so many, or all on end."""
    axis, each = _axis(ax, side), _length(ax, side) / len(names)
    widest = max(extent(word, SMALL)[0] for name in names for word in (name.split() or [""]))
    is_roomy = widest + SMALL / 2 <= each and max(extent(n, SMALL)[0] for n in names) < 2.2 * each
    if side == "x" and is_roomy:
        texts = [fitted(name, each - SMALL / 2, SMALL) for name in names]
        axis.set_ticks(range(len(names)), texts)
        return
    line = LINE_HEIGHT * SMALL * (1.2 if side == "x" else 1)
    if marks_all and line > each:
        texts = [fitted(name, _LEVEL_WIDTH, SMALL, lines=1) for name in names]
        axis.set_ticks(range(len(names)), texts, rotation=90, fontsize=min(SMALL, each))
        return
    step = ceil(line / each)
    texts = [fitted(name, _LEVEL_WIDTH, SMALL, lines=1) for name in names[::step]]
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if side == "x" else {}
    axis.set_ticks(range(0, len(names), step), texts, **slant)  # type: ignore[arg-type]


def _axis(ax: Axes, side: Side) -> Axis:
    return ax.xaxis if side == "x" else ax.yaxis


def _length(ax: Axes, side: Side) -> float:
    return room(ax)["xy".index(side)]
