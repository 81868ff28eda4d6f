"""What `explain` costs beside a sample, how much of the compile it places, and how it scales."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SCRIPTS, Figure, jaxlat

ROUNDS = 3


def _workload(target: str) -> Iterator[Figure]:
    ratios, shares = [], []
    for _ in range(ROUNDS):
        sample = jaxlat(f"sweep {target} --samples 1")[0]
        seconds, report = jaxlat(f"explain {target}")
        ratios.append(seconds / sample)
        shares.append(report["attributed"]["compile_seconds"] / report["points"][0]["seconds"]["compile"])
    yield Figure(f"{target}, explain / one sample", statistics.median(ratios), most=2.5)
    yield Figure(f"{target}, share of the compile on a line", statistics.median(shares), least=0.8)


def _scale() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            jaxlat(f"explain long_program.py --equations {count} --no-run -o {folder}/page.html", cwd=SCRIPTS)[1]
            for count in (10_000, 100_000)
        )
        megabytes = Path(folder, "page.html").stat().st_size / 1e6
    stages = sum(large["points"][0]["seconds"][stage] for stage in ("trace", "lower", "compile"))
    own = large["analysis_seconds"]
    yield Figure("100,000 equations, analysis / stages", own / stages, most=0.25, detail=f"{own:.1f} s, {stages:.0f} s")
    yield Figure("analysis, 100,000 / 10,000 equations", own / small["analysis_seconds"], most=10)
    yield Figure("100,000 equations, the page's MB", megabytes, most=10)


def run() -> Iterator[Figure]:
    yield from _workload("srgan")
    yield from _workload("recurrent")
    yield from _scale()
