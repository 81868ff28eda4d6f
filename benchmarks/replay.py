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

        paste = jaxlat("tune fitting.py", cwd=folder)[1]["cache_recommendation"]["paste"]
        pasted = [sys.executable, script.with_name("pasted.py")]
        pasted[1].write_text(f"{paste}\n{script.read_text()}")
        timed(pasted, cwd=folder)  # It fills the cache.
        ratios = []
        for _ in range(ROUNDS):  # An estimate rests on one run of the script, so it is as noisy as the stopwatch.
            estimate = jaxlat("tune fitting.py --samples 1", cwd=folder)[1]["candidates"][-1]["wall_seconds"]
            ratios.append(estimate / timed(pasted, cwd=folder)[0])
        detail = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        yield Figure("tune's estimate for the cache / a stopwatch", statistics.median(ratios), 0.8, 1.2, detail)
