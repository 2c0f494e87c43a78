"""Puts a context around a function of any kind, and leaves it of that kind."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])
Context = AbstractContextManager[None]


def while_running(context: Context, function: Function) -> Function:
    """A coroutine or a generator is in the context only from each resumption to the next pause."""
    return _resumable(nullcontext(), context, function) or _plain(context, function)


def from_start_to_end(context: Context, function: Function) -> Function:
    """A coroutine or a generator stays in the context through its pauses."""
    return _resumable(context, nullcontext(), function) or _plain(context, function)


def _plain(context: Context, function: Function) -> Function:
    @functools.wraps(function)
    def plain(*args: Any, **kwargs: Any) -> object:
        with context:
            return function(*args, **kwargs)

    return cast(Function, plain)


class _Pieces:
    """Stands in front of a generator or an awaitable, and runs each piece of it in a context."""

    def __init__(self, context: Context, inner: Generator[Any, Any, Any]) -> None:
        self._context = context
        self._inner = inner

    def __iter__(self) -> Generator[Any, Any, Any]:
        return cast("Generator[Any, Any, Any]", self)

    __await__ = __iter__

    def __next__(self) -> Any:
        return self.send(None)

    def send(self, value: Any) -> Any:
        with self._context:
            return self._inner.send(value)

    def throw(self, *error: Any) -> Any:
        with self._context:
            return self._inner.throw(*error)

    def close(self) -> None:
        with self._context:
            self._inner.close()


def _resumable(whole: Context, piece: Context, function: Function) -> Function | None:
    """`None` for a plain function."""
    call: Callable[..., Any] = function

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with whole:
            return await _Pieces(piece, call(*args, **kwargs))

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with whole:
            return (yield from _Pieces(piece, call(*args, **kwargs)))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with whole:
            inner = call(*args, **kwargs)
            resumption = inner.asend(None)
            while True:
                try:
                    item = await _Pieces(piece, resumption)
                except StopAsyncIteration:
                    return
                try:
                    resumption = inner.asend((yield item))
                except GeneratorExit:
                    await _Pieces(piece, inner.aclose())
                    raise
                except BaseException as error:
                    resumption = inner.athrow(error)

    wrapper: Callable[..., Any]
    if inspect.iscoroutinefunction(call):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(call):
        wrapper = generator
    elif inspect.isasyncgenfunction(call):
        wrapper = async_generator
    else:
        return None
    return cast(Function, functools.wraps(function)(wrapper))
