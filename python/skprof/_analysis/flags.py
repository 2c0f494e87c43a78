"""Keyword arguments as the command's flags, whose texts the library reads."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict, Union

from .. import _reading
from .errors import OptionsError

Numbers = Union[int, str, Iterable[Union[int, str, range]], None]
Texts = Union[str, Iterable[str], None]


class Filters(TypedDict, total=False):
    """The keywords that choose recordings and launches. All must hold; any item of a list may."""

    device: Numbers
    rank: Numbers
    model: Numbers
    superkernel: Numbers
    family: Texts
    name: Texts
    step: Numbers
    window: Numbers
    time: str | None


def flags(filters: Mapping[str, object], **options: object) -> list[tuple[str, str]]:
    """A flag for each value that is not None, and for each item of a list."""
    known = _reading.filters()
    for name in filters:
        if name not in known:
            raise TypeError(
                f"unexpected keyword argument {name!r}; the filters are {', '.join(known)}"
            )
    given = [(name, it) for name, it in {**filters, **options}.items() if it is not None]
    return [(name, text) for name, value in given for text in _texts(name, value)]


def _texts(name: str, value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif hasattr(value, "as_py"):
        # An item of one of pyarrow's arrays.
        yield from _texts(name, value.as_py())
    elif name == "time":
        raise TypeError('time takes a text, such as "20ms..1.5s"')
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        yield _number(name, value)
    elif isinstance(value, range) and value and value.step == 1 and name not in ("model", "name"):
        yield f"{_number(name, value[0])}-{_number(name, value[-1])}"
    elif isinstance(value, Iterable) and not isinstance(value, bytes):
        items = list(value)
        # To the library, no value means everything.
        if not items:
            raise OptionsError(f"{name} is empty, so nothing matches", None, "give None for all")
        for item in items:
            yield from _texts(name, item)
    else:
        raise TypeError(f"{name} takes texts and whole numbers, not {type(value).__name__}")


def _number(name: str, value: object) -> str:
    # pandas has floats for a column of integers with a null. As a text, -3 would be a range.
    digits = str(value).removesuffix(".0")
    if not digits.isdecimal():
        raise OptionsError(f"{value} is no value for {name}", None, "give a whole number from 0")
    return digits
