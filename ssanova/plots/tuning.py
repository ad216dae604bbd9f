"""The search for the smoothing parameters, and the criterion around its end."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ssanova.plots import canvas
from ssanova.plots.curves import by_class, split
from ssanova.plots.scales import name_axis, value_axis
from ssanova.plots.style import FAINT, INK, Style

_CRITERIA = {"gacv-classic": "Classic GACV", "rangacv": "Randomised GACV", "user": "Criterion"}


def tuning_figure(
    path: pd.DataFrame,
    profile: pd.DataFrame | None,
    criterion: str,
    terms: Mapping[str, str],
    style: Style,
    ax: Axes | None = None,
) -> Figure:
    """The path's `value` by `step`, and a panel of the profile for each component.

    `profile` has `class`, `term`, `component`, `lambda`, `value` and the λ `chosen`.
    `terms` gives each term's name.
    """
    parts = [] if profile is None else split(profile, ["term", "component"])
    figure, axes = canvas.panels(1 + len(parts), ax)
    _draw_path(axes[0], path, _CRITERIA.get(criterion, criterion.upper()))
    if profile is None or not parts:
        return figure
    canvas.title(axes[0], "Search path")
    for panel, (key, rows) in zip(axes[1:], parts, strict=True):
        _draw_profile(panel, rows, style)
        is_first = canvas.starts_row(panel) or panel is axes[1]
        value_axis(panel, "y", "Rise in GACV" if is_first else "")
        canvas.title(panel, terms[key["term"]], key["component"].replace(":", " × "))
    n_rows = -(-len(axes) // canvas.columns_for(len(axes)))
    canvas.grow(figure, height=n_rows * max(map(canvas.text_height, axes)))
    if len(pens := by_class(profile, style)[1]) > 1:
        canvas.legend(figure, pens)
    return figure


def _draw_path(ax: Axes, path: pd.DataFrame, criterion: str) -> None:
    values = path["value"].where(np.isfinite(path["value"]))
    best = values.cummin().ffill()
    ax.plot(path["step"], values, "o", color=FAINT, markersize=3)
    ax.plot(path["step"], best, color=INK, linewidth=1.2, drawstyle="steps-post")
    value_axis(ax, "y", criterion)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.xaxis.set_major_locator(
        ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    name_axis(ax, "x", "Step")


def _draw_profile(ax: Axes, profile: pd.DataFrame, style: Style) -> None:
    """A dot marks the λ chosen, from whose value the rise is measured."""
    canvas.guide(ax, 0)
    for rows, pen in zip(*by_class(profile, style), strict=True):
        logs, values = np.log10(rows["lambda"].to_numpy()), rows["value"].to_numpy()
        at = np.log10(rows["chosen"].iloc[0])
        rise = values - np.interp(at, logs, values)
        ax.plot(logs, rise, color=pen.colour, linestyle=pen.dashes, linewidth=1.3)
        ax.plot(at, 0, pen.marker, color=pen.colour, markersize=4, zorder=3)
    value_axis(ax, "x", "log₁₀ λ")
    ax.yaxis.set_major_formatter("{x:.2g}")
