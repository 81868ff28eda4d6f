import json
from pathlib import Path

import pytest

from jaxlat.analysis.reports.explain import explain
from jaxlat.measure.sampling.record import record_of
from jaxlat.protocol.jobs import Builder, Job, TakeProfile, TakeSample
from jaxlat.protocol.profile import Profile
from jaxlat.schema.report import Seconds, SweepReport
from jaxlat.worker.profiling import profiler
from support import evidence
from support import in_process as workers
from support.commands import SCRIPTS, marked

PROGRAMS = SCRIPTS / "programs.py"
FAULTS = {
    "loop": "unrolled-loop",
    "solver": "unrolled-loop",
    "leaves": "many-leaves",
    "updates": "indexed-updates",
    "derivatives": "nested-derivatives",
    "builtin": "python-iteration",
    "branches": "many-branches",
    "unroll": "scan-unroll",
    "recursion": "recursion",
    "pieces": "unrolled-call",
    "layers": "repeated-block",
    "python": "tracing-python",
    "imports": "tracing-imports",
}


def findings(builder, stage_seconds, **params):
    """Of the program's real profile, under a headline that no clock decides."""
    job = Job(TakeProfile(".", compile=False), Builder(str(PROGRAMS), builder, params))
    outcome = workers.run(job)
    record = record_of(0, outcome)
    point = evidence.point(seconds=stage_seconds, counts=record.counts, evidence=record.evidence)
    return explain(SweepReport(points=[point]), outcome.fact(Profile), [], None).findings


@pytest.mark.parametrize(("builder", "code"), FAULTS.items())
def test_the_cause_is_among_the_first_two_findings_and_gone_once_fixed(builder, code):
    tracing = code.startswith("tracing")
    seconds = Seconds(trace=2, lower=0, compile=0.01) if tracing else Seconds(trace=0.1, lower=0.1, compile=2)
    found = findings(builder, seconds)
    assert {f.line for f in found[:2] if f.code == code} & set(marked(PROGRAMS, f"# {code}")), found
    assert {f.code for f in findings(builder, Seconds(trace=0.1, lower=0.1, compile=2), fixed=True)} <= {"hot-spot"}


def test_the_parts_add_up_and_the_files_are_written(cli):
    done = cli("explain recurrent --steps 40 --batch 4 --json --trace t.json --dump dump -o r.csv")
    report, (point,) = done.json, done.points
    assert sum(entry["seconds"] for entry in report["passes"]) == pytest.approx(point["seconds"]["compile"])
    assert {"LLVM", "kernel emission", "fusion", "unattributed"} <= {entry["name"] for entry in report["passes"]}
    assert sum(chain["equations"] for chain in report["chains"]) == point["counts"]["equations"]
    assert sum(chain["trace_seconds"] for chain in report["chains"]) == pytest.approx(point["seconds"]["trace"])
    assert 0 < sum(line["compile_seconds"] for line in report["lines"]) <= point["seconds"]["compile"]
    assert all(kernel["file"] == "jaxlat/models/recurrent.py" for kernel in report["kernels"][:5])
    assert len(point["samples"]) == 1
    slices = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert {"trace", "lower", "compile"} <= {event["name"] for event in slices}
    starts = {path.name: path.read_text()[:9] for path in Path("dump").iterdir()}
    assert starts == {"jaxpr.txt": starts["jaxpr.txt"], "stablehlo.mlir": "module @j", "optimized.hlo": "HloModule"}
    assert Path("r.csv").read_text().startswith("file,line,function,equations,trace_seconds,compile_seconds")


MODULES = {
    "nnx": """
        import numpy as np
        from flax import nnx

        class Net(nnx.Module):
            def __init__(self):
                self.layers = nnx.List([nnx.Linear(4, 4, rngs=nnx.Rngs(i)) for i in range(3)])

            def __call__(self, x):
                for layer in self.layers:
                    x = layer(x)
                return x.sum()

        def build():
            return (lambda net, x: net(x)), (Net(), np.ones(4, np.float32))
        """,
    "linen": """
        import flax.linen as nn, jax, numpy as np

        class Net(nn.Module):
            @nn.compact
            def __call__(self, x):
                for _ in range(3):
                    x = nn.Dense(4)(x)
                return x.sum()

        def build():
            x = np.ones(4, np.float32)
            return Net().apply, (jax.jit(Net().init)(jax.random.key(0), x), x)
        """,
}


@pytest.mark.parametrize(("library", "path"), [("nnx", "Net/layers/*"), ("linen", "Net/Dense_*")])
def test_repeated_modules_are_grouped_with_forward_and_backward_apart(cli, write, in_process, library, path):
    write("m.py", MODULES[library])
    report = cli("explain m.py --mode pullback --json").json
    module = next(module for module in report["modules"] if module["path"] == path)
    assert module["instances"] == 3
    assert module["forward"]["equations"] >= 6 and module["backward"]["equations"] >= 3
    assert module["equations"] == module["forward"]["equations"] + module["backward"]["equations"]


def test_a_builder_is_compiled_once(cli, write, monkeypatch):
    jobs = workers.install(monkeypatch)
    write("m.py", "import jax\ndef build():\n    return jax.numpy.sin, (1.0,)\n")
    assert cli("explain m.py --samples 2 --json").json["passes"]
    assert [type(job.task) for job in jobs if isinstance(job.task, TakeSample)] == [TakeProfile, TakeSample]


def test_a_fault_in_the_analysis_does_not_cost_the_measurement(cli, write, in_process, monkeypatch):
    monkeypatch.setattr(profiler.pricing, "with_compile", lambda *_: 1 / 0)
    write("m.py", "import jax\ndef build():\n    return jax.numpy.sin, (1.0,)\n")
    done = cli("explain m.py --json")
    assert (done.status, done.points[0]["seconds"]["run"] > 0) == (0, True)
    assert "The profile is incomplete" in done.json["notes"][0]


def test_several_values_are_refused(cli):
    done = cli("explain drift --layers 1,2")
    assert (done.status, "jaxlat sweep takes several" in done.err) == (2, True)


def test_a_run_is_profiled_by_kernel_and_line(monkeypatch):
    monkeypatch.setattr(profiler, "execution_dominates", lambda *_: True)  # No clock decides.
    job = Job(TakeProfile(".", runs=1), Builder(str(PROGRAMS), "execution", {"fixed": True}), execute=True)
    kernels = workers.run(job).fact(Profile).run.kernels
    assert set(marked(PROGRAMS, "# execution-dominates")) == {kernel.line for kernel in kernels if kernel.line}


def test_a_builder_that_silences_xlas_log_still_has_its_kernels_timed(cli, write):
    text = "import os\nos.environ['TF_CPP_MIN_LOG_LEVEL'] = '3'\nimport jax\ndef build(): return jax.numpy.sin, (1.0,)"
    assert cli("explain --json --no-run", write("t.py", text)).json["kernels"]
