"""A random term: its groups' intercepts as a caterpillar, and their slopes or curves as lines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ssanova.inference.grids import evenly_chosen
from ssanova.plots import canvas
from ssanova.plots.curves import by_class, name_curves
from ssanova.plots.scales import name_axis, variable_axis
from ssanova.plots.series import MOST_BANDS, MOST_NAMED, draw_many, draw_series
from ssanova.plots.style import LINE_HEIGHT, SMALL, Pen, Style

_MOST_DRAWN = 300  # intervals, past which they merge into a band anyway
_MARGINS = 0.7  # inches of a panel that its axes take


def size_for(counts: Sequence[int], n_panels: int) -> tuple[float, float]:
    """Of a panel, in inches: with room for the name of every group, in terms of so many."""
    named = max((count for count in counts if count <= MOST_NAMED), default=0)
    side = named * LINE_HEIGHT * SMALL / canvas.POINTS_AN_INCH + _MARGINS
    width, height = canvas.panel_size(n_panels)
    return max(width, side), max(height, 0.85 * side)


def draw_caterpillar(ax: Axes, rows: pd.DataFrame, x: str, style: Style) -> None:
    """The groups in order of their effects. Of very many, evenly spaced ones are drawn."""
    count = len(rows)
    rows = rows.iloc[evenly_chosen(np.argsort(rows["estimate"].to_numpy()), _MOST_DRAWN)]
    rows = rows.assign(**{x: pd.Categorical(rows[x].tolist(), rows[x].tolist())})
    draw_series(ax, x, *by_class(rows, style))
    if count <= MOST_NAMED:
        variable_axis(ax, "x", rows[x], style, marks_all=True)
    else:
        ax.set(xticks=[], xlim=(-0.02 * len(rows) - 0.5, 1.02 * len(rows) - 0.5))
        some = f"{len(rows)} of " * (len(rows) < count)
        name_axis(ax, "x", f"{style.name(x)}: {some}{count:,} groups, in order")


def draw_group_curves(
    ax: Axes, x: str, frames: Sequence[pd.DataFrame], pens: Sequence[Pen]
) -> None:
    (draw_series if len(frames) <= MOST_BANDS else draw_many)(ax, x, frames, pens)


def name_group_curves(
    ax: Axes, frames: Sequence[pd.DataFrame], pens: Sequence[Pen], width: float
) -> None:
    if len(frames) <= MOST_NAMED:
        name_curves(ax, frames, pens, width)
