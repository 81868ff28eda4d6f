"""`check --against` on real samples: how soon it clears unchanged code, and how often it is wrong."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import SCRIPTS, Figure, first_release, jaxlat

CONFIGS = {"small.toml": 'target = "gated.py:build"\nno_run = true', "thirty.toml": 'target = "gated.py:thirty_layers"'}
ROUNDS = 2


def _gates(folder: Path, runs: int) -> list[list[dict[str, Any]]]:
    return [jaxlat("check small.toml --against HEAD -q", (0, 1), cwd=folder)[1]["comparisons"] for _ in range(runs)]


def _alarms(gates: list[list[dict[str, Any]]]) -> int:
    return sum(any(found["verdict"] == "regressed" for found in gate) for gate in gates)


def _beside_first_release(folder: Path) -> Figure:
    line = "check thirty.toml --against HEAD -q"
    with first_release() as old:
        rounds = [[jaxlat(line, (0, 1), cwd=folder, env=env)[0] for env in (old, None)] for _ in range(ROUNDS)]
    theirs, ours = map(sum, zip(*rounds, strict=True))
    detail = "; ".join(f"{before:.0f} s, {after:.0f} s" for before, after in rounds)
    return Figure("unchanged code, jaxlat 0.1.0 / this one", theirs / ours, 3, detail=detail)


def run() -> Iterator[Figure]:
    source = (SCRIPTS / "gated.py").read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for config, text in CONFIGS.items():
            (folder / config).write_text(f"[[sweep]]\n{text}\n")
        (folder / "gated.py").write_text(source)
        for command in ("init -q", "add .", "-c user.name=bench -c user.email=bench@example.invalid commit -qm Start"):
            subprocess.run(["git", *command.split()], cwd=folder, check=True)
        yield _beside_first_release(folder)
        yield Figure("false alarms in 20 runs", _alarms(_gates(folder, 20)), most=0)
        (folder / "gated.py").write_text(source.replace("SCALE = 2.0", "SCALE = 3.0"))
        yield Figure("false alarms in 5 runs with a constant changed", _alarms(_gates(folder, 5)), most=0)
        (folder / "gated.py").write_text(source.replace("LAYERS = 12", "LAYERS = 15"))
        compiles = [[found for found in gate if found["metric"] == "compile"] for gate in _gates(folder, 10)]
        detail = f"{median(found['ratio'] for (found,) in compiles):.2f}× slower"
        yield Figure("a quarter more layers, caught by time in 10 runs", _alarms(compiles), 9, detail=detail)
