import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from conftest import JAX, SCRIPTS, marked, spawn

from jaxlat.analysis.script_findings import findings_of
from jaxlat.schema.watch import Operation, Program

SHAPES = """
import sys
import jax, numpy as np

@jax.jit
def score(tokens):
    return tokens.sum()

for width in (3, 4, 5, 5, 3):
    score(np.ones((2, width), np.int32))  # here
"""


def program(report, name):
    (found,) = (entry for entry in report["programs"] if entry["name"] == name)
    return found


def test_every_recompile_gets_its_cause_argument_and_line(cli):
    script = SCRIPTS / "causes.py"
    done = cli("watch --json", script)
    comments = (re.search(r"  # (\S+) (\S+) (\S+)$", line) for line in script.read_text().splitlines())
    expected = {(number, *found.groups()) for number, found in enumerate(comments, 1) if found}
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


STUCK = """
import pathlib, time, jax
from jax._src import compiler

def endless(*args, **kwargs):
    pathlib.Path("pid").write_text(str(__import__("os").getpid()))
    time.sleep(600)

def small(x): return x + 1
def large(x): return x * 2
jax.jit(small)(1.0)
compiler.compile_or_get_cached = endless
jax.jit(large)(1.0)  # here
"""


def stuck_script(write, line):
    write("s.py", STUCK)
    process = spawn(line, start_new_session=True)
    while not (Path("pid").exists() and Path("pid").read_text()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return process, psutil.Process(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("whom", "number", "status"),
    [("jaxlat", signal.SIGINT, 130), ("group", signal.SIGTERM, 143), ("script", signal.SIGKILL, 137)],
)
def test_a_signal_gives_the_report_so_far_and_names_the_compile(write, whom, number, status):
    process, script = stuck_script(write, "watch --json s.py")
    os.kill({"jaxlat": process.pid, "group": -process.pid, "script": script.pid}[whom], number)
    report = json.loads(process.communicate()[0])
    assert process.returncode == status
    assert [(s["name"], s["stage"], s["line"]) for s in report["unfinished"]] == [("large", "compile", *marked("s.py"))]
    assert (program(report, "small")["compiles"], program(report, "large")["compiles"]) == (1, 0)


def test_a_long_compile_is_announced_and_killing_jaxlat_ends_the_script(write):
    process, _ = stuck_script(write, "watch -o r.json s.py")
    assert process.stderr.readline().startswith("jaxlat: still compiling large at s.py:12")
    process.kill()
    process.communicate(timeout=60)  # The script holds these pipes for as long as it lives.
    report = json.loads(Path("r.json").read_text())
    assert (report["complete"], report["unfinished"][0]["name"]) == (False, "large")


def test_a_signal_to_the_group_reaches_the_script_once(write):
    write(
        "s.py",
        """
        import signal, time
        seen = []
        signal.signal(signal.SIGINT, lambda *_: seen.append(1))
        print("ready", flush=True)
        while not seen: time.sleep(0.01)
        time.sleep(2)
        print(len(seen))
        """,
    )
    process = spawn("watch s.py", start_new_session=True)
    process.stdout.readline()
    while len(psutil.Process(process.pid).children()) < 2:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate()[0], process.returncode) == ("1\n", 130)


def test_focus_explains_the_first_call_without_unwinding_the_script(cli, write):
    write(
        "s.py",
        """
        import functools, sys
        import jax, jax.numpy as jnp, numpy as np

        @functools.partial(jax.jit, static_argnums=1, donate_argnums=0)
        def deep(x, depth):
            for i in range(depth):  # here
                x = jnp.tanh(x @ x + i) / jnp.sum(x)
            return x

        try:
            for depth in (int(sys.argv[1]), 1):
                deep(jnp.ones((4, 4)), depth)
        finally:
            open("saved", "a").write("once")
        """,
    )
    done = cli("watch --json --focus deep s.py 100")
    focus = done.json["focus"]
    assert (done.status, Path("saved").read_text(), program(done.json, "deep")["compiles"]) == (0, "once", 2)
    assert focus["points"][0]["counts"]["equations"] == 500
    assert (focus["findings"][0]["code"], focus["findings"][0]["line"]) == ("unrolled-loop", *marked("s.py"))


@pytest.mark.parametrize("name", ["apply", "forward", "body", "cond"])
def test_focus_under_every_wrapper(cli, name):
    from jaxlat.cli.watch import _focus

    report, problem = _focus(name, [str(SCRIPTS / "causes.py")], None, None, quiet=True)
    assert (problem, report.points[0].error) == (None, None)
    assert report.points[0].seconds.run is not None and report.lines[0].file.endswith("causes.py")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("watch trian.py", "Did you mean train.py?"),
        ("watch python train.py", "Leave the interpreter out"),
        ("watch --max-compiles many train.py", "NAME=NUMBER"),
        ("watch --max-compile-time soon train.py", "is not a duration"),
        ("watch --focus step train.py", "never compiled step"),
    ],
)
def test_bad_usage(cli, write, line, message):
    write("train.py", "pass")
    done = cli(line)
    assert done.status == 2 and message in " ".join(done.err.split())


def test_a_single_costly_operation_stands_out_from_its_line():
    small = [Operation(name="add", compiles=20, seconds=0.4, file="s.py", line=3)]
    costly = Operation(name="_uniform", compiles=1, seconds=4.0, file="s.py", line=9)
    line = Program(name="op-by-op", eager=True, compiles=21, seconds=4.4, line=20, operations=[costly, *small])
    assert [(f.code, f.line) for f in findings_of([line])] == [("costly-operation", 9), ("op-by-op", 20)]
    assert line.title == "op-by-op (_uniform)"
