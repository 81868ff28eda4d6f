"""The commands that measure nothing, against `import jax`."""

import sys
import tempfile
from collections.abc import Iterator
from statistics import median

from benchmarks.harness import JAXLAT, Figure, jaxlat, timed

REPEATS = 15


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        jaxlat("sweep drift --layers 1..6 -o r.json", cwd=folder)
        commands = {line: [*JAXLAT, *line.split()] for line in ("--help", "list", "show r.json")}
        commands["jax"] = [sys.executable, "-c", "import jax"]
        rounds = [{name: timed(command, cwd=folder)[0] for name, command in commands.items()} for _ in range(REPEATS)]
    seconds = {name: median(times[name] for times in rounds) for name in commands}
    jax = seconds.pop("jax")
    for name, ours in seconds.items():
        yield Figure(f"{name} / import jax", ours / jax, most=0.4, detail=f"{ours:.2f} s, {jax:.2f} s")
