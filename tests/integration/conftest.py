import dataclasses
import json
import os
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from jaxlat.cli import app
from jaxlat.measure.launcher import Launcher
from jaxlat.measure.processes import local
from support import fakes
from support import in_process as workers


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        assert self.out, self.err
        return json.loads(self.out, parse_constant=refuse)

    @property
    def points(self):
        return self.json["points"]

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]


@pytest.fixture
def cli(capfd):
    """Run a command line in this process. Its workers are real, unless the test has replaced them."""

    def run(line, *more):
        capfd.readouterr()
        status = app.run([*line.split(), *map(str, more)])
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Workers do their real work, but in this process: for a test that is not about processes."""
    workers.install(monkeypatch)


@pytest.fixture
def save(cli, monkeypatch):
    def save_sweep(name, answer, options="--layers 1,2"):
        fakes.install(monkeypatch, answer)
        cli(f"sweep drift -q -o {name} {options}")

    return save_sweep


@pytest.fixture
def time_jumps(monkeypatch):
    """The executor's clock jumps past any timeout when a worker makes a file called `hung`, and not before."""
    jumped = 0.0

    def monotonic():
        nonlocal jumped
        if os.path.exists("hung"):
            os.remove("hung")
            jumped += 3600
        return time.monotonic() + jumped

    monkeypatch.setattr(local, "time", SimpleNamespace(monotonic=monotonic))


@pytest.fixture
def forked(monkeypatch):
    """Every worker is a real process, but a fork of one that has imported JAX, as the built-ins' are."""
    launch = Launcher.launch
    preload = ("jax", "jaxlat.worker.program.stages")
    monkeypatch.setattr(Launcher, "launch", lambda *args: dataclasses.replace(launch(*args), preload=preload))
