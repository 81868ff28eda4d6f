"""Samples of a user's file are forks of one process that has made its leading imports."""

import gc
import sys
from pathlib import Path

import psutil
import pytest

from jaxlat.cli.main import main
from jaxlat.host import system
from jaxlat.measure.processes import launching

TARGET = """
import atexit, os, sys
import jax.numpy as jnp
import numpy.random
{}
imported_before = "jaxlat.worker.program.stages" in sys.modules
atexit.register(lambda: print("left"))

def build():
    print("forked", imported_before, numpy.random.random())
    return jnp.sin, (1.0,)
"""


def test_a_fork_runs_all_the_users_code_afresh(cli, write):
    done = cli("sweep --samples 2 -q", write("m.py", TARGET.format("")))
    builds = [line for line in done.err.splitlines() if line.startswith("forked True")]
    assert (done.status, len(set(builds)), done.err.count("left")) == (0, 2, 3)


def test_a_library_that_the_users_folder_hides_is_not_shared(cli, write):
    write("optax/__init__.py", "mine = True")
    write("m.py", TARGET.format("import optax\nassert optax.mine"))
    done = cli("sweep --samples 1 -q", Path("m.py"))
    assert done.status == 0 and "forked False" in done.err


SIBLINGS = """
import jax.numpy as jnp
import atexit, os, time, psutil

def siblings():
    return [other.pid for other in psutil.Process().parent().children() if other.pid != os.getpid()]

def meet_the_next(kill):
    while not siblings():
        time.sleep(0.01)
    print("next", *siblings())
    if kill:
        os.kill(*siblings(), 9)

def build(kill=False):
    atexit.register(meet_the_next, kill)
    print("this", os.getpid())
    return lambda x: print("beside", len(siblings())) or jnp.sin(x), (1.0,)
"""


@pytest.mark.parametrize("kill", [False, True])
def test_the_next_worker_is_forked_once_the_timing_is_over_and_replaced_if_it_dies(cli, write, kill):
    done = cli(f"sweep --kill {kill} --samples 3 -q", write("m.py", SIBLINGS))
    said = [line.split() for line in done.err.splitlines()]
    this, following, beside = ([int(n) for key, n in said if key == word] for word in ("this", "next", "beside"))
    assert (done.status, beside, len(following)) == (0, [0, 0, 0], 3)
    assert (this[1:] == following[:2]) is not kill
    assert not any(map(psutil.pid_exists, following))


@pytest.mark.parametrize(
    ("line", "status", "keepers"),
    [
        ("drift --layers 1", 0, 1),
        ("m.py:build", 0, 1),
        ("m.py --device cpu", 0, 2),
        ("m.py --samples 0", 2, 1),
    ],
)
def test_a_keeper_that_started_early_is_used_or_else_ended_first(write, monkeypatch, line, status, keepers):
    write("m.py", TARGET.format(""))
    started, spawn = [], launching._spawn

    def spawn_alone(launch):
        assert all(earlier.popen.poll() is not None for earlier in started)
        started.append(spawn(launch))
        return started[-1]

    monkeypatch.setattr(launching, "_spawn", spawn_alone)
    monkeypatch.setattr(system, "usable_cores", lambda: 2)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(sys, "argv", f"jaxlat sweep {line} --no-run".split() + ["--samples", "1"] * (status == 0))
    with pytest.raises(SystemExit) as ended:
        main()
    assert (ended.value.code, len(started)) == (status, keepers)
    assert all(server.popen.poll() is not None for server in started)
