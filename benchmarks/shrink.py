"""How far `shrink` cuts a model that has one slow place, what is left of that place's seconds, and what it costs."""

import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, Figure, jaxlat, timed
from jaxlat.measure.control import Stop
from jaxlat.measure.environments.releases import Releases

MODEL = f"{ROOT}/docs/examples/textures.py:build"
CASES = {"draw": "--spot draw", "repeat": "--spot repeat", "scan under grad": "--spot scanned --depth 20"}
GOOD, BAD = "0.7.1", "0.10.2"


def reproduced(python: str, folder: str) -> float:
    outputs = [timed([python, "-I", f"{folder}/repro.py"])[1] for _ in range(3)]
    return statistics.median(float(re.findall(r"Compiled in (\S+) s", output)[0]) for output in outputs)


def run() -> Iterator[Figure]:
    for name, options in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, report = jaxlat(f"shrink {MODEL} {options} --to {folder} -q")
            original, shrunk = report["original"], report["shrunk"]
            counts = f"{original['operations']} to {shrunk['operations']}"
            yield Figure(
                f"{name}: operations left", shrunk["operations"] / original["operations"], most=0.05, detail=counts
            )
            kept = reproduced(sys.executable, folder) / original["slow_part_seconds"]
            yield Figure(f"{name}: repro.py / the original's slow part", kept, least=0.5)
            cost, trials = seconds / original["compile_seconds"], f"{report['trials']} trials, {seconds:.0f} s"
            yield Figure(f"{name}: shrink / the original's compile", cost, most=20, detail=trials)
    with tempfile.TemporaryDirectory() as folder:
        jaxlat(f"shrink {MODEL} --good {GOOD} --to {folder} -q")
        releases = Releases(Stop(), lambda: None, print, Path(folder))
        good, bad = (reproduced(releases.python(release, "cpu", ()), folder) for release in (GOOD, BAD))
        yield Figure(f"repro.py on {BAD} / on {GOOD}", bad / good, least=3, detail=f"{bad:.2f} s and {good:.2f} s")
