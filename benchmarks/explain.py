"""What `explain` costs beside a sample, how true its stages are, how much of the compile it places, how it scales."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import SCRIPTS, Figure, jaxlat, script

ROUNDS = 5


def _stages(report: Any) -> float:
    return float(report["points"][0]["seconds"]["first_call"])


def _workload(target: str) -> Iterator[Figure]:
    ratios, shares, stages = [], [], []
    for _ in range(ROUNDS):
        sample = jaxlat(f"sweep {target} --samples 1")[0]
        seconds, report = jaxlat(f"explain {target}")
        ratios.append(seconds / sample)
        shares.append(report["attributed"]["compile_seconds"] / report["points"][0]["seconds"]["compile"])
        stages.append(_stages(report) / float(script("plain_call.py", target)[1]))
    yield Figure(f"{target}, explain / one sample", statistics.median(ratios), most=1.25)
    yield Figure(f"{target}, share of the compile on a line", statistics.median(shares), least=0.8)
    detail = f"from {min(stages):.2f} to {max(stages):.2f}"
    yield Figure(f"{target}, its stages / a plain first call", statistics.median(stages), 0.95, 1.05, detail)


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
