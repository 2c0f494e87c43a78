"""Tells the preload of torch_npu's replays. It announces those that it does not see for itself."""

from __future__ import annotations

from .. import _recording
from .hooks import Hook, Hooking
from .points import Method, TorchNpu

# The attribute in which a fused graph keeps ACL's handle.
_HANDLE = "_skprof_handle"


def _fuse(graph: object) -> Hooking:
    _recording.take_compiled_graph()
    yield
    setattr(graph, _HANDLE, _recording.take_compiled_graph())


def _replay(graph: object) -> Hooking:
    handle = getattr(graph, _HANDLE, None)
    if handle is None:
        return
    _recording.before_replay(handle)
    yield
    _recording.after_replay(handle)


def _reset(graph: object) -> Hooking:
    # Another graph may get the handle.
    setattr(graph, _HANDLE, None)
    yield


HOOKS: dict[Method, Hook] = {TorchNpu.FUSE: _fuse, TorchNpu.REPLAY: _replay, TorchNpu.RESET: _reset}
