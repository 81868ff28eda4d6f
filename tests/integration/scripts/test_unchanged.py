"""A script behaves under jaxlat as it does by itself, and what is said of it is true."""

import json
import os
import shutil
from pathlib import Path

from support.commands import program

BEHAVIOUR = """
import gc, os, warnings, weakref, jax, numpy as np

with warnings.catch_warnings(record=True) as caught:
    if os.fork() == 0:
        os._exit(0)
os.wait()

def fit():
    batch = jax.device_put(np.ones(9))
    jax.jit(lambda x: x + 1, compiler_options={"optimization_level": 9, "xla_disable_hlo_passes": "a=b"})(batch)
    return weakref.ref(batch)

@jax.jit
def total(xs):
    with jax.checking_leaks():
        return jax.lax.scan(lambda carry, x: (carry + x, carry), 0.0, xs)

batch = fit()
gc.collect()
total(np.ones(3))
print(batch(), caught)
"""


def test_capturing_holds_no_array_trips_no_check_and_says_which_options_it_lacks(cli, write, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = cli("watch --capture saved", write("s.py", BEHAVIOUR))
    assert (done.status, done.out) == (0, "None []\n") and "xla_disable_hlo_passes" in done.err
    options = [json.loads(path.read_text())["settings"]["options"] for path in Path("saved/programs").glob("*.json")]
    assert {"optimization_level": 9} in options


def test_a_failed_run_keeps_the_good_capture_beside_its_own(cli, write, sample):
    shutil.copytree("saved", "good")
    write("s.py", "import jax\njax.jit(abs)(1.0)\nraise SystemExit(4)")
    assert cli("watch --json --capture saved s.py").json["capture"]["earlier"] == "saved.previous"
    assert cli("show saved.previous").out == cli("show good").out != cli("show saved").out
    assert sorted(os.listdir("saved.previous/programs")) == sorted(os.listdir("good/programs"))


def test_a_notebook_runs_in_an_event_loop_and_past_an_expected_error(cli, write):
    sources = ["import asyncio\ntask = asyncio.create_task(asyncio.sleep(0, 7))", "1 / 0", "print(await task)"]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    cells[1]["metadata"] = {"tags": ["raises-exception"]}
    done = cli("watch", write("demo.IPYNB", json.dumps({"cells": cells})))
    assert done.status == 0 and done.out.endswith("7\n")


def test_a_script_needs_no_suffix_and_its_dump_is_whole(cli, write, forked):
    write("train", "#!/usr/bin/env python3\nimport jax\njax.jit(jax.numpy.sin)(1.0)\n")
    assert cli("explain ./train --dump d").status == 0 and "sin" in Path("d/jaxpr.txt").read_text()
    assert sorted(os.listdir("d")) == ["jaxpr.txt", "optimized.hlo", "stablehlo.mlir"]


def test_a_module_is_pointed_to_watch(cli):
    done = cli("explain -m trainer")
    assert done.status == 2 and "watch --capture" in done.err


def test_the_cache_is_said_to_store_only_what_it_wrote(cli, write, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    text = """
        import shutil, sys, jax
        from jax.experimental.compilation_cache.compilation_cache import reset_cache
        def kept(x): return x + 1
        def lost(x): return x + 2
        def unlocked(x): return x + 3
        jax.jit(kept)(1.0)
        shutil.rmtree("cache")
        jax.jit(lost)(1.0)
        reset_cache()
        sys.modules["filelock"] = None
        jax.config.update("jax_compilation_cache_max_size", 10**6)
        jax.jit(unlocked)(1.0)
        """
    report = cli("watch --json", write("s.py", text)).json
    reasons = [program(report, name)["cache_misses"][0]["not_stored"] for name in ("kept", "lost", "unlocked")]
    assert reasons == [None, "not-written", "no-filelock"]


SECRETS = """
import sys, jax, numpy as np

@jax.jit
def step(x):
    headers = [("Authorization", "open sesame")]  # or sesame
    for _ in range(20):
        x = jax.numpy.tanh(x)
    return x

step(np.ones(3))
fetch = jax.jit(lambda x, headers: x + 1, static_argnums=1)
for word in sys.argv[1:]:
    fetch(np.ones(3), (("Authorization", word),))
"""


def test_no_string_of_the_scripts_reaches_what_is_saved(cli, write, forked):
    write("s.py", SECRETS)
    assert cli("watch --capture saved -o w.json -o w.html s.py sesame sesamestreet").status == 0
    assert cli("explain saved --program step -o e.json -o e.html").status == 0
    saved = [path for path in Path().rglob("*") if path.is_file() and path.name != "s.py"]
    assert [path for path in saved if b"sesame" in path.read_bytes()] == []
    assert json.loads(Path("e.json").read_text())["sources"]["s.py"]["7"] == "        x = jax.numpy.tanh(x)"


def test_an_error_does_not_carry_a_string_into_the_report(cli, write, in_process):
    text = """
        def build(hub="a9b8c7d6e5"):
            key = "emases nepo"[::-1]
            raise OSError(f"{key} was refused")
        """
    write("t.py", text)
    done = cli("sweep t.py --samples 1 --json")
    assert done.points[0]["error"]["message"] == "OSError: <hidden> was refused" and "open sesame" in done.err
    assert "a9b8" not in done.out and "sesame" not in done.out
