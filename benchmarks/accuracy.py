"""The four stages' sum against a plain first call of `jax.jit`, in interleaved fresh processes.

One process differs from the next by more than the target, so rounds are added until the ratio is known well enough.
"""

import math
import time
from collections.abc import Iterator
from statistics import geometric_mean, mean, stdev

from scipy.stats import t as student

from benchmarks.harness import Figure, jaxlat, script

SAMPLES_A_ROUND = {"srgan": 1, "drift": 3, "recurrent": 1, "split": 3}
FEWEST_ROUNDS, PRECISION, MOST_SECONDS = 10, 0.035, 480
STAGES = ("trace", "lower", "compile", "first_run")


def _staged(name: str, samples: int) -> float:
    (point,) = jaxlat(f"sweep {name} --samples {samples} --runs 1")[1]["points"]
    return geometric_mean(sum(sample["wall"][stage] for stage in STAGES) for sample in point["samples"])


def _plain(name: str, samples: int) -> float:
    return geometric_mean(float(script("plain_call.py", name)[1]) for _ in range(samples))


def _margin(logs: list[float]) -> float:
    """Half the 95% interval of their mean."""
    return float(student.ppf(0.975, len(logs) - 1)) * stdev(logs) / math.sqrt(len(logs))


def _ratio(name: str, samples: int) -> Figure:
    logs: list[float] = []
    deadline = time.monotonic() + MOST_SECONDS
    while len(logs) < FEWEST_ROUNDS or (_margin(logs) > PRECISION and time.monotonic() < deadline):
        seconds = {side: side(name, samples) for side in ((_staged, _plain) if len(logs) % 2 else (_plain, _staged))}
        logs.append(math.log(seconds[_staged] / seconds[_plain]))
    detail = f"± {_margin(logs):.1%}, from {len(logs) * samples} samples a side"
    return Figure(f"{name}, stages / plain call", math.exp(mean(logs)), 0.95, 1.05, detail)


def run() -> Iterator[Figure]:
    for name, samples in SAMPLES_A_ROUND.items():
        yield _ratio(name, samples)
