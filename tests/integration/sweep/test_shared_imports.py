"""Samples of a user's file are forks of one process that has made its leading imports."""

from pathlib import Path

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
