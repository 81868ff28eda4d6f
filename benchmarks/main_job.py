"""The main job without execution: over its own stages, and beside pytest-jax-bench on the same six models."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.harness import SCRIPTS, Figure, installed, jaxlat, script, timed

ROUNDS, BLOCKS = 3, range(6)


def _ours() -> tuple[float, list[float], float, dict[str, float]]:
    wall, report = jaxlat("sweep srgan --blocks 0..5 --samples 1 --no-run")
    seconds = [point["seconds"] for point in report["points"]]
    return (
        wall,
        [s["trace"] + s["lower"] + s["compile"] for s in seconds],
        sum(s["build"] for s in seconds),
        _outside(report),
    )


def _outside(report: Any) -> dict[str, float]:
    """The seconds of each phase that is not a stage. The fork server imports JAX and Flax once for all samples."""
    walls = [sample["wall"] for point in report["points"] for sample in point["samples"]]
    phases = {
        "Python's and JAX's start": ("backend", "warmup"),
        "build": ("build",),
        "preparing": ("prepare", "transfer"),
    }
    seconds = {name: sum(wall.get(phase, 0) for wall in walls for phase in which) for name, which in phases.items()}
    seconds["Python's and JAX's start"] += report["environments"][0]["startup"]["imports"]
    return seconds | {"counting": sum(wall["inspect"] for wall in walls)}


def _theirs(variables: dict[str, str]) -> tuple[float, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            SCRIPTS / "under_pytest_jax_bench.py",
        ]
        wall, _ = timed(command, cwd=folder, env=variables)
        return wall, list(map(float, Path(folder, "seconds").read_text().split()))


def _errors(name: str, rounds: list[list[float]], plain: list[float]) -> Figure:
    errors = [median(times) / truth - 1 for times, truth in zip(zip(*rounds, strict=True), plain, strict=True)]
    detail = " ".join(f"{error:+.0%}" for error in errors)
    return Figure(f"{name}, mean size of its error against a plain first call", mean(map(abs, errors)), detail=detail)


def run() -> Iterator[Figure]:
    ours, theirs, plain = [], [], []
    with installed("pytest-jax-bench", "nvtx") as variables:
        for _ in range(ROUNDS):
            ours.append(_ours())
            plain.append([float(script("plain_call.py", "srgan", blocks)[1]) for blocks in BLOCKS])
            theirs.append(_theirs(variables))
    detail = f"{median(wall / (sum(stages) + built) for wall, stages, built, _ in ours):.2f} if build counts as one"
    yield Figure(
        "wall time / its stages", median(wall / sum(stages) for wall, stages, *_ in ours), most=1.25, detail=detail
    )
    for name in ours[0][3]:
        yield Figure(f"{name} / its stages", median(parts[name] / sum(stages) for _, stages, _, parts in ours))
    rest = median((wall - sum(parts.values())) / sum(stages) - 1 for wall, stages, _, parts in ours)
    yield Figure("the rest, such as forking and printing / its stages", rest)
    walls = [median(one[0] for one in rounds) for rounds in (ours, theirs)]
    yield Figure(
        "wall time, jaxlat / pytest-jax-bench", walls[0] / walls[1], detail="{:.0f} s, {:.0f} s".format(*walls)
    )
    truth = list(map(median, zip(*plain, strict=True)))
    yield _errors("jaxlat", [one[1] for one in ours], truth)
    yield _errors("pytest-jax-bench", [one[1] for one in theirs], truth)
