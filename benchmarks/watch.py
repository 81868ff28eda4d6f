"""What `watch` and capturing add to a script, and how that grows with the compiles."""

import statistics
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.harness import JAXLAT, SCRIPTS, Figure, script, timed

ROUNDS = 9
SCRIPT = SCRIPTS / "recompiling.py"


def _overhead(compiles: int, calls: int, folder: str) -> Iterator[Figure]:
    starts = [sys.executable], [*JAXLAT, "watch"], [*JAXLAT, "watch", "--capture", folder]
    commands = [[*start, SCRIPT, compiles, calls] for start in starts]
    rounds = [[timed(command)[0] for command in commands[:: (-1) ** n]][:: (-1) ** n] for n in range(ROUNDS)]
    plain = statistics.median(times[0] for times in rounds)
    for column, (how, share) in enumerate((("watching", 0.03), ("capturing", 0.1)), 1):
        added = statistics.median(times[column] - times[0] for times in rounds)
        what = f"{how} {compiles} compiles and {calls:,} cached calls, seconds added"
        yield Figure(what, added, most=round(share * plain + 0.4, 2), detail=f"to {plain:.1f} s")


def _growth(folder: str) -> Iterator[Figure]:
    few, many = ([float(x) for x in script("watched_cost.py", folder, SCRIPT, n)[1].split()] for n in (100, 1000))
    parts = f"in the script {few[0]:.2f} and {many[0]:.2f} s, own process {few[1]:.2f} and {many[1]:.2f} s"
    yield Figure("capturing, time, 1,000 / 100 compiles", sum(many[:2]) / sum(few[:2]), most=10, detail=parts)
    for column, whose in ((2, "jaxlat's"), (3, "the script's")):
        sizes = f"{few[column]:.0f} MB, {many[column]:.0f} MB"
        yield Figure(f"{whose} memory, 1,000 / 100 compiles", many[column] / few[column], most=10, detail=sizes)


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _overhead(1, 300_000, folder)
        yield from _overhead(100, 0, folder)
        yield from _growth(folder)
