"""Every string gives terms, or a FormulaError that points at a place."""

import random
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ssanova.errors import FormulaError
from ssanova.formula import parse_formula

COLUMNS = ["y", "a", "b", "c", "x.1", "blood pressure", "年齢", "log(c)", "2", ""]
SEEDS = [
    "y ~ a + b + c + b:c",
    "log(y) ~ (a + b + x.1)**2 - a:b + offset(log(c + 1))",
    "y ~ gaussian(. - a, sigma=0.5) * linear(a)",
    "I(y > 2) ~ periodic(年齢, period=2*pi) * C(`blood pressure`) + random(b)",
    "y ~ . - a + thinplate(a, log10(b/c)) + mine(ifelse(a < 1 & b != 0, -a^2, 1e3))",
    "y ~ 1",
]
PIECE = re.compile(r"`[^`]*`|[\w.]+|\*\*|\S")
PIECES = [
    *(piece for seed in SEEDS for piece in PIECE.findall(seed)),
    *"|%$\\[]{}'\"`=;#@\n\0\ud800²٣",
    *["0", "1e999", "9" * 5000, "s", "te", "()", "``", "||", "negative", "auto", "__import__"],
]


def is_accepted(text):
    try:
        formula = parse_formula(text, COLUMNS, user_kernels={"mine": min})
    except FormulaError as error:
        assert re.search(r"\n {4}.*\n {4,}\^+\Z", str(error)), text
        return False
    assert len({term.label for term in formula.terms}) == len(formula.terms), text
    values = {name: np.array([-1.0, 0.0, 2.0]) for name in COLUMNS}
    variables = [variable for factor in formula.factors for variable in factor.variables]
    for variable in (formula.response, *formula.offsets, *variables):
        assert variable.evaluate(values).shape == (3,), text
    return True


def mutated(rng):
    pieces = PIECE.findall(rng.choice(SEEDS))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        pieces[at : at + rng.randint(0, 2)] = rng.choices(PIECES, k=rng.randint(0, 2))
    return rng.choice(["", " "]).join(pieces)


def grown(rng, depth):
    """Well-formed but mostly meaningless, to get past the grammar."""
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["a", "b", "c", "x.1", "年齢", "``", ".", "1", "2", "y"])
    left, right = grown(rng, depth - 1), grown(rng, depth - 1)
    function = rng.choice(["I", "log", "linear", "C", "gaussian", "random", "offset", "mine"])
    operator = rng.choice(["+", "+", "+", "-", "*", "*", ":", "**", "/", ">", "|"])
    forms = [f"{left} {operator} {right}", f"({left} {operator} {right})", f"{function}({left})"]
    return rng.choice([*forms, *forms, f"-{left}", f"{function}({left}, {right})"])


def test_mutated_formulas():
    rng = random.Random(0)
    assert all(map(is_accepted, SEEDS))
    assert 100 < sum(is_accepted(mutated(rng)) for _ in range(5000)) < 4900


def test_formulas_grown_from_the_grammar():
    rng = random.Random(0)
    assert 100 < sum(is_accepted(f"y ~ {grown(rng, 3)}") for _ in range(5000)) < 4900


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["", "y ~ ", "y ~ I("]), st.text())
def test_any_text(start, text):
    is_accepted(start + text)
