"""How the vignettes print a table and write a figure."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

OUTPUT = Path("output")
FIGURE_LINE = "Figure written to "  # render.py puts the picture in place of such a line


def show(table: pd.DataFrame, digits: int = 3) -> None:
    """Print every row and column, and the index if it has names."""
    is_named = not pd.api.types.is_integer_dtype(table.index) or table.index.name is not None
    formatters = {"p_value": lambda p: f"{p:.4f}" if p >= 1e-4 else "<0.0001"}
    number = f"{{:.{digits}f}}".format
    print(table.to_string(index=is_named, float_format=number, formatters=formatters), end="\n\n")


def save(figure: Figure, name: str) -> None:
    """Write output/NAME.png, and say so."""
    path = OUTPUT / f"{name}.png"
    try:
        OUTPUT.mkdir(exist_ok=True)
        figure.savefig(path, dpi=130)
    except OSError as error:
        sys.exit(f"error: cannot write {path.resolve()}: {error.strerror}; run from another folder")
    plt.close(figure)
    print(f"{FIGURE_LINE}{path}")
