"""Rename each private name in turn. Every command must then give the right answer, or say what is unavailable.

That takes most of an hour. Under JAXLAT_RENAMES=quick, the commands run only for the names in `FOR_THE_QUICK_RUN`,
and every fifth one of the other names goes through the probes alone.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jaxlat.protocol.features import Feature
from support.private_names import EVERY, PACKAGE, renamed_copy

QUICK = os.environ.get("JAXLAT_RENAMES") == "quick"
FOR_THE_QUICK_RUN = {"backend_compile_duration", "jit_trace", "from_hlo", "executable_devices", "ClosedJaxpr"}
NAMES = [entry for place, entry in enumerate(EVERY) if not QUICK or entry[1] in FOR_THE_QUICK_RUN or place % 5 == 0]
CAN_BE_SPARED = {
    "xla_bridge": "workers start afresh, and are not forked",
    "_backends": "workers start afresh, and are not forked",
    "BACKEND_COMPILE_EVENT": "it only confirms the event's name",
    "value_and_grad_f": "the frames inside it have the same role",
    "_vjp3_bwd": "the frame around it has the same role",
    "_cache_size": "a marker on a function that the test does not compile then fails",
    "host_tracer_level": "the profiler's default records enough",
    "backends": "the message has another of the phrases too",
    "trace_context_names": "options go by their numbers",
}

SCRIPT = """
import tempfile, jax, numpy as np
jax.config.update("jax_compilation_cache_dir", tempfile.mkdtemp(dir="."))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

@jax.jit
def step(x):
    for _ in range(30):
        x = jax.lax.sin(x) * x
    return x

def body(carry, row):
    return carry, row

def mapped(x):
    return x

for size in (1, 2, 3):
    step(np.ones(size, "float32"))
jax.lax.scan(body, np.ones(1, "float32"), np.ones((2, 1), "float32"))
jax.pmap(mapped)(np.ones(1, "float32"))
for _ in range(2):
    jax.jit(lambda x: x)(np.ones(1, "float32"))
"""
BUILDER = """
import functools, jax, numpy as np

def build():
    @functools.partial(jax.jit, static_argnums=1)
    def loss(x, rounds):
        for _ in range(rounds):
            x = jax.lax.sin(x)
        return x

    return loss, (np.ones(4, "float32"), 40)
"""
CONFIG = '[[sweep]]\ntarget = "model.py:build"\nsamples = 1\nbudget = { equations = 39, hlo_instructions = 2 }'
IN_PROCESS = """
import json, pathlib, jax, jaxlat, numpy as np, pytest

@pytest.mark.max_compiles(step=1)
def test_limit():
    @jax.jit
    def step(x):
        return x
    for size in (1, 2):
        step(np.ones(size))

def test_the_functions():
    def loop(x):
        for _ in range(12):
            x = jax.lax.sin(x)
        return x
    assert np.allclose(jax.jit(jax.grad(jaxlat.roll(loop)))(1.0), jax.grad(loop)(1.0))
    try:
        text = jaxlat.explain(loop, 1.0).dumps()
    except jaxlat.JaxlatError as error:
        text = json.dumps({"refused": str(error)})
    pathlib.Path("live.json").write_text(text)
