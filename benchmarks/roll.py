"""What `roll` adds to tracing, and how that grows with the program."""

import json
import statistics
from collections.abc import Iterator

from benchmarks.harness import Figure, script

ROUNDS = 3


def _seconds(program: str, equations: int) -> tuple[float, float]:
    """Of tracing it, and what rolling adds."""
    rounds = [json.loads(script("rolling.py", program, equations)[1]) for _ in range(ROUNDS)]
    return statistics.median(plain for plain, _ in rounds), statistics.median(added for _, added in rounds)


def run() -> Iterator[Figure]:
    for program in ("filter", "sum", "nested", "no-repeats"):
        (_, few), (traced, many) = _seconds(program, 10_000), _seconds(program, 100_000)
        yield Figure(f"{program}: roll / tracing, at 100,000 equations", many / traced, most=1, detail=f"{many:.1f} s")
        yield Figure(f"{program}: roll, 100,000 equations / 10,000", many / few, most=10)
