"""What `fix` gains on the built-in workloads, and whether a stopwatch agrees about `roll`."""

import statistics
from collections.abc import Iterator

from benchmarks.harness import Figure, jaxlat, script

ROUNDS = 3


def run() -> Iterator[Figure]:
    for target in ("recurrent", "drift --layers 30"):
        best = jaxlat(f"fix {target}")[1]["candidates"][0]
        yield Figure(f"{target}: ready, the original / {best['rewrite']}", 1 / best["ready_ratio"], least=4)
    pairs = [[float(script("pasted_roll.py", how)[1]) for how in ("plain", "rolled")] for _ in range(ROUNDS)]
    yield Figure("recurrent: a stopwatch, plain / rolled", statistics.median(a / b for a, b in pairs), least=4)
