"""How a script and its children end, and what a limit makes of it."""

import json
import signal
import sys
from pathlib import Path

import pytest

from support.commands import spawn, wait_for

START = "import os, subprocess, sys, time, jax\n"


def test_a_killed_childs_stage_ends_with_it_and_no_limit_passes(cli, write):
    text = """
if sys.argv[1:]:
    jax.jit(lambda x: os.kill(os.getpid(), 9))(1.0)
subprocess.run([sys.executable, __file__, "child"])
jax.jit(abs)(1.0)
time.sleep(600)
"""
    done = cli("watch --json --until-quiet 0.5s --max-programs 5", write("s.py", START + text))
    assert (done.status, done.json["ended_quiet"], done.json["budgets"][0]["passed"]) == (3, True, False)
    assert [stage["stage"] for stage in done.json["unfinished"]] == ["trace"]


def test_no_limit_passes_while_a_child_is_left_running(cli, write, monkeypatch):
    monkeypatch.setattr("jaxlat.measure.processes.script_children._GRACE_SECONDS", 0.2)
    child = "import os, time\\nwhile not os.path.exists('over'): time.sleep(0.05)"
    write("s.py", START + f'subprocess.Popen([sys.executable, "-c", "{child}"])\njax.jit(abs)(1.0)')
    done = cli("watch --json --max-programs 5 s.py")
    Path("over").touch()
    assert (done.status, done.json["loose_children"]) == (3, ["left-running"])


def test_a_limit_of_0_holds_only_for_a_function_that_exists_and_the_stricter_of_two_holds(cli, write):
    write("s.py", START + "def evaluate(): ...\njax.jit(abs)(1.0)")
    limits = " ".join(f"--max-programs {limit}" for limit in ("evaluate=0", "evalute=0", "abs=0", "abs=3"))
    assert [budget["passed"] for budget in cli(f"watch --json {limits} s.py").json["budgets"]] == [True, False, False]


def test_a_quiet_script_is_ended_only_once_its_checkpoint_is_whole(cli, write):
    text = """
jax.jit(abs)(1.0)
log = open("log", "a")
with open("checkpoint", "w") as file:
    for _ in range(15):
        file.write("x"), time.sleep(0.1)
for shard in "abc":
    open(shard, "w").close(), time.sleep(0.5)
time.sleep(600)
"""
    done = cli("watch --json --until-quiet 0.3s", write("s.py", START + text))
    assert (done.status, done.json["ended_quiet"], Path("checkpoint").read_text()) == (0, True, "x" * 15)
    assert Path("c").exists()


def test_one_sigint_ends_a_script_whose_abandoned_compile_holds_up_its_exit(write):
    text = """
import atexit, pathlib
from jax._src import compiler

def compile_for_ever(*_, **__):
    pathlib.Path("compiling").touch()
    time.sleep(600)

compiler.backend_compile_and_load = compile_for_ever
atexit.register(time.sleep, 600)
jax.jit(abs)(1.0)
"""
    write("s.py", START + text)
    with spawn("watch --json s.py") as process:
        wait_for(Path("compiling").exists)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=100)[0])
    assert [stage["stage"] for stage in report["unfinished"]] == ["compile"]


def test_no_limit_passes_over_a_child_that_crashed_or_was_not_watched(cli, write):
    write("crash.py", START + "jax.jit(abs)(1.0)\n1 / 0")
    write("hidden.py", START + "jax.jit(abs)(1.0)\ntime.sleep(1)")
    write("run.sh", f"{sys.executable} crash.py | cat\nPYTHONPATH=src {sys.executable} hidden.py")
    done = cli("watch --json --max-programs 5 run.sh")
    assert (done.status, done.json["loose_children"]) == (3, ["unwatched", "crashed"])


def test_a_limit_after_the_scripts_name_is_refused(cli, write):
    done = cli("watch", write("s.py", "open('ran', 'w')"), "--max-programs", "1")
    assert (done.status, Path("ran").exists()) == (2, False)


@pytest.mark.parametrize(
    ("line", "loose"),
    [
        ("python -c 'import misspelt_module' | cat", ["crashed"]),
        ("python missing.py | cat", ["crashed"]),
        ("(while [ ! -e over ]; do sleep 0.1; done; python ok.py) >/dev/null 2>&1 &", ["left-running"]),
        ("python -c 'raise SystemExit(1)' | cat", []),
    ],
)
def test_no_limit_passes_over_a_child_that_had_not_got_as_far_as_jax(cli, write, monkeypatch, line, loose):
    monkeypatch.setattr("jaxlat.measure.processes.script_children._GRACE_SECONDS", 0.2)
    write("ok.py", START + "jax.jit(abs)(1.0)")
    done = cli(f"watch --json --python {sys.executable} --max-programs 5", write("s.sh", f"python ok.py\n{line}"))
    Path("ok.py").write_text("")
    Path("over").touch()
    assert (done.status, done.json["loose_children"]) == (3 if loose else 0, loose)
