"""What `watch` adds to a script, and how that grows with the compiles."""

import statistics
import sys
from collections.abc import Iterator

from benchmarks.harness import JAXLAT, SCRIPTS, Figure, script, timed

ROUNDS = 9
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
    for name, before, after in zip(("seconds in the hooks", "own CPU seconds", "own MB"), few, many, strict=True):
        yield Figure(f"{name}, 1,000 / 100 compiles", after / before, most=10, detail=f"{before:.3g}, {after:.3g}")
