"""How the vignettes print a table, and set up and write a figure."""

import io
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ssanova.plots import canvas
from ssanova.plots.style import CLASS_COLOURS, NORMAL

COLOURS = CLASS_COLOURS
OUTPUT = Path("output")
FIGURE_LINE = "Figure written to "  # render.py puts the picture in place of such a line

if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack λ
    sys.stdout.reconfigure(errors="backslashreplace")
warnings.formatwarning = lambda message, kind, *_: f"{kind.__name__}: {message}\n"


def show(table: pd.DataFrame, title: str = "", digits: int = 3) -> None:
    """Print every row and column, and the index if it has names."""
    is_named = not pd.api.types.is_integer_dtype(table.index) or table.index.name is not None
    formatters = {"p_value": lambda p: f"{p:.4f}" if p >= 1e-4 else "<0.0001"}
    number = f"{{:z.{digits}f}}".format
    if title:
        print(title)
    print(table.to_string(index=is_named, float_format=number, formatters=formatters), end="\n\n")


def panels(titles: list[str], xlabel: str, ylabel: str) -> tuple[Figure, list[Axes]]:
    """Empty panels that share a y axis, in the style of the package's own figures."""
    figure, axes = canvas.panels(len(titles))
    for ax, title in zip(axes, titles, strict=True):
        canvas.title(ax, title)
        ax.set_xlabel(xlabel, fontsize=NORMAL)
        ax.sharey(axes[0])
    axes[0].set_ylabel(ylabel, fontsize=NORMAL)
    return figure, axes


def save(figure: Figure, name: str, title: str = "") -> None:
    """Write output/NAME.png, and say so."""
    if title:
        canvas.title(figure.axes[0], title)
    path = OUTPUT / f"{name}.png"
    try:
        OUTPUT.mkdir(exist_ok=True)
        figure.savefig(path, dpi=130)
    except OSError as error:
        sys.exit(f"error: cannot write {path.resolve()}: {error.strerror}; run from another folder")
    plt.close(figure)
    print(f"{FIGURE_LINE}{path}")
