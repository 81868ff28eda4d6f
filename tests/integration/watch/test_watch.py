import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from support.commands import JAX, SCRIPTS, marked, program
from support.flax_nnx import NNX_WORKS

SHAPES = """
import sys
import jax, numpy as np

@jax.jit
def score(tokens):
    return tokens.sum()

for width in (3, 4, 5, 5, 3):
    score(np.ones((2, width), np.int32))  # here
"""


def test_every_recompile_gets_its_cause_argument_and_line(cli):
    script = SCRIPTS / "causes.py"
    done = cli("watch --json", script)
    comments = (re.search(r"  # (\S+) (\S+) (\S+)$", line) for line in script.read_text().splitlines())
    expected = {(number, *found.groups()) for number, found in enumerate(comments, 1) if found}
    under_nnx = re.search(r"(?s)def under_nnx.*?\n\n\n", script.read_text())[0]
    if not NNX_WORKS:
        expected = {entry for entry in expected if script.read_text().splitlines()[entry[0] - 1] not in under_nnx}
    if jax.__version_info__ < (0, 8):  # Its pmap is not built on jit, and nothing shows one function's clear_cache.
        older = {"_fun": "double", "cache-cleared": "unknown"}
        expected = {
            tuple(older.get(part, part) for part in entry) if entry[1] in ("_fun", "step") else entry
            for entry in expected
        }
    recompiles = [(entry["name"], again) for entry in done.json["programs"] for again in entry["recompiles"]]
    assert {(r["line"], name, r["cause"], str(r["argument"])) for name, r in recompiles} == expected
    assert (done.status, done.json["notes"]) == (0, [])
    assert max(len(again["after"] or "") for _, again in recompiles) <= 48
    totals = done.json["totals"]
    assert sum(entry["compiles"] for entry in done.json["programs"]) == totals["compiles"]
    assert totals["repeated_seconds"] < totals["seconds"] <= totals["wall_seconds"]


def test_limits_and_the_table(cli, write):
    write("s.py", SHAPES)
    done = cli("watch --max-compiles score=2 --max-compiles 3 --max-compile-time 1h -o r.json --trace t.json s.py")
    assert (done.status, done.out) == (1, "")
    assert f"s.py:{marked('s.py')[0]}  score, 2 times: tokens i32[2,3] → i32[2,4]" in done.err
    report = json.loads(Path("r.json").read_text())
    assert [(b["value"], b["passed"]) for b in report["budgets"][:2]] == [(3, False), (3, True)]
    assert (program(report, "score")["traces"], program(report, "score")["line"]) == (3, 4)
    assert sum(event.get("cat") == "compile" for event in json.loads(Path("t.json").read_text())["traceEvents"]) == 3
    assert cli("show r.json").out == done.err
    misspelt = cli("watch --max-compiles scor=9 s.py")
    assert misspelt.status == 1 and "Did you mean score?" in misspelt.err


@pytest.mark.slow
def test_the_script_runs_as_under_plain_python(write):
    write("site/sitecustomize.py", "import builtins; builtins.customised = True")
    write(
        "my folder/s.py",
        """
        import os, sys
        print("jax" in sys.modules, customised, __name__, sys.argv, sys.path, sys.stdin.read())
        os.environ["JAX_ENABLE_X64"] = "1"
        import jax
        print(jax.numpy.ones(1).dtype, [type(finder).__name__ for finder in sys.meta_path], flush=True)
        print("to error", file=sys.stderr)
        sys.exit(7)
        """,
    )
    options = {"input": "typed", "capture_output": True, "text": True, "env": os.environ | {"PYTHONPATH": "site"}}
    arguments = ["my folder/s.py", "--json", "--", "-o", "x"]
    plain = subprocess.run([sys.executable, *arguments], **options)
    watched = subprocess.run([sys.executable, "-m", "jaxlat", "watch", *arguments], **options)
    assert (watched.returncode, watched.stdout) == (7, plain.stdout)
    assert "float64" in plain.stdout and watched.stderr.startswith("to error\n")


def test_a_module_with_threads_and_children(cli, write):
    write(
        "job.py",
        """
        import multiprocessing, threading
        import jax

        def work(x):
            return float(jax.jit(double)(x))

        def double(x):
            return 2 * x

        if __name__ == "__main__":
            jax.monitoring.clear_event_listeners()
            thread = threading.Thread(target=work, args=(1.0,))
            thread.start(); thread.join()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print("result", pool.map(work, [2.0]))
        """,
    )
    done = cli("watch --json -m job -q")
    assert "result [4.0]" in done.err
    assert (program(done.json, "double")["compiles"], done.json["totals"]["processes"], done.codes) == (2, 2, [])


