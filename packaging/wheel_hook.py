"""Builds the native parts of the wheel, as a hook of hatchling.

The wheel installs the command, the library and its headers under the environment's prefix, in the
layout of the tarball. Cargo's own variables apply, such as CARGO_BUILD_TARGET, and these:

    SKPROF_PROFILE  the cargo profile (default: release)
    STRIP           the target's `strip`
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each library of a crate, and its name in the package.
MODULES = {
    "libskprof_reading.so": "_reading.abi3.so",
    "libskprof_recording.so": "_recording.abi3.so",
}
HEADERS = ["include/skprof.h", "kernel-abi/include/skprof_kernel.h"]
# The files that tell build systems of the library, and their folders under the prefix.
TEMPLATES = {
    "skprof.pc": "lib/pkgconfig",
    "skprofConfig.cmake": "lib/cmake/skprof",
    "skprofConfigVersion.cmake": "lib/cmake/skprof",
}


class Build:
    """One run of `cargo build`, and what it made."""

    def __init__(self, root: Path, arguments: list[str], variables: dict[str, str]) -> None:
        profile = os.environ.get("SKPROF_PROFILE", "release")
        words = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics"]
        done = subprocess.run(
            [*words, "--profile", profile, *arguments],
            cwd=root,
            env={**os.environ, **variables},
            stdout=subprocess.PIPE,
            check=False,
        )
        if done.returncode != 0:
            sys.exit("skprof: cargo failed, and its messages are above")
        self.messages = [json.loads(line) for line in done.stdout.splitlines()]

    def file(self, name: str) -> Path:
        files = (Path(file) for message in self.messages for file in message.get("filenames", []))
        return next(file for file in files if file.name == name)

    def require_preload(self) -> None:
        """build.rs only warns when the preload fails, but a wheel must be able to record."""
        folders = (Path(message["out_dir"]) for message in self.messages if "out_dir" in message)
        (note,) = (file for folder in folders for file in folder.glob("preload_failure.txt"))
        if failure := note.read_text():
            sys.exit(f"skprof: the preload was not built:\n{failure}")


def copy_stripped(source: Path, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([os.environ.get("STRIP", "strip"), "-o", folder / name, source], check=True)


def platform_tag() -> str:
    """Promises no glibc. It is for auditwheel to give a wheel a manylinux tag."""
    if target := os.environ.get("CARGO_BUILD_TARGET"):
        return "linux_" + target.split("-")[0]
    return sysconfig.get_platform().replace("-", "_")


class NativeParts(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("skprof: there is no editable install; use python/develop")
        if not shutil.which("cargo"):
            sys.exit("skprof: a build from source needs Rust; install it, or install a wheel")
        self.stage = Path(tempfile.mkdtemp(prefix="skprof-wheel-"))
        self.build_binaries()
        self.add_files_for_linking()
        build_data["tag"] = f"cp39-abi3-{platform_tag()}"
        build_data["pure_python"] = False
        build_data["force_include"][str(self.stage / "modules")] = "skprof"
        build_data["shared_data"][str(self.stage / "prefix")] = "/"
        build_data["shared_scripts"][str(self.stage / "bin/skprof")] = "skprof"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.stage)

    def build_binaries(self) -> None:
        root = Path(self.root)
        # In one run, so that the command and the modules share one build of the analysis.
        packages = ["-p", "skprof", "-p", "skprof-python-reading", "-p", "skprof-python-recording"]
        programs = Build(root, packages, {})
        programs.require_preload()
        copy_stripped(programs.file("skprof"), self.stage / "bin", "skprof")
        for library, module in MODULES.items():
            copy_stripped(programs.file(library), self.stage / "modules", module)

        # The library goes into servers, so it is built without the command and its dependencies.
        runtime = Build(root, ["--lib", "--no-default-features"], {})
        copy_stripped(runtime.file("libskprof.so"), self.stage / "prefix/lib", "libskprof.so.0")

    def add_files_for_linking(self) -> None:
        root = Path(self.root)
        texts = {f"include/{Path(header).name}": (root / header).read_text() for header in HEADERS}
        for name, folder in TEMPLATES.items():
            template = (root / "packaging" / name).read_text()
            texts[f"{folder}/{name}"] = template.replace("@VERSION@", self.metadata.version)
        # A wheel cannot hold a symbolic link. To a linker, this script is as good.
        texts["lib/libskprof.so"] = "INPUT(libskprof.so.0)\n"
        for name, text in texts.items():
            file = self.stage / "prefix" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
