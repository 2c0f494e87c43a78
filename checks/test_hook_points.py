"""Everything that the plugins touch exists in the source of the real packages.

That source is only parsed, never run. The few files that are needed are kept in pytest's cache.
"""

import ast
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
from skprof._servers.points import Attributes, Function, Method, Sglang, TorchNpu, Vllm

# docs/servers.md names them too. The older torch_npu hides its replays from a preload.
PINNED = {
    "sglang": ["1.0.1"],
    "torch_npu": ["2.10.0", "2.13.0"],
    "vllm": ["0.35.0"],
    "vllm_ascend": ["0.35.0rc1"],
}
WHEEL = "--only-binary :all: --python-version 3.11"
PLATFORMS = "--platform manylinux_2_28_x86_64 --platform manylinux_2_34_x86_64"


class Word(NamedTuple):
    """A text that we give to a server, or compare with one of its own."""

    module: str
    text: str


ROOT = Path(__file__).parent.parent
GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
VLLM_GROUP, SGLANG_GROUP = GROUPS

POINTS = {
    "Vllm.group": Word("vllm.plugins.__init__", VLLM_GROUP),
    "Vllm.launcher": Word("vllm.config.parallel", Vllm.EXTERNAL_LAUNCHER),
    "Sglang.group": Word("sglang.srt.plugins.__init__", SGLANG_GROUP),
} | {
    f"{server.__name__}.{label}": point
    for server in (Vllm, Sglang, TorchNpu)
    for label, point in vars(server).items()
    if isinstance(point, Attributes | Function | Method)
}


def package_of(point):
    return point.module.split(".")[0]


def file_of(point):
    return point.module.replace(".", "/") + ".py"


def fetch(package, version, folder):
    """Unpacks the package's files that have points. One that it lacks is left empty."""
    with tempfile.TemporaryDirectory() as downloads:
        flags = f"download --quiet --disable-pip-version-check --no-deps {WHEEL} {PLATFORMS}"
        words = [*flags.split(), "--no-cache-dir", "--dest", downloads, f"{package}=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *words], check=True)
        [wheel] = Path(downloads).iterdir()
        with zipfile.ZipFile(wheel) as archive:
            for name in {file_of(it) for it in POINTS.values() if package_of(it) == package}:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                source = archive.read(name) if name in archive.namelist() else b""
                (folder / "partial").write_bytes(source)
                shutil.move(folder / "partial", folder / name)


def named(body, kind, name):
    return next((it for it in body if isinstance(it, kind) and it.name == name), None)


def attributes_of(owner):
    """What the class's body defines, and what its methods assign to `self`."""
    names = {it.name for it in owner.body if isinstance(it, ast.FunctionDef)}
    for it in owner.body:
        targets = [it.target] if isinstance(it, ast.AnnAssign) else getattr(it, "targets", [])
        names.update(map(ast.unparse, targets))
    for it in ast.walk(owner):
        is_store = isinstance(it, ast.Attribute) and isinstance(it.ctx, ast.Store)
        if is_store and ast.unparse(it.value) == "self":
            names.add(it.attr)
    return names


def methods_of(owner):
    """By name, those that are called on an object."""
    others = {"property", "cached_property", "staticmethod", "classmethod", "setter"}

    def is_method(it):
        return not others & {ast.unparse(mark).split(".")[-1] for mark in it.decorator_list}

    return {it.name: it for it in owner.body if isinstance(it, ast.FunctionDef) and is_method(it)}


def missing(point, source):
    """The names of a point that the source lacks."""
    if isinstance(point, Word):
        constants = (it.value for it in ast.walk(ast.parse(source)) if isinstance(it, ast.Constant))
        return [] if point.text in constants else [point.text]
    module = ast.parse(source).body
    if isinstance(point, Function):
        function = named(module, ast.FunctionDef, point.name)
        is_plain = function and not ast.unparse(function.args)
        return [] if is_plain else [point.name]
    owner = named(module, ast.ClassDef, point.owner)
    if owner is None:
        return [point.owner]
    methods = methods_of(owner)
    if isinstance(point, Attributes):
        values = attributes_of(owner) - set(methods)
        read = set(point.names) - set(point.called)
        return sorted((read - values) | (set(point.called) - set(methods)))
    method = methods.get(point.name)
    if method is None:
        return [point.name]
    parameters = method.args.posonlyargs + method.args.args + method.args.kwonlyargs
    return sorted(set(point.parameters) - {it.arg for it in parameters})


@pytest.mark.parametrize(
    ("label", "version"),
    [(label, version) for label, it in POINTS.items() for version in PINNED[package_of(it)]],
)
def test_the_real_package_has_the_point(cache, label, version):
    point = POINTS[label]
    folder = cache.mkdir(f"{package_of(point)}-{version}")
    source = folder / file_of(point)
    if not source.exists():
        fetch(package_of(point), version, folder)
    assert missing(point, source.read_bytes()) == []


def test_what_a_source_lacks_is_noticed():
    source = """
def plain(): ...
def needy(argument): ...
class Worker:
    field: int
    def run(self, batch, *, flag):
        self.state = other.foreign = self.only_read
    async def serve(self): ...
    @property
    def size(self): return "a word"
"""
    points = [
        (Method("", "Worker", "run", ("self", "batch", "flag", "gone")), ["gone"]),
        (Method("", "Worker", "serve", ()), ["serve"]),
        (Method("", "Gone", "run", ()), ["Gone"]),
        (Attributes("", "Worker", ("field", "run", "size", "state"), called=("run",)), []),
        (Attributes("", "Worker", ("run", "size"), called=("size",)), ["run", "size"]),
        (Method("", "Worker", "size", ()), ["size"]),
        (Word("", "a word"), []),
        (Word("", "word"), ["word"]),
        (Attributes("", "Worker", ("foreign", "only_read")), ["foreign", "only_read"]),
        (Function("", "plain"), []),
        (Function("", "needy"), ["needy"]),
    ]
    assert [(point, missing(point, source)) for point, _ in points] == points


def test_the_manual_names_the_versions():
    manual = (ROOT / "docs/servers.md").read_text()
    for package, versions in PINNED.items():
        assert f"| `{package.replace('_', '-')}` | {' and '.join(versions)}" in manual
