"""Read syntax as arithmetic on the data's columns."""

import math
import unicodedata
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import groupby

from ssanova.errors import FormulaError
from ssanova.formula.advice import unknown_column, unknown_function
from ssanova.formula.expressions import Call, Column, Expression, Number
from ssanova.formula.functions import FUNCTIONS
from ssanova.formula.limits import MAX_NESTING
from ssanova.formula.syntax import COMPARISONS, TOO_DEEP, Chain, Invocation, Negation, Node
from ssanova.formula.tokens import Mistake, Token, quote, shorten, unquote


class VariableReader:
    """Turns syntax into expressions over the given columns.

    `term_names` are the functions that make terms, and so cannot be part of a computation.
    """

    def __init__(self, columns: Iterable[str], term_names: Collection[str]) -> None:
        self.columns = dict.fromkeys(columns)
        self._term_names = term_names

    def variable(self, node: Node) -> Expression:
        """An expression that depends on the data, under a label that no other column has."""
        expression = self._expression(node, 0)
        if not expression.columns:
            raise Mistake(node.place, f"{node.place.excerpt} is a constant, not a variable")
        if isinstance(expression, Call) and (label := expression.label) in self.columns:
            raise Mistake(
                node.place,
                f"{shorten(label)} is also the name of a column; write {shorten(quote(label))} "
                f"for the column, or I({shorten(label)}) to compute it",
            )
        return expression

    def positive_number(self, node: Node, name: str) -> float:
        """The value of an option, which may be arithmetic such as 2*pi."""
        expression = self._expression(node, 0)
        value = math.nan if expression.columns else float(expression.evaluate({}))
        if not 0 < value < math.inf:
            raise Mistake(node.place, f"{name} must be a positive number, not {node.place.excerpt}")
        return value

    def _expression(self, node: Node, depth: int) -> Expression:
        if depth > MAX_NESTING:
            raise Mistake(node.place, TOO_DEEP)
        if isinstance(node, Invocation):
            return self._call(node, depth)
        if isinstance(node, Negation):
            return Call("negative", (self._expression(node.operand, depth + 1),))
        if isinstance(node, Chain):
            return self._arithmetic(node, depth)
        return self._leaf(node)

    def _call(self, node: Invocation, depth: int) -> Call:
        name = node.function.text
        if name in self._term_names:
            raise Mistake(
                node.function,
                f"{name}() makes a term of its own, so it cannot stand "
                + ("in an interaction, after '-', " if name in ("offset", "ar1") else "")
                + "inside a function or on the left of '~'",
            )
        if name not in FUNCTIONS:
            raise unknown_function(node, [*self._term_names, *FUNCTIONS])
        if node.options:
            raise Mistake(node.options[0][0], f"{name}() takes no options; compare with ==")
        arguments = tuple(self._expression(argument, depth + 1) for argument in node.arguments)
        try:
            return Call(name, arguments)
        except FormulaError as error:
            raise Mistake(node.place, str(error)) from None

    def _arithmetic(self, node: Chain, depth: int) -> Expression:
        first = node.operators[0]
        if first.kind == ":":
            raise Mistake(first.place, "':' joins terms, not numbers; multiply with *")
        if first.kind in COMPARISONS and len(node.operators) > 1:
            raise Mistake(node.place, "comparisons do not chain; write (a < x) & (x < b)")
        if {operator.kind for operator in node.operators} == {"+", "-"}:
            return self._mixed_sum(node, depth)
        # A run of one operator is one call, so a sum of many columns stays shallow.
        runs = [(kind, len(list(run))) for kind, run in groupby(o.kind for o in node.operators)]
        operands = (self._expression(operand, depth + len(runs)) for operand in node.operands)
        result = next(operands)
        for kind, length in runs:
            others = [next(operands) for _ in range(length)]
            result = Call("**" if kind == "^" else kind, (result, *others))
        return result

    def _mixed_sum(self, node: Chain, depth: int) -> Call:
        """As a sum of negatives, so that a long weighted score stays shallow too."""
        first, *others = (self._expression(operand, depth + 2) for operand in node.operands)
        signed = (
            other if operator.kind == "+" else Call("negative", (other,))
            for operator, other in zip(node.operators, others, strict=True)
        )
        return Call("+", (first, *signed))

    def _leaf(self, token: Token) -> Expression:
        place = token.place
        if token.kind == "number":
            if math.isinf(value := float(place.text)):
                raise Mistake(place, f"the number {place.excerpt} is too large")
            return Number(value)
        if token.kind == "dot":
            raise Mistake(place, "'.' stands for many columns, and one variable is needed here")
        if token.kind == "string":
            raise Mistake(
                place,
                "a formula cannot hold text; put a column's name in backticks, "
                "and make a comparison with text a column of the data",
            )
        name = unquote(place.text) if token.kind == "quoted" else place.text
        if name in self.columns:
            return Column(name)
        if place.text == "pi":
            return Call("pi", ())
        if (same := self._by_composed_name.get(unicodedata.normalize("NFC", name))) is not None:
            return Column(same)
        raise unknown_column(place, name, self.columns)

    @cached_property
    def _by_composed_name(self) -> dict[str, str]:
        """An accent may be stored apart from its letter, which nobody can see or type."""
        return {unicodedata.normalize("NFC", name): name for name in self.columns}
