"""`check --against` on real samples: no false alarm, and a slower compile caught by timing alone."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SCRIPTS, Figure, jaxlat

CONFIG = '[[sweep]]\ntarget = "gated.py:build"\nno_run = true\n'


def _alarms(folder: Path, runs: int) -> int:
    reports = (jaxlat("check c.toml --against HEAD -q", (0, 1), cwd=folder)[1] for _ in range(runs))
    return sum(any(c["verdict"] == "regressed" for c in report["comparisons"]) for report in reports)


def run() -> Iterator[Figure]:
    source = (SCRIPTS / "gated.py").read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "c.toml").write_text(CONFIG)
        (folder / "gated.py").write_text(source)
        for command in ("init -q", "add .", "-c user.name=bench -c user.email=bench@example.invalid commit -qm Start"):
            subprocess.run(["git", *command.split()], cwd=folder, check=True)
        yield Figure("false alarms in 20 runs", _alarms(folder, 20), most=0)
        (folder / "gated.py").write_text(source.replace("RISE = 0.0", "RISE = 0.25"))
        yield Figure("a 25% slower compile, caught in 10 runs", _alarms(folder, 10), least=9)
