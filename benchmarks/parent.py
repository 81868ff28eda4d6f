"""The command line's own time and memory as a sweep grows."""

from collections.abc import Iterator

from benchmarks.harness import Figure, script


def run() -> Iterator[Figure]:
    (small, _), (large, peak) = (map(float, script("replayed_sweep.py", n)[1].split()) for n in (100, 1000))
    yield Figure("CPU time, 1,000 points / 100", large / small, most=10, detail=f"{large:.2f} s, {small:.2f} s")
    yield Figure("MB at 1,000 points", peak / 1e6, most=150)
