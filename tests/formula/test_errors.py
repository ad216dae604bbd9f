"""Formulas that are refused: what the message says, and where it points."""

import pytest

from ssanova.errors import FormulaError
from ssanova.formula import parse_formula

COLUMNS = ["y", "a", "b", "g", "hba1c", "blood pressure", "age-group", "2", "log(b)", "a:g"]


def refusal(text, columns=COLUMNS, **options):
    """The message, and the text that it underlines."""
    with pytest.raises(FormulaError) as caught:
        parse_formula(text, columns, **options)
    *message, line, carets = str(caught.value).split("\n")
    return "\n".join(message), line[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "", "response is missing"),
        ("~ a", "~", "response is missing"),
        ("y = a", "=", "'~' is missing"),
        ("y ~", "", "~ 1"),
        ("y ~ a +", "", "ends"),
        ("y ~ a ~ b", "~", "only one"),
        ("y ~ (a + b", "(", "never closed"),
        ("y ~ a + b)", ")", "closes nothing"),
        ("y ~ `a", "`", "never closed"),
        ("y ~ a b", "b", "operator"),
        ("y ~ a, b", ",", "with +"),
        ("y ~ a + * b", "*", "variable is missing"),
        ("y + a ~ b", "y + a", "one response"),
        ("y ~ a - 1", "1", "cannot be removed"),
        ("y ~ -1 + a", "1", "cannot be removed"),
        ("y ~ 0 + a", "0", "cannot be removed"),
        ("y ~ a**2", "a**2", "I(a**2)"),
        ("y ~ b + (a)^2", "(a)^2", "I((a)^2)"),
        ("y ~ (a + b)**1.5", "1.5", "1, 2, 3"),
        ("y ~ (a + b)**0", "0", "1, 2, 3"),
        ("y ~ 3*a", "3*a", "inside I()"),
        ("y ~ a/b", "a/b", "I(a/b)"),
        ("y ~ a > 3", "a > 3", "I(a > 3)"),
        ("y ~ s(a, bs='cr', k=10)", "s", "write a"),
        ("y ~ s(a, b)", "s", "thinplate(a, b)"),
        ("y ~ ti(a, b)", "ti", "a:b"),
        ("y ~ te(a, b, k=c(5, 5))", "te", "a*b"),
        ("y ~ a + (1|g)", "1|g", "random(g)"),
        ("y ~ a + (1 + a || g)", "||", "random("),
        ("y ~ factor(g)", "factor", "nominal(g)"),
        ("Surv(a, y) ~ b", "Surv", "competing_risks"),
        ("y ~ np.log(a)", "np.log", "log()?"),
        ("y ~ guassian(a)", "guassian", "gaussian()?"),
        ("y ~ eval('1')", "eval", "unknown function"),
        ("y ~ a.__class__", "a.__class__", "no column"),
        ("y ~ a + HbA1C", "HbA1C", "did you mean hba1c?"),
        ("y ~ . - hbalc", "hbalc", "did you mean hba1c?"),
        ("y ~ log(zzz)", "zzz", "it has y, a, b"),
        ("y ~ blood pressure", "pressure", "`blood pressure`"),
        ("y ~ age-group", "age", "`age-group`"),
        ("y ~ 2", "2", "`2`"),
        ("y ~ log(b)", "log(b)", "`log(b)` for the column"),
        ("y ~ a*g + `a:g`", "a*g", "two terms"),
        ("y ~ a + y", "y", "among the predictors"),
        ("log(y) ~ a + gaussian(y, b)", "gaussian(y, b)", "among the predictors"),
        ("y ~ a + offset(y)", "y", "among the predictors"),
        ("y ~ a:b", "a:b", "lower terms a, b"),
        ("y ~ a + a:b", "a:b", "lower term b;"),
        ("y ~ a + b + g + a:b + a:b:g", "a:b:g", "lower terms a:g, b:g"),
        ("y ~ b + g + b:g + a:b:g - a:b - a:g", "a:b:g", "lower term a;"),
        ("y ~ a + b + log(a):b", "log(a):b", "lower term log(a)"),
        ("y ~ a + a:a", "a:a", "twice"),
        ("y ~ a*linear(a)", "a*linear(a)", "twice"),
        ("y ~ a*gaussian(a, b)", "a*gaussian(a, b)", "twice"),
        ("y ~ thinplate(a, a)", "a", "twice"),
        ("y ~ . + linear(a)", "linear(a)", "- a"),
        ("y ~ random(a)*random(g)", "random(a)*random(g)", "write random(a, g)"),
        ("y ~ gaussian(.) - g", "g", "gaussian(. - g)"),
        ("y ~ linear(.) - g", "g", "write - linear(g)"),
        ("y ~ a:offset(b)", "offset", "interaction"),
        ("y ~ a - offset(b)", "offset", "after '-'"),
        ("y ~ offset(a, b)", "offset(a, b)", "one variable"),
        ("y ~ log(linear(a))", "linear", "inside a function"),
        ("y ~ linear(a, b)", "linear(a, b)", "one variable"),
        ("y ~ thinplate(a)", "thinplate(a)", "2 or 3"),
        ("y ~ gaussian()", "gaussian()", "1 or more"),
        ("y ~ periodic(a)", "periodic(a)", "period="),
        ("y ~ periodic(a, 7)", "7", "period=7"),
        ("y ~ periodic(a, period=-7)", "-7", "positive"),
        ("y ~ periodic(a, period=1/0)", "1/0", "positive"),
        ("y ~ gaussian(a, sigma=b)", "b", "positive"),
        ("y ~ gaussian(a, gamma=1)", "gamma", "sigma"),
        ("y ~ gaussian(a, sigma=1, sigma=2)", "sigma", "twice"),
        ("y ~ log(a, 2)", "log(a, 2)", "1 argument"),
        ("y ~ log(.)", ".", "one variable"),
        ("y ~ log(3)", "log(3)", "constant"),
        ("y ~ I(a*1e999)", "1e999", "too large"),
        ("y ~ I(1 < a < 3)", "1 < a < 3", "&"),
        ("y ~ I(g == 'F')", "'F'", "text"),
        ("y ~ a +\n  q", "q", "no column"),
        ("y ~ " + "a + " * 100 + "q" + " + b" * 100, "q", "no column"),
    ],
)
def test_refusals(text, place, words):
    message, underlined = refusal(text)
    assert words in message
    assert underlined == place


def test_dot_needs_a_column():
    assert "no columns are left" in refusal("y ~ .", ["y"])[0]


def test_a_user_kernel_cannot_take_a_built_in_name():
    assert "built in" in refusal("y ~ cubic(a)", user_kernels={"cubic": min})[0]


def test_carets_allow_for_wide_characters():
    with pytest.raises(FormulaError) as caught:
        parse_formula("y ~ 年齢 + q", ["y", "年齢"])
    assert str(caught.value).endswith("    y ~ 年齢 + q\n               ^")


def test_a_formula_is_text():
    with pytest.raises(FormulaError, match="not NoneType"):
        parse_formula(None, COLUMNS)
