"""Starts `skprof view`, and opens its page."""

import signal
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from browser import drawn
from playwright.sync_api import Page


@pytest.fixture
def serve(skprof: Any) -> Iterator[Callable[..., str]]:
    """`serve(*args)` starts `skprof view`, and returns its address."""
    servers: list[subprocess.Popen[str]] = []

    def start(*args: object) -> str:
        words = [skprof.program, "view", *map(str, args), "--no-open"]
        server = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        servers.append(server)
        assert server.stdout
        return server.stdout.readline().strip()

    yield start
    for server in servers:
        server.send_signal(signal.SIGTERM)
        server.communicate(timeout=60)
    assert [server.returncode for server in servers] == [0] * len(servers)


@pytest.fixture
def view(serve: Callable[..., str], tab: Page) -> Iterator[Callable[..., Page]]:
    """`view(*args)` opens the page of `skprof view` in the tab, and waits until it is drawn."""

    def show(*args: object) -> Page:
        tab.goto(serve(*args))
        return drawn(tab)

    yield show
    # The page would complain that its server has gone.
    tab.goto("about:blank")
