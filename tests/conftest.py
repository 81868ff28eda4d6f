import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import settings

from jaxlat.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "jaxlat"]
SCRIPTS = Path(__file__).parent / "scripts"
SAMPLES = Path(__file__).parent / "formats" / "1"
JAX = tuple(map(int, metadata.version("jax").split(".")[:2]))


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


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("JAX_", "XLA_")) or name in ("COLUMNS", "NO_COLOR", "FORCE_COLOR", "GITHUB_ACTIONS"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JAXLAT_DEBUG", "1")
    monkeypatch.setenv("JAXLAT_CACHE_DIR", str(tmp_path / "jaxlat-cache"))


@pytest.fixture
def cli(capfd):
    """Run a command line in this process. Its workers are real."""

    def run(line, *more):
        capfd.readouterr()
        status = main.run([*line.split(), *map(str, more)])
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write_file


def spawn(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *line.split()], **pipes | options)


def git(*arguments, cwd=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def marked(path, mark="# here"):
    """The numbers of the lines that end with `mark`."""
    return [n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if line.endswith(mark)]
