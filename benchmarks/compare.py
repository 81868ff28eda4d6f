"""`compare` on two reports of 10,000 points: a real point, repeated with noise."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import JAXLAT, Figure, jaxlat, timed


def _inflated(report: dict[str, Any], seed: int) -> str:
    rng, (point,) = random.Random(seed), report["points"]

    def samples() -> list[dict[str, Any]]:
        return [s | {"wall": {k: t * rng.gauss(1, 0.05) for k, t in s["wall"].items()}} for s in point["samples"]]

    points = [point | {"id": f"drift pullback layers={i}", "samples": samples()} for i in range(10_000)]
    return json.dumps(report | {"points": points, "findings": []}, indent=2)


def run() -> Iterator[Figure]:
    report = jaxlat("sweep drift")[1]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.json") for seed in (0, 1)]
        for seed, path in enumerate(paths):
            path.write_text(_inflated(report, seed))
        size = f"{paths[0].stat().st_size / 1e6:.0f} MB each"
        yield Figure("seconds for 10,000 points", timed([*JAXLAT, "compare", *paths], (0, 1))[0], most=6, detail=size)
