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
from ssanova.plots.surfaces import colour_bar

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
    Without one, the path's trials are shown if it moved one or two parameters.
    `terms` gives each term's name.
    """
    criterion = _CRITERIA.get(criterion, criterion.upper())
    parts = [] if profile is None else split(profile, ["term", "component"])
    moved = [str(name) for name, column in path.iloc[:, 2:].items() if column.nunique() > 1]
    has_plane = ax is None and not parts and len(moved) in (1, 2)
    figure, axes = canvas.panels(1 + len(parts) + has_plane, ax)
    _draw_path(axes[0], path, criterion)
    if len(axes) > 1:
        canvas.title(axes[0], "Search path")
    if has_plane:
        _draw_trials(axes[1], path, moved, criterion, style)
    for panel, (key, rows) in zip(axes[1:], parts, strict=False):
        _draw_profile(panel, rows, style)
        is_first = canvas.starts_row(panel) or panel is axes[1]
        value_axis(panel, "y", "Rise in GACV" if is_first else "")
        canvas.title(panel, terms[key["term"]], key["component"])
    canvas.make_room(axes, ax)
    if parts and len(pens := by_class(parts[0][1], style)[1]) > 1:
        canvas.legend(figure, pens)
    return figure


def _draw_trials(
    ax: Axes, path: pd.DataFrame, names: list[str], criterion: str, style: Style
) -> None:
    """The criterion against the one parameter searched, or in colour over the two."""
    tried = path[np.isfinite(path[["value", *names]]).all(axis=1)]
    logs, values = np.log10(tried[names].to_numpy().T), tried["value"].to_numpy()
    x, y = logs if len(names) == 2 else (logs[0], values)
    # The worst trials would take the whole range of colour.
    dots = ax.scatter(x, y, 16, values, cmap="viridis", vmax=np.quantile(values, 0.8), linewidths=0)
    ax.plot(x[values.argmin()], y[values.argmin()], "o", color=INK, fillstyle="none", markersize=9)
    labels = [style.name(name, f"log₁₀ {name}") for name in names]
    value_axis(ax, "x", labels[0])
    value_axis(ax, "y", [*labels, criterion][1])
    canvas.title(ax, "Trials, the best ringed")
    if len(names) == 2:
        colour_bar(ax, dots, criterion)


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
    ax.ticklabel_format(axis="y", scilimits=(-2, 4), useMathText=True)
