"""`tune` beside that of jaxlat 0.1.0, which gives every setting all its samples."""

from collections.abc import Iterator

from benchmarks.harness import Figure, first_release, jaxlat


def run() -> Iterator[Figure]:
    with first_release() as old:
        (theirs, before), (ours, after) = (jaxlat("tune recurrent --steps 100 -q", env=env) for env in (old, None))
    counts = [sum(len(point["samples"]) for point in report["points"]) for report in (before, after)]
    detail = f"{theirs:.0f} s, {ours:.0f} s; {counts[0]} samples, {counts[1]}"
    yield Figure("recurrent --steps 100, jaxlat 0.1.0 / this one", theirs / ours, 2.5, detail=detail)
    advice = [(report["recommendation"]["settings"] or {}).get("xla") for report in (before, after)]
    yield Figure("the same recommendation", advice[0] == advice[1], 1, detail=str(advice))
