"""Waits for the server to import a module.

Plugins are loaded in every process of a server. Importing a worker's module ourselves would bring
torch_npu into those that have no device, and change the order of the server's own patches.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


class _Finder:
    """Finds nothing itself. It has the loader of an awaited module tell when that has run."""

    def __init__(self) -> None:
        self.awaited: dict[str, list[Action]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if hasattr(spec.loader, "exec_module"):
                spec = copy.copy(spec)
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
            return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        name = module.__spec__.name
        self._real.exec_module(module)
        for action in _finder.awaited.pop(name, []):
            action(module)


_finder = _Finder()


def when_imported(name: str, action: Action) -> None:
    """Gives the module to `action`, which must not raise: now, or once it has been imported."""
    if name in sys.modules:
        action(sys.modules[name])
        return
    _finder.awaited.setdefault(name, []).append(action)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if not _exists(name):
        raise ModuleNotFoundError(f"there is no module {name}")


def _exists(name: str) -> bool:
    """Looks for a module's file without running the packages that hold it."""
    package, *inner = name.split(".")
    spec = find_spec(package)
    folders = spec and spec.submodule_search_locations
    for part in inner:
        if not folders:
            return False
        # By its last name alone, a namespace package needs no imported parent.
        spec = PathFinder.find_spec(part, list(folders))
        folders = spec and spec.submodule_search_locations
    return spec is not None
