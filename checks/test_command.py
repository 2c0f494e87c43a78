"""The command under test is this repository's."""

import tomllib
from pathlib import Path


def test_the_command_has_the_workspaces_version(skprof):
    manifest = tomllib.loads((Path(__file__).parents[1] / "Cargo.toml").read_text())
    version = manifest["workspace"]["package"]["version"]
    assert skprof("--version").stdout.split()[:2] == ["skprof", version]
