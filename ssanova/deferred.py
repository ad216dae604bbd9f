"""A result that is worked out when it is first wanted."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """It then lets go of what the work needed. A pickle holds the result alone."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self._work = work

    def __call__(self) -> Value:
        value = self._work()
        self._work = partial(_same, value)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return known, (self(),)


def known(value: Value) -> Deferred[Value]:
    return Deferred(partial(_same, value))


def _same(value: Value) -> Value:
    return value
