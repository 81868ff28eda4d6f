"""Whose JAX is measured."""

import os
import sys
from pathlib import Path

import pytest

from jaxlat.measure.launcher import Launcher
from support import fakes


@pytest.fixture
def theirs(write, tmp_path):
    write("env/lib/python3.12/site-packages/jax/__init__.py", "")
    write("env/bin/mypython", f'#!/bin/sh\necho theirs\nexec {sys.executable} "$@"').chmod(0o755)
    write("t.py", "def build(): pass")
    return tmp_path / "env"


@pytest.fixture
def pythons(monkeypatch):
    """The interpreters that workers are launched in."""
    chosen, python = set(), Launcher.python
    monkeypatch.setattr(Launcher, "python", lambda *args: chosen.add(python(*args)) or python(*args))
    fakes.install(monkeypatch)
    return chosen


@pytest.mark.parametrize(
    ("line", "is_theirs"),
    [("sweep t.py", True), ("sweep drift", False), (f"sweep t.py --python {sys.executable}", False)],
)
def test_the_variable_is_the_default_for_the_users_own_code(cli, theirs, pythons, monkeypatch, line, is_theirs):
    monkeypatch.setenv("PATH", f"{theirs / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JAXLAT_PYTHON", "mypython")
    monkeypatch.setenv("VIRTUAL_ENV", str(theirs))
    done = cli(line)
    assert pythons == {str(theirs / "bin/mypython") if is_theirs else sys.executable} and "warning" not in done.err


def test_a_script_runs_in_it_too_and_a_wrong_one_is_named(cli, theirs, monkeypatch):
    monkeypatch.setenv("JAXLAT_PYTHON", "env/bin/mypython")
    assert cli("watch t.py").out == "theirs\n"
    monkeypatch.setenv("JAXLAT_PYTHON", "nowhere")
    assert "JAXLAT_PYTHON nowhere is not an interpreter" in cli("watch t.py").err


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
@pytest.mark.parametrize("line", ["sweep t.py -q", "watch -q t.py"])
def test_another_active_jax_gets_a_warning(cli, theirs, pythons, monkeypatch, variable, line):
    assert "warning" not in cli(line).err
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv(variable, str(theirs))
    assert cli(line).err.count("measuring its own JAX") == 1 and "JAXLAT_PYTHON=python" in cli(line).err
    Path("env/lib").rename("env/gone")
    assert "warning" not in cli(line).err
