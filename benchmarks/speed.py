"""The main job against the script that a user would write by hand."""

from collections.abc import Iterator

from benchmarks.harness import Figure, jaxlat, script


def by_hand(executions: int) -> float:
    return sum(script("by_hand.py", blocks, executions)[0] for blocks in range(6))


def _faster(what: str, hand: float, options: str, least: float) -> Figure:
    ours = jaxlat(f"sweep srgan --blocks 0..5 {options}")[0]
    return Figure(f"{what}, by hand / jaxlat", hand / ours, least, detail=f"{hand:.0f} s, {ours:.0f} s")


def run() -> Iterator[Figure]:
    yield _faster("one sample, no run", by_hand(0), "--samples 1 --no-run", 3)
    hand = by_hand(2)
    yield _faster("one sample, two executions", hand, "--samples 1", 1.8)
    yield _faster("three samples against one", hand, "", 1)
