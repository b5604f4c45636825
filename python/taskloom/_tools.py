"""Python functions as tools."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import update_wrapper
from typing import Any, Generic, Literal, ParamSpec, TypeVar, cast

from pydantic import TypeAdapter, validate_call
from pydantic_core import to_json

from ._threads import invoke

P = ParamSpec("P")
R = TypeVar("R")
Effect = Literal["read", "idempotent", "write"]

_key: ContextVar[str] = ContextVar("taskloom_idempotency_key")


def idempotency_key() -> str:
    """In a tool: a key that differs between calls, and stays the same when one is repeated."""
    return _key.get()


class Tool(Generic[P, R]):
    """A function with its rules as a tool. It can still be called as it was."""

    def __init__(
        self,
        function: Callable[P, R],
        effect: Effect,
        asks: bool,
        name: str | None = None,
    ) -> None:
        update_wrapper(self, function)
        self.function = function
        self.effect = effect
        self.asks = asks
        self.name: str = name or getattr(function, "__name__", "")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """As a method, it is bound like one."""
        return Tool(
            self.function.__get__(instance, owner), self.effect, self.asks, self.name
        )


def tool(
    *, effect: Effect, asks: bool | None = None, name: str | None = None
) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Says what a function does to the world.

    A `read` is called again by a rerun, to see whether its result has changed. An `idempotent` call
    is repeated after a crash, and a `write` is not. By default all but reads ask for approval.
    """
    return lambda function: Tool(
        function, effect, effect != "read" if asks is None else asks, name
    )


class Served:
    """A tool as one session serves it."""

    def __init__(self, given: Callable[..., Any]) -> None:
        # Passing a plain function allows it. Since it may do anything, it is never repeated.
        rules = given if isinstance(given, Tool) else Tool(given, "write", asks=False)
        # Pydantic takes a function for the type of its arguments.
        parameters = TypeAdapter[Any](cast(Any, rules.function)).json_schema()
        if parameters.get("type") != "object":
            raise TypeError(f"the tool {rules.name} must take its arguments by name")
        self.name = rules.name
        self.description = {
            "name": rules.name,
            "description": inspect.getdoc(rules.function) or rules.name,
            "parameters": parameters,
            "effect": rules.effect,
            "asks": rules.asks,
        }
        self._function = validate_call(rules.function)

    async def outcome(self, arguments: dict[str, Any], key: str) -> bytes:
        """The body that settles a call."""
        _key.set(key)
        try:
            result = await invoke(self._function, **arguments)
            return to_json({"result": result}, inf_nan_mode="strings")
        except Exception as error:  # noqa: BLE001 - the model is told, and may try otherwise
            return to_json(
                {"error": _without_surrogates(f"{type(error).__name__}: {error}")}
            )


def _without_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
