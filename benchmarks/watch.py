"""What `watch` adds to a script, and how that grows with the compiles."""

import statistics
import sys
from collections.abc import Iterator

from benchmarks.harness import JAXLAT, SCRIPTS, Figure, script, timed

ROUNDS = 15
SCRIPT = SCRIPTS / "recompiling.py"


def _overhead(compiles: int, calls: int) -> Figure:
    commands = [[sys.executable, SCRIPT, compiles, calls], [*JAXLAT, "watch", SCRIPT, compiles, calls]]
    pairs = [[timed(command)[0] for command in commands[::order]][::order] for order in (1, -1) * (ROUNDS // 2) + (1,)]
    plain = statistics.median(pair[0] for pair in pairs)
    added = statistics.median(watched - alone for alone, watched in pairs)
    what = f"{compiles} compiles and {calls:,} cached calls, seconds added"
    return Figure(what, added, most=round(0.03 * plain + 0.4, 2), detail=f"to {plain:.1f} s")


def run() -> Iterator[Figure]:
    yield _overhead(1, 300_000)
    yield _overhead(100, 0)
    few, many = ([float(x) for x in script("watched_cost.py", SCRIPT, count)[1].split()] for count in (100, 1000))
    parts = f"hooks {few[0]:.2f} and {many[0]:.2f} s, own process {few[1]:.2f} and {many[1]:.2f} s"
    yield Figure("CPU time, 1,000 / 100 compiles", sum(many[:2]) / sum(few[:2]), most=10, detail=parts)
    yield Figure("memory, 1,000 / 100 compiles", many[2] / few[2], most=10, detail=f"{few[2]:.0f} MB, {many[2]:.0f} MB")
