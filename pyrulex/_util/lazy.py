"""A value that is computed when it is first needed."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

Value = TypeVar("Value")


class Lazy(Generic[Value]):
    """Calls `compute` once, at the first call of this object, and then returns that result.

    A pickle holds the result, and not the function.
    """

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute

    @classmethod
    def of(cls, value: Value) -> "Lazy[Value]":
        """Wrap a value that is known already."""
        return cls(lambda: value)

    def __call__(self) -> Value:
        if (compute := self._compute) is not None:
            self._value = compute()
            self._compute = None
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy.of, (self(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
