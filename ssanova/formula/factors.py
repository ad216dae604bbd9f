"""Read syntax as a kernel on variables."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ssanova.formula.expressions import Column, Expression, Number, written
from ssanova.formula.functions import FUNCTIONS
from ssanova.formula.syntax import Invocation, Node, is_token, summands
from ssanova.formula.terms import Factor
from ssanova.formula.tokens import Mistake, Place, shorten
from ssanova.formula.variables import VariableReader


class _Signature(NamedTuple):
    """How a kernel is written."""

    kernel: str
    fewest: int = 1
    most: float = 1
    option: str | None = None
    needs_option: bool = False

    @property
    def wanted(self) -> str:
        if self.most == 1:
            return "one variable"
        return f"{self.fewest} or {'more' if self.most == math.inf else self.most} variables"


KERNELS = {
    "linear": _Signature("linear"),
    "cubic": _Signature("cubic"),
    "piecewise": _Signature("piecewise"),
    "nominal": _Signature("nominal"),
    "C": _Signature("nominal"),
    "ordinal": _Signature("ordinal"),
    "periodic": _Signature("periodic", option="period", needs_option=True),
    "thinplate": _Signature("thinplate", 2, 3),
    "gaussian": _Signature("gaussian", 1, math.inf, option="sigma"),
    "random": _Signature("random"),
}
_TAKEN_NAMES = {*KERNELS, *FUNCTIONS, "offset", "auto"}


class FactorReader:
    """Turns syntax into factors. `others` are the columns that `.` stands for."""

    def __init__(
        self, variables: VariableReader, others: Iterable[str], user_kernels: Collection[str]
    ) -> None:
        self._variables = variables
        self._others = list(others)
        self._user_kernels = user_kernels

    def factors(self, node: Node) -> list[Factor]:
        """One factor, or one a column for `.` and for the likes of `linear(.)`."""
        if isinstance(node, Invocation) and (signature := self._signature(node.function)):
            return self._kernel_factors(node, signature)
        variables = self._arguments(node)[0]
        return [Factor(variable.label, "auto", (variable,)) for variable in variables]

    def _signature(self, function: Place) -> _Signature | None:
        name = function.text
        if name not in self._user_kernels:
            return KERNELS.get(name)
        if name in _TAKEN_NAMES:
            raise Mistake(function, f"the name {name!r} is built in; give your kernel another")
        return _Signature(name, 1, math.inf)

    def _arguments(self, node: Node) -> tuple[list[Expression], str]:
        """The variables that one argument stands for, and how it is written."""
        (is_added, first), *rest = summands(node)
        if not (is_added and is_token(first, "dot")) or any(added for added, _ in rest):
            variable = self._variables.variable(node)
            return [variable], written(variable)
        left_out = dict.fromkeys(self._column(part) for _, part in rest)
        columns = [column for column in map(Column, self._others) if column not in left_out]
        if not columns:
            raise Mistake(node.place, "no columns are left for '.'; for no predictors write ~ 1")
        return [*columns], " - ".join([".", *map(written, left_out)])

    def _column(self, node: Node) -> Column:
        variable = self._variables.variable(node)
        if not isinstance(variable, Column):
            raise Mistake(node.place, "only columns can be taken out of '.'")
        return variable

    def _kernel_factors(self, call: Invocation, signature: _Signature) -> list[Factor]:
        name = call.function.text
        options = self._options(call, signature)
        settings = [f"{option}={Number(value).label}" for option, value in options]

        def factor(variables: Iterable[Expression], texts: list[str]) -> Factor:
            label = f"{name}({', '.join([*texts, *settings])})"
            return Factor(label, signature.kernel, tuple(variables), options)

        variables: dict[Expression, None] = {}
        texts = []
        for argument in call.arguments:
            more, text = self._arguments(argument)
            texts.append(text)
            for variable in more:
                if variable in variables:
                    raise Mistake(argument.place, f"{shorten(variable.label)} is in {name}() twice")
                variables[variable] = None
        if signature.most == 1 and len(call.arguments) == 1:
            return [factor([variable], [written(variable)]) for variable in variables]
        if not signature.fewest <= len(variables) <= signature.most:
            raise Mistake(call.place, f"{name}() takes {signature.wanted}, not {len(variables)}")
        return [factor(variables, texts)]

    def _options(self, call: Invocation, signature: _Signature) -> tuple[tuple[str, float], ...]:
        name, option = call.function.text, signature.option
        options: dict[str, float] = {}
        for given, value in call.options:
            if given.text != option:
                known = f"its only option is {option}" if option else "it takes none"
                raise Mistake(given, f"{name}() has no option {given.excerpt!r}; {known}")
            if option in options:
                raise Mistake(given, f"{option} is given twice")
            options[option] = self._variables.positive_number(value, option)
        if option and not options:
            if len(call.arguments) > 1 and is_token(last := call.arguments[-1], "number"):
                raise Mistake(last.place, f"name the option: {option}={last.place.excerpt}")
            if signature.needs_option:
                raise Mistake(call.place, f"{name}() needs its {option}: {name}(day, {option}=365)")
        return tuple(options.items())
