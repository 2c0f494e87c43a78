"""What a call raises, and what it warns of."""

from __future__ import annotations

from pathlib import Path

from .._reading import printable


class Error(Exception):
    """A call failed. It reads as `path: cause; remedy`, without the parts that are None."""

    def __init__(self, cause: str, path: Path | None = None, remedy: str | None = None) -> None:
        super().__init__(cause, path, remedy)
        self.cause = cause
        self.path = path
        self.remedy = remedy

    def __str__(self) -> str:
        return _about(self.path, f"{self.cause}; {self.remedy}" if self.remedy else self.cause)


class FileError(Error):
    """A file cannot be read or written, or does not hold what is needed."""


class OptionsError(Error, ValueError):
    """The options are malformed, contradict each other, or ask for what the inputs do not have."""


class ReadingWarning(UserWarning):
    """A call carried on past something. `path` is the file, if it is about one."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message, path)
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return _about(self.path, self.message)


def _about(path: Path | None, words: str) -> str:
    return as_text(words if path is None else f"{path}: {words}")


def as_text(value: object) -> str:
    """Fit to be shown, even if it has control characters or a file's name that is not UTF-8."""
    return printable(str(value).encode(errors="backslashreplace").decode())
