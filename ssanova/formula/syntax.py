"""The grammar. One tree serves terms and arithmetic, which differ only in how it is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from ssanova.formula.limits import MAX_LENGTH, MAX_NESTING
from ssanova.formula.tokens import Mistake, Place, Token, tokenize

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
PRECEDENCE = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 3),
    "+": 4,
    "-": 4,
    "*": 5,
    "/": 5,
    ":": 6,
    "**": 8,
    "^": 8,
}
SIGN_PRECEDENCE = 7  # -x**2 is -(x**2)
TOO_DEEP = f"the formula is nested more than {MAX_NESTING} levels deep, which is the limit"


@dataclass(frozen=True)
class Invocation:
    """`function(arguments, option=value)`."""

    place: Place
    function: Place
    arguments: tuple[Node, ...]
    options: tuple[tuple[Place, Node], ...]


@dataclass(frozen=True)
class Negation:
    place: Place
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operands joined by operators of one precedence; flat, so that long sums do not recurse."""

    place: Place
    operands: tuple[Node, ...]
    operators: tuple[Token, ...]


Node: TypeAlias = Token | Invocation | Negation | Chain


def read_sides(formula: str) -> tuple[Node, Node]:
    """The trees on the left and the right of `~`."""
    if len(formula) > MAX_LENGTH:
        raise Mistake(
            Place(formula, MAX_LENGTH, len(formula)),
            f"the formula has {len(formula):,} characters and the limit is {MAX_LENGTH:,}; "
            "write . for all the other columns",
        )
    reader = _ExpressionParser(tokenize(formula))
    if reader.next.kind in ("~", "end"):
        raise Mistake(reader.next.place, "the response is missing; write response ~ terms")
    left = reader.expression()
    if reader.next.kind in ("=", "end"):
        raise Mistake(reader.next.place, "'~' is missing; write response ~ terms")
    reader.expect("~")
    if reader.next.kind == "end":
        raise Mistake(reader.next.place, "the terms are missing; for no predictors write ~ 1")
    right = reader.expression()
    reader.expect("end")
    return left, right


def is_token(node: Node, kind: str) -> bool:
    return isinstance(node, Token) and node.kind == kind


def summands(node: Node) -> list[tuple[bool, Node]]:
    """The parts of a sum, each with whether it is added. Anything else is a sum of one part."""
    parts = [(True, node)]
    if isinstance(node, Chain) and node.operators[0].kind in ("+", "-"):
        signs = [True, *(operator.kind == "+" for operator in node.operators)]
        parts = list(zip(signs, node.operands, strict=True))
    return [
        (False, part.operand) if is_added and isinstance(part, Negation) else (is_added, part)
        for is_added, part in parts
    ]


class _ExpressionParser:
    """Precedence climbing over a list of tokens."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._position = 0
        self._depth = 0

    @property
    def next(self) -> Token:
        return self._tokens[self._position]

    def expect(self, kind: str) -> Token:
        if self.next.kind != kind:
            raise self._unexpected(f"an operator such as + is missing before {self._shown()}")
        return self._take()

    def expression(self, above: int = 0) -> Node:
        """Read for as long as the operators bind more tightly than `above`."""
        if self._depth > MAX_NESTING:
            raise Mistake(self.next.place, TOO_DEEP)
        self._depth += 1
        first = self.next.place
        node = self._operand()
        while (level := PRECEDENCE.get(self.next.kind, 0)) > above:
            operands, operators = [node], []
            while PRECEDENCE.get(self.next.kind) == level:
                operators.append(self._take())
                # Powers alone group from the right.
                operands.append(self.expression(min(level, SIGN_PRECEDENCE)))
            node = Chain(self._since(first), tuple(operands), tuple(operators))
        self._depth -= 1
        return node

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _since(self, first: Place) -> Place:
        return first.through(self._tokens[self._position - 1].place)

    def _operand(self) -> Node:
        if self.next.kind not in ("name", "quoted", "number", "dot", "string", "(", "+", "-"):
            raise self._missing_operand()
        token = self._take()
        if token.kind in ("+", "-"):
            operand = self.expression(SIGN_PRECEDENCE)
            return operand if token.kind == "+" else Negation(self._since(token.place), operand)
        if token.kind == "(":
            inner = self.expression()
            self._close(token)
            return inner
        if token.kind == "name" and self.next.kind == "(":
            return self._invocation(token.place)
        return token

    def _invocation(self, function: Place) -> Invocation:
        opening = self._take()
        arguments, options = [], []
        has_more = self.next.kind != ")"
        while has_more:
            if self.next.kind == "name" and self._tokens[self._position + 1].kind == "=":
                name = self._take().place
                self._take()
                options.append((name, self.expression()))
            else:
                arguments.append(self.expression())
            if has_more := self.next.kind == ",":
                self._take()
        self._close(opening)
        return Invocation(self._since(function), function, tuple(arguments), tuple(options))

    def _close(self, opening: Token) -> None:
        if self.next.kind in ("end", "~"):
            raise Mistake(opening.place, "this '(' is never closed")
        self.expect(")")

    def _shown(self) -> str:
        return repr(self.next.place.excerpt)

    def _missing_operand(self) -> Mistake:
        if self.next.kind == "end":
            return Mistake(self.next.place, "the formula ends where a variable should follow")
        if self.next.kind in PRECEDENCE or self.next.kind in (")", ",", "~"):
            return Mistake(self.next.place, f"a variable is missing before {self._shown()}")
        return self._unexpected("")

    def _unexpected(self, if_operand: str) -> Mistake:
        kind = self.next.kind
        if kind in ("name", "quoted", "number", "dot", "string", "("):
            return Mistake(self.next.place, if_operand)
        message = _STRAY.get(kind, f"{kind!r} has no meaning in a formula")
        return Mistake(self.next.place, message)


_STRAY = {
    ")": "this ')' closes nothing",
    "~": "a formula has only one '~'",
    ",": "',' separates a function's arguments; join terms with +",
    "=": "'=' names an option, as in period=365; compare with ==",
    "`": "this backtick is never closed",
    "||": "'||' has no meaning here; write random(group) for random intercepts, or | for 'or'",
    "&&": "'&&' has no meaning here; write & for 'and'",
    "!": "'!' has no meaning here; write x == 0 for 'not x'",
    "%in%": "'%in%' has no meaning here; write a*b - b for b nested in a",
    "$": "'$' has no meaning in a formula; write the column's name alone",
}
