"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).parent / "scripts"
ROOT, RELEASE = SCRIPTS.parents[1], "00557a3"
JAXLAT = [sys.executable, "-P", "-m", "jaxlat"]


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    least: float = float("-inf")
    most: float = float("inf")
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most

    def __str__(self) -> str:
        bounds = [f"{sign} {bound:g}" for sign, bound in (("≥", self.least), ("≤", self.most)) if abs(bound) < 1e300]
        return f"{self.what} = {self.value:.3g} (target {', '.join(bounds) or 'none'}) {self.detail}"


def timed(command: list[Any], statuses: tuple[int, ...] = (0,), **options: Any) -> tuple[float, str]:
    """A command's wall seconds and standard output."""
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    seconds = time.perf_counter() - started
    if done.returncode not in statuses:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return seconds, done.stdout


def script(name: str, *arguments: Any) -> tuple[float, str]:
    return timed([sys.executable, SCRIPTS / name, *arguments])


@contextmanager
def installed(*packages: Any) -> Iterator[dict[str, str]]:
    """Without their dependencies, beside this environment. Gives the variables that put them first on the path."""
    with tempfile.TemporaryDirectory() as folder:
        timed([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *packages])
        yield os.environ | {"PYTHONPATH": folder}


def first_release() -> AbstractContextManager[dict[str, str]]:
    return installed(f"git+{ROOT.as_uri()}@{RELEASE}")


def jaxlat(line: str, statuses: tuple[int, ...] = (0,), **options: Any) -> tuple[float, Any]:
    command, *rest = line.split()
    seconds, output = timed([*JAXLAT, command, "--json", *rest], statuses, **options)
    return seconds, json.loads(output)