"""
PROBING = """
import json, sys
from jaxlat.measure.processes import probes
print(json.dumps(probes.probe("features", sys.executable).failed))
"""
WRONGLY_WORDED = re.compile(r"jaxlat itself failed|XLA refuses|Traceback \(most recent|could not inspect|INTERNALERROR")


def python(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert not WRONGLY_WORDED.search(done.stdout + done.stderr), done.stdout[-3000:] + done.stderr[-3000:]
    return done


class Commands:
    """Each method runs one command, and holds its report to the right answers."""

    def __init__(self, failed):
        self.failed = failed

    def run(self, line):
        done = python("-m", "jaxlat", *line.split())
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert all(environment.get("unavailable", {}) == self.failed for environment in report["environments"])
        return done.returncode, report

    def lacks(self, *features):
        return any(feature.key in self.failed for feature in features)

    def known(self, found, right, *needed):
        """A figure is right. Or it is unknown, and a feature that it needs is unavailable."""
        assert found == right or (not found and found != 0 and self.lacks(*needed)), (found, right, self.failed)

    def watch(self):
        status, report = self.run("watch --json --max-programs step=2 --max-compiles 5 --capture saved script.py")
        counting = Feature.STAGES, Feature.CACHE_HITS
        assert status == 1 or (status == 3 and self.lacks(*counting, Feature.FUNCTIONS, Feature.CAPTURE))
        assert not any(budget["passed"] for budget in report["budgets"])
        self.known(report["totals"]["compiles"], 6, *counting)
        self.known(report["totals"]["cache_hits"], 1, *counting)
        step = next((program for program in report["programs"] if program["name"] == "step"), {})
        self.known(step.get("compiles"), 3, *counting)
        causes = [(again["cause"], again["count"]) for again in step.get("recompiles", [])]
        self.known(causes, [("shape", 2)], *counting, Feature.RECOMPILE_CAUSES)
        misses = [(miss["not_stored"], miss["count"]) for miss in step.get("cache_misses", [])]
        self.known(misses, [(None, 3)], *counting, Feature.CACHE_MISSES)
        functions = {program["function"] for program in report["programs"]}
        self.known(functions & {"body"}, {"body"}, *counting, Feature.CONTROL_FLOW)
        self.known(functions & {"mapped"}, {"mapped"}, *counting, Feature.PMAP)
        self.known(report["capture"]["programs"] or None, 7, *counting, Feature.CAPTURE)

    def explained(self, report, equations, line, *needed):
        (point,) = report["points"]
        assert point["status"] == "ok" or (self.lacks(*needed) and "navailable" in point["error"]["message"])
        self.known(point["counts"]["equations"], equations, Feature.EQUATIONS, *needed)
        lines = [(one["line"], one["equations"]) for one in report["lines"] if one["equations"]]
        self.known(lines, [(line, equations)], Feature.SOURCE_LINES, *needed)
        passes = {one["name"] for one in report["passes"]} & {"algsimp"}
        self.known(passes, {"algsimp"}, Feature.PASSES, *needed)
        self.known(bool(report["kernels"]) or None, True, Feature.KERNELS, *needed)

    def explain_script(self):
        if self.lacks(Feature.STAGES, Feature.CACHE_HITS):
            done = python("-m", "jaxlat", "explain", "script.py")
            assert done.returncode == 3 and "Unavailable on JAX" in done.stdout + done.stderr
            return
        status, report = self.run("explain script.py --program step --json")
        assert status == 0 or (status == 3 and self.lacks(Feature.CAPTURE, Feature.REPLAY))
        assert report["script"]["compiles"] == 7 and report["program"]["trace_seconds"] > 0
        self.explained(report, 60, 8, Feature.CAPTURE, Feature.REPLAY)

    def explain_builder(self):
        self.explained(self.run("explain model.py:build --json")[1], 40, 7, Feature.JIT_OPTIONS)

    def check(self):
        status, report = self.run("check gate.toml --json")
        needed = Feature.EQUATIONS, Feature.INSTRUCTIONS, Feature.JIT_OPTIONS
        assert status == (3 if self.lacks(*needed) else 1)
        assert not any(budget["passed"] for budget in report["budgets"])
        self.known(report["budgets"][0]["value"], 40, *needed)

    def tune(self):
        status, report = self.run("tune model.py:build --try xla_backend_optimization_level=1 --samples 1 --json")
        assert status == (3 if self.lacks(Feature.JIT_OPTIONS) else 0)
        self.known([one["outputs_match"] for one in report["candidates"]], [True], Feature.JIT_OPTIONS)

    def fix(self):
        status, report = self.run("fix model.py:build --try roll-loops --samples 1 --json")
        assert status == (3 if self.lacks(Feature.JIT_OPTIONS) else 0)
        matching = [one["outputs_match"] for one in report["candidates"] if one["status"] == "ok"]
        self.known(matching, [True], Feature.ROLL, Feature.JIT_OPTIONS)

    def in_process(self):
        done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_it.py")
        assert "1 failed, 1 passed" in done.stdout and "FAILED test_it.py::test_limit" in done.stdout, done.stdout
        assert "made 2 programs" in done.stdout or "Unavailable on JAX" in done.stdout
        report = json.loads(Path("live.json").read_text())
        if "refused" in report:
            assert self.lacks(Feature.LIVE_CALL) and "Unavailable on JAX" in report["refused"]
        else:
            self.explained(report, 12, 14, Feature.REPLAY)

    def run_all(self):
        for command in (self.watch, self.explain_script, self.explain_builder, self.check, self.tune, self.fix):
            command()
        self.in_process()


@pytest.fixture(autouse=True)
def _project(write, own_cache):
    for name, text in {"script.py": SCRIPT, "model.py": BUILDER, "gate.toml": CONFIG, "test_it.py": IN_PROCESS}.items():
        write(name, text)
    write("pytest.ini", "")


def test_with_no_name_renamed_every_answer_is_known(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    Commands({}).run_all()


@pytest.mark.parametrize(("file", "name"), NAMES, ids=[f"{Path(file).stem}:{name}" for file, name in NAMES])
def test_a_renamed_name_gives_the_right_answer_or_none(tmp_path, monkeypatch, file, name):
    monkeypatch.setenv("PYTHONPATH", str(renamed_copy(tmp_path / "later", file, name)))
    failed = json.loads(python("-c", PROBING).stdout)
    assert failed or name in CAN_BE_SPARED, "no probe notices"
    if not QUICK or name in FOR_THE_QUICK_RUN:
        Commands(failed).run_all()
