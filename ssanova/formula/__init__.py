"""Formulas: from text to terms, without running any of the text as code."""

from ssanova.formula.expressions import Call, Column, Expression, Number
from ssanova.formula.parse import parse_formula
from ssanova.formula.terms import Factor, Formula, Series, Term

__all__ = [
    "Call",
    "Column",
    "Expression",
    "Factor",
    "Formula",
    "Number",
    "Series",
    "Term",
    "parse_formula",
]
