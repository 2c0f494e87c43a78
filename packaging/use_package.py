"""Uses an installed skprof as a user would, in the working folder, and fails if anything is amiss.

The command must be on PATH, and CANN's stand-ins on LD_LIBRARY_PATH.
"""

import importlib
import json
import pkgutil
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import skprof

# qemu garbles the arguments of a program that is started by its bare name.
COMMAND = shutil.which("skprof")
SERVER = Path(__file__).parent.parent / "examples/server/serve.py"
WORKERS, STEPS, RECORDS_PER_STEP = 2, 10, 1752


def run(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{words} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: found {found!r}, wanted {wanted!r}")


def serve_with_ranges() -> None:
    """Runs the example server with a range around each step."""
    server = runpy.run_path(str(SERVER))
    server["Model"].step = skprof.range("decode")(server["Model"].step)
    sys.argv[1:] = [f"--workers={WORKERS}", "--start-method=fork"]
    sys.exit(server["main"]())


def check_imports() -> None:
    """Much of the package is loaded late, or only by a server."""
    for module in pkgutil.walk_packages(skprof.__path__, "skprof."):
        importlib.import_module(module.name)


def check_demo() -> None:
    run(COMMAND, "demo", "-o", "demo", "--steps", 4, "--superkernels", 16)
    expect("the demo's report", Path("demo/report.html").read_text()[:15], "<!doctype html>")


def check_recording() -> None:
    server = [sys.executable, __file__, "serve"]
    expect("the server's results", run(COMMAND, "record", "-o", "run", "--", *server), run(*server))

    summary = json.loads(run(COMMAND, "summary", "run", "--json"))
    expect("records", summary["records"], WORKERS * STEPS * RECORDS_PER_STEP)
    expect("complete", summary["complete"], True)
    expect("the summary in Python", dict(skprof.open("run").summary()), summary)

    events = json.loads(run(COMMAND, "export", "run", "--format", "json", "-o", "-"))
    expect("ranges", sum(event.get("name") == "decode" for event in events), WORKERS * STEPS)


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve_with_ranges()
    check_imports()
    check_demo()
    check_recording()
    print(f"skprof works in Python {sys.version.split()[0]}")
