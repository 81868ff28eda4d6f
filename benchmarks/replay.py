"""Whether a replayed compile takes what it took in its script, and `tune`'s estimate is what a stopwatch says."""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SCRIPTS, Figure, jaxlat, timed

ROUNDS = 5


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(shutil.copy(SCRIPTS / "fitting.py", folder))
        ratios = []
        for _ in range(ROUNDS):
            watched = jaxlat("watch --capture saved fitting.py", cwd=folder)[1]["programs"][0]["compile_seconds"]
            replayed = jaxlat("sweep saved --samples 1 --no-run", cwd=folder)[1]["points"][0]["seconds"]["compile"]
            ratios.append(replayed / watched)
        yield Figure("a replayed compile / the script's", statistics.median(ratios), least=0.9, most=1.1)

        report = jaxlat("tune fitting.py", cwd=folder)[1]
        estimate = report["candidates"][-1]["wall_seconds"]
        script.write_text(f"{report['cache_recommendation']['paste']}\n{script.read_text()}")
        _, *warm = (timed([sys.executable, script], cwd=folder)[0] for _ in range(1 + ROUNDS))
        ratio, detail = estimate / statistics.median(warm), f"{estimate:.1f} s"
        yield Figure("tune's estimate for the cache / a stopwatch", ratio, least=0.8, most=1.2, detail=detail)
