"""Split a formula into words and symbols, each knowing its place in the text."""

import re
import unicodedata
from typing import NamedTuple

# Anything but space and ASCII punctuation, since \w leaves out the vowel signs of many scripts.
_LETTER = r"[^\s!-\-/:-@\[-^`{-~]"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+(?!{_LETTER}))
    |(?P<dot>\.(?!{_LETTER}))
    |(?P<name>{_LETTER}+)
    |(?P<quoted>`(?:[^`]|``)*+`)
    |(?P<string>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|[<>=!]=|\|\||&&|%in%|\S)""",
    re.VERBOSE,
)
_SHOWN = 40  # characters of context on either side of a mistake


class Place(NamedTuple):
    """A stretch of a formula."""

    formula: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.formula[self.start : self.end]

    @property
    def excerpt(self) -> str:
        """The text, short enough for a message."""
        return shorten(" ".join(self.text.split()))

    def through(self, last: "Place") -> "Place":
        return Place(self.formula, self.start, last.end)

    def underlined(self) -> str:
        """Two lines: the formula around this place, and carets below it."""
        end = min(self.end, self.start + 2 * _SHOWN)
        first, last = max(self.start - _SHOWN, 0), end + _SHOWN
        before = ("..." if first else "") + _one_line(self.formula[first : self.start])
        marked = _one_line(self.formula[self.start : end])
        after = _one_line(self.formula[end:last]) + ("..." if last < len(self.formula) else "")
        carets = " " * _width(before) + "^" * max(_width(marked), 1)
        return f"    {before}{marked}{after}\n    {carets}"


class Mistake(Exception):
    """What is wrong and where; `parse_formula` turns it into the error that users see."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class Token(NamedTuple):
    """`kind` is number, dot, name, quoted, string or end; for a symbol, the symbol itself."""

    kind: str
    place: Place


def tokenize(formula: str) -> list[Token]:
    """The tokens of any text, closed by one of kind "end"."""
    tokens = [
        Token(
            match[0] if match.lastgroup == "symbol" else str(match.lastgroup),
            Place(formula, *match.span()),
        )
        for match in _TOKEN.finditer(formula)
    ]
    end = len(formula.rstrip())
    return [*tokens, Token("end", Place(formula, end, end))]


def quote(name: str) -> str:
    """A column's name as it must be written in a formula."""
    match = _TOKEN.fullmatch(name)
    return name if match and match.lastgroup == "name" else "`" + name.replace("`", "``") + "`"


def unquote(quoted: str) -> str:
    return quoted[1:-1].replace("``", "`")


def shorten(text: str) -> str:
    return text if len(text) <= 2 * _SHOWN else text[: 2 * _SHOWN] + "..."


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _width(text: str) -> int:
    """The number of cells that the text fills in a terminal."""
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in text
        if unicodedata.category(character) != "Mn"
    )