def test_operations_are_grouped_by_line_and_nested_compiles_count_once(cli, write):
    write(
        "s.py",
        """
        import jax, jax.numpy as jnp, numpy as np

        for size in range(2, 16):
            jnp.add(np.ones(size, np.float32), np.float32(1))  # here

        @jax.jit
        def outer(x):
            with jax.ensure_compile_time_eval():
                table = jnp.sin(np.ones(7, np.float32))
            return x * table

        outer(1.0)
        """,
    )
    report = cli("watch --json s.py").json
    assert [(f["code"], f["line"]) for f in report["findings"]] == [("op-by-op", *marked("s.py"))]
    assert not any(entry["recompiles"] for entry in report["programs"])
    assert report["totals"]["compiles"] == 16
    (whole,) = (span for span in report["timeline"] if (span["name"], span["stage"]) == ("outer", "trace"))
    inner = next(entry for entry in report["programs"] if entry["line"] == 9)
    assert program(report, "outer")["trace_seconds"] + inner["seconds"] == pytest.approx(whole["seconds"], abs=1e-5)


def test_the_persistent_cache(cli, write):
    write(
        "s.py",
        """
        import jax
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

        def noisy(x):
            jax.debug.print("{}", x)  # here
            return x

        def calm(x):
            return -x

        for _ in range(3):
            jax.jit(noisy)(1.0), jax.jit(calm)(1.0)
            jax.clear_caches()
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 100)
        jax.jit(lambda x: x + x)(1.0)
        """,
    )
    report = cli("watch --json s.py").json
    calm = program(report, "calm")
    assert (calm["traces"], calm["compiles"], calm["cache_hits"], calm["recompiles"]) == (3, 1, 2, [])
    assert [(again["cause"], again["count"]) for again in calm["reloads"]] == [("cache-cleared", 2)]
    assert program(report, "<lambda>")["cache_misses"][0]["not_stored"] == "too-quick"
    lines = [f["line"] for f in report["findings"] if "host callback" in f["message"]]
    assert lines == (marked("s.py") if JAX < (0, 11) else [])


def test_cached_calls_run_no_python(cli, write):
    write(
        "s.py",
        """
        import sys, jax
        f = jax.jit(lambda x: x + 1)
        x = f(f(jax.numpy.ones(2)))
        calls = []
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_filename))
        f(x)
        sys.setprofile(None)
        print(calls)
        """,
    )
    assert cli("watch s.py").out == "[]\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("watch trian.py", "Did you mean train.py?"),
        ("watch python train.py", "Leave the interpreter out"),
        ("watch --max-compiles many train.py", "NAME=NUMBER"),
        ("watch --max-compile-time soon train.py", "is not a duration"),
        ("watch demo.ipynb", "there is no script demo.ipynb"),
        ("watch --focus step train.py", "never compiled step"),
    ],
)
def test_bad_usage(cli, write, line, message):
    write("train.py", "pass")
    done = cli(line)
    assert done.status == 2 and message in " ".join(done.err.split())


def test_a_warm_cache_hides_neither_the_finding_nor_the_count(cli, write, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    write("s.py", SHAPES)
    cold, warm = (cli("watch --json --max-compiles score=1 --max-programs score=1 s.py") for _ in range(2))
    assert [(run.status, run.codes) for run in (cold, warm)] == [(1, ["recompile-shape"]), (1, ["reload-shape"])]
    compiles, programs = warm.json["budgets"]
    assert (compiles["passed"], programs["passed"], programs["value"]) == (True, False, 3)
    assert "Only 3 hits in the persistent cache" in compiles["message"]


def test_a_shell_script_is_run_as_one_and_its_python_is_watched(cli, write):
    write("s.py", SHAPES), write("run.sh", '#!/bin/sh\npython s.py && exit "$1"')
    done = cli("watch --json --python", sys.executable, "./run.sh", "5")
    assert (done.status, program(done.json, "score")["compiles"]) == (5, 3)


@pytest.mark.parametrize(
    ("handler", "named"), [("sys.exit(4)", []), ("raise", ["bad"]), ("raise OSError", ["bad"]), ("pass", [])]
)
def test_only_an_error_that_ended_the_script_names_its_stage(cli, write, handler, named):
    write(
        "s.py",
        f"""
        import sys, jax
        def bad(x): return int(x)
        try: jax.jit(bad)(1.0)
        except TypeError: {handler}
        raise TypeError("another")
        """,
    )
    assert [stage["name"] for stage in cli("watch --json s.py").json["unfinished"]] == named


EAGER = """
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np

for n in range(1, 14):
    jnp.sin(np.ones(n))  # shapes
nn.Dense(2, kernel_init=nn.initializers.ones).init(jax.random.key(0), np.ones(2))  # model
"""


def test_an_eager_line_says_whether_it_initialises_and_how_many_shapes_it_meets(cli, write):
    write("s.py", EAGER)
    rows = {row["line"]: row for row in cli("watch --json s.py").json["programs"]}
    shapes, model = (rows[marked("s.py", mark)[0]] for mark in ("# shapes", "# model"))
    assert (shapes["initialiser"], shapes["operations"][0]["shapes"]) == (None, 13)
    assert model["initialiser"] == "flax.linen"
