"""Computed variables."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from ssanova.errors import FormulaError
from ssanova.formula import Call, Column, Number, parse_formula
from ssanova.formula.functions import OPERATIONS

VALUES = {"a": np.array([0.2, 0.5, 0.9]), "b": np.array([3.0, 0.5, -1.7])}
OF_ONE = "log log2 log10 log1p exp expm1 sqrt sin cos tan asin tanh asinh".split()  # noqa: SIM905


def read(text):
    return parse_formula(f"I({text}) ~ 1", ["a", "b"]).response.arguments[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((f"{name}(a)", lambda a, b, name=name: getattr(math, name)(a)) for name in OF_ONE),
        ("logit(a) + expit(b)", lambda a, b: special.logit(a) + special.expit(b)),
        ("abs(b) * sign(b)", lambda a, b: b),
        ("floor(b) + 10*ceiling(b)", lambda a, b: math.floor(b) + 10 * math.ceil(b)),
        ("round(b)", lambda a, b: round(b)),
        ("pmin(a, b, 0.4) - pmax(a, b)", lambda a, b: min(a, b, 0.4) - max(a, b)),
        ("ifelse(b > 0, log(b), a)", lambda a, b: math.log(b) if b > 0 else a),
        ("a - b - 1 + a/b/2*a", lambda a, b: a - b - 1 + a / b / 2 * a),
        ("-a^2 + 2**a**-b", lambda a, b: -(a**2) + 2**a**-b),
        ("cos(2*pi*a)", lambda a, b: math.cos(2 * math.pi * a)),
        ("(a < b) + (a <= b) + (a == b)", lambda a, b: (a < b) + (a <= b) + (a == b)),
        ("(a > b) + (a >= b) + (a != b)", lambda a, b: (a > b) + (a >= b) + (a != b)),
        ("b < 0 | a < 0.6 & b > 1", lambda a, b: b < 0 or (a < 0.6 and b > 1)),
    ],
)
def test_values(text, expected):
    rows = zip(VALUES["a"].tolist(), VALUES["b"].tolist(), strict=True)
    np.testing.assert_allclose(read(text).evaluate(VALUES), [expected(a, b) for a, b in rows])


@pytest.mark.parametrize("function", OPERATIONS)
def test_no_function_warns_or_changes_its_input(function):
    hard = [0, -1, 2, 1e308, -1e308, 1e-320, np.inf, -np.inf, np.nan]
    values = {"a": np.repeat(hard, len(hard)), "b": np.tile(hard, len(hard))}
    for array in values.values():
        array.flags.writeable = False
    call = Call(function, tuple(map(Column, "aba"[: OPERATIONS[function].fewest])))
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert call.evaluate(values).dtype == np.float64


@pytest.mark.parametrize("text", ["log(b) > 0", "log(b)**0", "ifelse(log(b), 1, 2)", "log(b) | 1"])
def test_an_undefined_value_is_not_hidden(text):
    assert np.isnan(read(text).evaluate(VALUES)).tolist() == [False, False, True]


def test_narrow_types_are_computed_in_double_precision():
    values = {"a": np.array([100], dtype=np.int8), "b": np.array([2.0**100], dtype=np.float32)}
    assert read("a*a").evaluate(values) == 10_000
    assert read("b*b").evaluate(values) == 2.0**200


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("eval", (Column("a"),)),
        (["log"], (Column("a"),)),
        ("log", ()),
        ("log", (Column("a"), Number(2))),
        ("log", ("a",)),
        ("log", [Column("a")]),
        ("+", (Column("a"),)),
    ],
)
def test_a_call_is_checked_on_construction(function, arguments):
    with pytest.raises(FormulaError):
        Call(function, arguments)


ARITHMETIC = st.recursive(
    st.sampled_from(["a", "b", "2.0", "0.5"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
        | st.builds("abs({})".format, inner)
    ),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(ARITHMETIC)
def test_arithmetic_and_its_label_mean_what_python_means(text):
    text = f"a + ({text})"
    expression = read(text)
    found = expression.evaluate(VALUES)
    np.testing.assert_array_equal(read(expression.label).evaluate(VALUES), found)
    scalars = {"two": np.float64(2), "half": np.float64(0.5)}
    with np.errstate(all="ignore"):
        expected = eval(text.replace("2.0", "two").replace("0.5", "half"), VALUES | scalars)
    defined = ~np.isnan(found)
    np.testing.assert_allclose(found[defined], expected[defined], atol=1e-12)
    assert defined[np.isfinite(expected)].all() or "**" in text  # NaN**0 is 1 to NumPy
