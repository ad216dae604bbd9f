"""A fit's summary, as text or as HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

_WIDTH = 100


@dataclass(frozen=True)
class SummaryText:
    title: str
    lines: Sequence[str]
    tables: Mapping[str, pd.DataFrame]  # by caption; their indexes are shown

    def __str__(self) -> str:
        lines = [fill(line, _WIDTH, subsequent_indent="  ") for line in self.lines]
        tables = [
            f"{caption}\n{table.to_string(na_rep='')}" for caption, table in self.tables.items()
        ]
        return "\n\n".join(["\n".join([self.title, *lines]), *tables])

    def html(self) -> str:
        lines = "<br>".join(map(escape, self.lines))
        tables = "".join(
            f"<p><b>{escape(caption)}</b></p>{table.to_html(na_rep='', escape=True)}"
            for caption, table in self.tables.items()
        )
        # The classes keep a notebook from typesetting what lies between two $ signs in a label.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.title)}</b><br>{lines}</p>{tables}</div>"
        )
