"""A stage that does not end: what is said while it goes on, and the report once it has been cut short."""

import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest

import jaxlat
from jaxlat.analysis.findings.profiles import case
from jaxlat.measure import commentary
from jaxlat.measure.processes import process_tree
from jaxlat.measure.scripts import open_programs
from jaxlat.worker.profiling.open_loops import LoopFinder
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.watching import long_stages
from support.commands import SCRIPTS, marked, spawn, wait_for

(LOOP,) = marked(SCRIPTS / "stuck.py")


@pytest.fixture(autouse=True)
def _stuck():
    shutil.copy(SCRIPTS / "stuck.py", "stuck.py")


def until_the_loop_is_named(line):
    command, _, rest = line.partition(" ")
    process = spawn(f"{command} --timeout 60s {rest}", start_new_session=True)
    said = [next(text for text in process.stderr if f"jaxlat: stuck.py:{LOOP}: " in text), process.stderr.readline()]
    assert "jax.lax.scan" in said[1]
    return process, psutil.Process(process.pid).children(recursive=True)


def causes(report):
    return [(finding["code"], finding["line"]) for finding in report["findings"]]


@pytest.mark.parametrize(
    ("line", "whom", "number", "status"),
    [
        ("explain stuck.py --script --json -- compile", "group", signal.SIGINT, 130),
        ("watch --json stuck.py compile", "script", signal.SIGKILL, 137),
    ],
)
def test_a_scripts_loop_is_named_while_it_compiles_and_its_pass_once_it_is_ended(line, whom, number, status):
    process, children = until_the_loop_is_named(line)
    os.kill(-process.pid if whom == "group" else int(Path("compiles").read_text()), number)
    printed, complaints = process.communicate()
    report = json.loads(printed)
    (stage,) = (report["script"] if report["kind"] == "explain" else report)["unfinished"]
    assert (process.returncode, stage["name"], stage["xla"]["name"]) == (status, "settle", "tangle")
    assert causes(report) == [("unrolled-loop", LOOP)] and "HLO pass" not in complaints.replace("the HLO pass", "")
    assert len(Path("compiles").read_text().split()) == 1
    wait_for(lambda: not any(process_tree.is_alive(child.pid) for child in children))
    if report["kind"] == "explain":
        assert "XLA was in the HLO pass tangle" in report["verdict"]["message"]


def test_a_builders_timeout_is_waited_for_once(cli, time_jumps, monkeypatch):
    monkeypatch.setattr(case, "LEAST_SECONDS", 0.0)  # No clock decides.
    done = cli("explain stuck.py:build --json")
    (point,) = done.points
    assert (done.status, point["status"], point["error"]["xla"]["name"]) == (3, "timeout", "tangle")
    assert causes(done.json) == [("unrolled-loop", LOOP)] and len(Path("compiles").read_text().split()) == 1
    assert done.err.count("This is slow.") == 1 and "hlo_pass_pipeline" not in done.err


@pytest.mark.parametrize("target", ["stuck.py:build --stage trace --json", "stuck.py --script --json -- scan"])
def test_a_trace_that_does_not_end_names_its_loop(target):
    process, _ = until_the_loop_is_named(f"explain {target}")
    process.terminate()
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["verdict"]["stage"], causes(report)) == (143, "trace", [("unrolled-loop", LOOP)])
    assert report["lines"][0]["line"] == LOOP + 1 and report["lines"][0]["compile_seconds"] is None


def test_a_notebook_is_told_while_its_cell_runs_and_again_when_it_is_interrupted(monkeypatch, capsys):
    for module, name in ((long_stages, "LONG_SECONDS"), (commentary, "LONG_SECONDS"), (open_programs, "_FIRST_LOOK")):
        monkeypatch.setattr(module, name, 0.0)
    said = []

    def interrupted_once_told(*args, **kwargs):
        deadline = time.monotonic() + 120
        while "jax.lax.scan" not in "".join(said) and time.monotonic() < deadline:
            time.sleep(0.02)
            said.append(capsys.readouterr().err)
        raise KeyboardInterrupt

    def settle(x):
        for _ in range(40):  # the cell's loop
            x = jax.lax.sin(x)
        return x

    monkeypatch.setattr(jax._src.compiler, "compile_or_get_cached", interrupted_once_told)
    monkeypatch.setattr(case, "LEAST_SECONDS", 0.0)
    with pytest.raises(KeyboardInterrupt), jaxlat.watch() as watcher:
        jax.jit(settle)(np.ones(2, np.float32))
    (line,) = marked(__file__, "  # the cell's loop")
    assert f"test_unfinished.py:{line}: This loop's body is traced about 40 times" in "".join(said)
    assert [(stage.name, stage.stage) for stage in watcher.report.unfinished] == [("settle", "compile")]
    assert [(finding.code, finding.line) for finding in watcher.report.findings] == [("unrolled-loop", line)]


def test_of_two_loops_in_one_function_neither_is_blamed_alone_unless_its_rounds_were_seen():
    def found(look_outside):
        finder = LoopFinder(SourceText)

        def nested(x):
            for _ in range(6):  # outer
                if look_outside:
                    finder.look(sys._getframe())
                for _ in range(6):  # inner
                    (lambda: finder.look(sys._getframe()))()
            return x

        jax.make_jaxpr(nested)(1.0)
        return finder.found().at.line, finder.found().around

    (outer,), (inner,) = marked(__file__, "  # outer"), marked(__file__, "  # inner")
    assert (found(look_outside=True), found(look_outside=False)) == ((outer, None), (inner, outer))
