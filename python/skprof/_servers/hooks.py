"""Wraps a server's methods so that nothing of ours can change what they do.

A hook is a generator function. It runs up to its `yield` before the method, and on from there once
the method has returned. If the method raises, the hook is closed instead, and the exception passes.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator, Mapping
from types import ModuleType
from typing import Any

from .. import _recording
from .imports import when_imported
from .points import Method

Hooking = Generator[None, None, None]
Hook = Callable[..., Hooking]
# Picks one value out of a call's positional and named arguments.
Picker = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_attempted: set[Method] = set()
_reported: set[object] = set()


def install(hooks: Mapping[Method, Hook]) -> None:
    """Puts each hook in place, once, as soon as the server has imported its module."""
    for method, hook in hooks.items():
        if method in _attempted:
            continue
        _attempted.add(method)
        try:
            when_imported(method.module, functools.partial(_attach, method, hook))
        except Exception as error:
            _report(method.module, f"cannot hook {method.module}", error)


def _report(subject: object, what: str, error: Exception) -> None:
    if subject not in _reported:
        _reported.add(subject)
        _recording.say_once(
            f"{what} ({type(error).__name__}: {error}); the server runs on, and the recording may "
            "lack ranks, ranges or windows; skprof's manual has the versions that were checked"
        )


def _attach(method: Method, hook: Hook, module: ModuleType) -> None:
    try:
        owner = getattr(module, method.owner)
        original = getattr(owner, method.name)
        unbound = inspect.getattr_static(owner, method.name)
        if not inspect.isfunction(unbound) or inspect.iscoroutinefunction(unbound):
            raise TypeError("it is no plain method")
        pickers = [_picker(original, name) for name in method.parameters]
        setattr(owner, method.name, _wrapped(original, method, hook, pickers))
    except Exception as error:
        _report(method, f"cannot hook {method.owner}.{method.name}", error)


def _picker(function: Callable[..., object], name: str) -> Picker:
    parameters = inspect.signature(function).parameters
    if name not in parameters:
        raise TypeError(f"it has no parameter {name}")
    parameter = parameters[name]
    if parameter.kind is parameter.KEYWORD_ONLY:
        return lambda _args, kwargs: kwargs.get(name, parameter.default)
    at = list(parameters).index(name)
    return lambda args, kwargs: args[at] if at < len(args) else kwargs.get(name, parameter.default)


def _wrapped(
    original: Callable[..., object], method: Method, hook: Hook, pickers: list[Picker]
) -> Callable[..., object]:
    failure = f"the hook on {method.owner}.{method.name} failed"

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> object:
        hooking = None
        try:
            hooking = hook(*[pick(args, kwargs) for pick in pickers])
            next(hooking, None)
        except Exception as error:
            _report(method, failure, error)
        has_returned = False
        try:
            result = original(*args, **kwargs)
            has_returned = True
            return result
        finally:
            try:
                if hooking is not None:
                    _finish(hooking, has_returned)
            except Exception as error:
                _report(method, failure, error)

    return wrapper


def _finish(hooking: Hooking, has_returned: bool) -> None:
    if has_returned:
        next(hooking, None)
    else:
        hooking.close()
