"""The workers are real, and XLA compiles every trial. Only the seconds are invented, from what is in the module."""

import dataclasses
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from jaxlat.measure.environments.releases import Releases
from jaxlat.protocol.jobs import ModuleText, RunReproducer, TakeProfile
from jaxlat.protocol.profile import CompileProfile, Profile
from jaxlat.protocol.records import Failure, XlaStep
from support import fakes, in_process
from support.commands import TESTS, marked
from support.generated_modules import leaks

MODEL = """
import jax, jax.numpy as jnp, numpy as np

ACME_TABLE = np.array([5.40625, 6.78125, 7.84375, 8.96875], np.float32)

def acme_spot(x):
    return jax.lax.ceil(x * ACME_TABLE)  # here

def acme_model(acme_weights):
    x = acme_weights["acme_key"]
    for depth in range(6):
        x = jnp.sin(x) * 0.731942
        if depth == 3:
            x = jax.lax.scan(lambda c, _: (acme_spot(c), None), x, length=3)[0]
    return {"acme_loss": x.sum()}

def build():
    return acme_model, ({"acme_key": jnp.ones((16, 4))},)

if __name__ == "__main__":
    jax.jit(acme_model)(*build()[1])
"""
SHRINK = "shrink acme.py:build --to out --json -q"


def with_ceil(text, job):
    return {"fusion": 4.0 * ("ceil" in text)}


def posted():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


@pytest.fixture
def xla(monkeypatch, write):
    """`parts(text, job)` gives the seconds of each pass. `ending` may then change the outcome."""
    write("acme.py", MODEL)

    def install(parts=with_ceil, ending=lambda outcome, text, job: outcome):
        def answer(job):
            is_check = isinstance(job.task, RunReproducer)
            outcome = fakes.outcome(job) if is_check else in_process.run(dataclasses.replace(job, jax=None))
            saved = job.source.path if isinstance(job.source, ModuleText) else getattr(job.task, "save_module", None)
            if saved is None or outcome.error or not (is_check or isinstance(job.task, TakeProfile)):
                return outcome
            text = Path(saved).read_text()
            seconds = parts(text, job)
            outcome.wall["compile"] = sum(seconds.values()) + 0.1
            compiled = CompileProfile(outcome.wall["compile"], seconds)
            outcome.absorb(dataclasses.replace(outcome.fact(Profile) or Profile(), compile=compiled))
            return ending(outcome, text, job)

        return fakes.install(monkeypatch, answer)

    return install


def trials_in(jobs):
    return [job for job in jobs if isinstance(job.source, ModuleText) and isinstance(job.task, TakeProfile)]


def ended(outcome, status, **more):
    seconds = outcome.wall.pop("compile")
    outcome.status, outcome.error = status, Failure(phase="compile", message="It ended.", seconds=seconds, **more)
    return outcome


def test_the_cause_is_found_inside_a_scan_and_plain_python_runs_the_reproducer(cli, xla):
    xla()
    done = cli(SHRINK, "-o", "report.json")
    report, files = done.json, posted()
    assert (done.status, report["kind"], report["outcome"], report["ending"]) == (0, "shrink", "written", "smallest")
    assert (report["shrunk"]["operations"], report["shrunk"]["compile_seconds"], report["checked"]) == (1, 4.1, True)
    assert report["original"]["operations"] > 30 and report["slow_part"] == "the HLO pass fusion"
    assert report["lines"] == [{"file": "acme.py", "line": marked("acme.py")[0], "operations": 1}]
    assert report["jax_functions"] == ["ceil"] and "JAX's `ceil`" in files["issue.md"]
    assert sorted(files) == ["issue.md", "program.mlir", "repro.py"]
    assert "stablehlo.ceil %arg0 : tensor<2x2xf32>" in files["program.mlir"]
    version = report["environments"][0]["packages"]["jax"]
    for part in ("4.1 s for 1 operation", "the HLO pass fusion", f"jax=={version}", files["program.mlir"].strip()):
        assert part in files["issue.md"]
    ran = subprocess.run(
        [sys.executable, "-I", Path("out/repro.py").resolve()], capture_output=True, text=True, cwd="/"
    )
    assert f"jax {version}" in ran.stdout and "Compiled in" in ran.stdout, ran.stderr
    assert "jaxlat" not in files["repro.py"]
    jsonschema.validate(report, cli("schema shrink").json)
    for name in ("table", "markdown", "csv", "html"):
        assert "4.1" in cli("show report.json --details --format", name).out


@pytest.mark.parametrize("seed", [1, 2])
def test_no_planted_name_or_constant_reaches_the_folder(cli, xla, write, monkeypatch, seed):
    """Every trial is refused but a seeded few, so most of a generated program is written."""
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_hlo_module_re=acme")
    write("acme_generated.py", f"from support.generated_modules import generated\nbuild = lambda: generated({seed})")
    rng = random.Random(seed)

    def stop_soon(outcome, text, job):
        return ended(outcome, "interrupted") if len(trials_in(jobs)) > 5 else outcome

    jobs = xla(
        lambda text, job: {"fusion": 4.0 if len(trials_in(jobs)) in (0, 2) or rng.random() < 0.3 else 0}, stop_soon
    )
    report = cli("shrink acme_generated.py:build --to out --json -q").json
    assert report["shrunk"]["operations"] > 3 and report["constants"] == []
    everything = "".join(posted().values())
    assert leaks(everything) == [] and str(Path.cwd()) not in everything


def test_a_constant_that_is_needed_is_named_and_written_only_when_asked_for(cli, xla):
    xla(lambda text, job: {"fusion": 4.0 * ("5.40625" in text and "multiply" in text)})
    done = cli(SHRINK)
    assert (done.status, done.json["outcome"], done.json["folder"]) == (1, "needs-constants", None)
    assert "--keep-constants" in done.json["message"] and not Path("out").exists()
    assert [constant["type"] for constant in done.json["constants"]] == ["f32[4]"]
    assert done.json["constants"][0]["line"] == marked("acme.py")[0]
    assert cli(SHRINK, "--keep-constants").status == 0
    assert leaks(posted()["program.mlir"]) == ["5.40625", "6.78125"]
    assert "but for 1 that the slowness needs" in posted()["issue.md"]


@pytest.mark.parametrize(
    "parts",
    [
        lambda text, job: {f"pass{number}": 1.0 for number in range(9)},
        lambda text, job: {"fusion": 0.1 * text.count('"stablehlo.')},
    ],
    ids=["many passes", "one pass in proportion"],
)
def test_where_the_time_is_only_size_it_points_to_the_finding(cli, xla, write, parts):
    xla(parts)
    write("acme.py", MODEL.replace("range(6)", "range(60)"))
    done = cli(SHRINK)
    assert (done.status, done.json["outcome"], done.json["shrunk"]) == (1, "nothing-to-report", None)
    assert "the program's size" in done.json["message"] and "unrolled-loop" in done.codes
    assert not Path("out").exists()


@pytest.mark.parametrize("trial", [4, 5])
def test_a_search_that_is_stopped_before_it_knows_which_constants_it_needs_writes_none(cli, xla, trial):
    jobs = xla(
        lambda text, job: {"fusion": 4.0 * ("5.40625" in text and "ceil" in text and "reduce" in text)},
        lambda outcome, *_: ended(outcome, "interrupted") if len(trials_in(jobs)) == trial else outcome,
    )
    report = cli(SHRINK, "--keep-constants").json
    assert (report["outcome"], report["folder"]) == ("not-measured", None) and not Path("out").exists()


def test_a_reproducer_that_fails_is_kept_and_is_not_called_ready(cli, xla):
    xla(ending=lambda outcome, _, job: ended(outcome, "error") if isinstance(job.task, RunReproducer) else outcome)
    done = cli("shrink acme.py:build --to out -q")
    assert done.status == 3 and "repro.py failed" in done.out and "ready to post" not in done.out
    assert "ceil" in posted()["program.mlir"]


def test_a_crash_or_a_lack_of_memory_costs_one_trial(cli, xla):
    def failing(outcome, text, job):
        status = {3: "crashed", 4: "out-of-memory", 5: "timeout"}.get(len(trials_in(jobs)))
        return ended(outcome, status) if status else outcome

    jobs = xla(ending=failing)
    assert cli(SHRINK).json["shrunk"]["operations"] == 1


def test_a_compile_that_never_ends_stays_in_its_pass(cli, xla):
    def never_ending(outcome, text, job):
        return ended(outcome, "timeout", xla=XlaStep("pass", 4.0, "fusion")) if "ceil" in text else outcome

    xla(ending=never_ending)
    done = cli(SHRINK)
    assert (done.status, done.json["original"]["finished"], done.json["shrunk"]["finished"]) == (0, False, False)
    assert done.json["shrunk"]["operations"] == 1 and "over 4.1 s" in posted()["issue.md"]


@pytest.mark.parametrize(("trial", "is_measured"), [(1, False), (5, True)])
def test_ctrl_c_writes_the_best_so_far(cli, xla, trial, is_measured):
    jobs = xla(ending=lambda outcome, *_: ended(outcome, "interrupted") if len(trials_in(jobs)) == trial else outcome)
    done = cli(SHRINK)
    report = done.json
    assert (done.status, report["complete"], report["ending"]) == (128 + signal.SIGINT, False, "stopped")
    assert (report["shrunk"]["compile_seconds"] is not None, report["checked"]) == (is_measured, False)
    assert "ceil" in posted()["program.mlir"] and leaks(posted()["program.mlir"]) == []
    assert "fresh process" not in posted()["issue.md"]


def test_the_time_limit_leaves_time_for_the_final_check(cli, xla, monkeypatch):
    from jaxlat.commands import shrink
    from jaxlat.measure import runner, trials

    jobs = xla()
    fakes.take_a_second_each(monkeypatch, jobs)
    for module in (shrink, trials):
        monkeypatch.setattr(module, "time", runner.time)
    report = cli(SHRINK, "--time-limit", "17s").json
    assert (report["ending"], report["checked"]) == ("time-limit", True) and len(jobs) <= 17
    assert report["shrunk"]["operations"] > 1


def test_an_original_that_was_slower_by_chance_does_not_get_the_constants_blamed(cli, xla):
    xla(lambda text, job: {"fusion": (4.0 if isinstance(job.source, ModuleText) else 8.0) * ("ceil" in text)})
    report = cli(SHRINK).json
    assert (report["outcome"], report["shrunk"]["operations"]) == ("written", 1)
    assert leaks("".join(posted().values())) == []


def test_a_cut_that_was_slow_only_by_luck_is_taken_back(cli, xla):
    def parts(text, job):
        is_lucky = isinstance(job.task, TakeProfile) or "tensor<2x2xf32>" not in text
        return {"fusion": 4.0 * ("ceil" in text and is_lucky)}

    xla(parts)
    assert cli(SHRINK).json["checked"] and "tensor<16x4xf32>" in posted()["program.mlir"]


@pytest.mark.parametrize(("on_good", "outcome"), [(0.4, "written"), (4.0, "nothing-to-report")])
def test_with_good_it_keeps_what_has_become_slower(cli, xla, monkeypatch, on_good, outcome):
    def parts(text, job):
        """The sine is slower than the ceiling, but has always been."""
        return {"fusion": (on_good if job.jax else 4.0) * ("ceil" in text), "cse": 5.0 * ("sine" in text)}

    jobs, asked = xla(parts), []
    monkeypatch.setattr(Releases, "python", lambda _, *wanted: asked.append(wanted) or sys.executable)
    report = cli(SHRINK, "--good", "0.7.1").json
    assert (report["outcome"], len(report["environments"])) == (outcome, 2)
    assert {(release, tuple(packages)) for release, _, packages in asked} == {("0.7.1", ())}
    if outcome == "written":
        assert (report["shrunk"]["operations"], report["shrunk"]["good_compile_seconds"]) == (1, 0.5)
        assert "ceil" in posted()["program.mlir"] and "| 0.7.1 | 500 ms |" in posted()["issue.md"]
        assert {job.jax for job in jobs if isinstance(job.task, RunReproducer)} == {None, "0.7.1"}


def test_a_pass_that_has_become_slower_on_every_operation_is_cut_to_a_few(cli, xla, write, monkeypatch):
    def parts(text, job):
        return {"fusion": (0.05 if job.jax else 0.2) * len(re.findall(r'= "?stablehlo\.', text))}

    xla(parts)
    write("acme.py", MODEL.replace("range(6)", "range(30)"))
    monkeypatch.setattr(Releases, "python", lambda *_: sys.executable)
    report = cli(SHRINK, "--good", "0.7.1").json
    assert report["original"]["operations"] > 100 and report["shrunk"]["operations"] < 12 and report["checked"]


def test_it_replaces_only_its_own_files(cli, xla, write):
    jobs = xla()
    assert cli(SHRINK).status == cli(SHRINK).status == 0
    mine = write("out/issue.md", posted()["issue.md"] + "My own words.")
    jobs.clear()
    done = cli(SHRINK)
    assert (done.status, jobs) == (2, []) and "out/issue.md" in done.err
    assert mine.read_text().endswith("My own words.")


def test_a_file_that_appears_during_the_search_is_kept_and_so_is_the_result(cli, xla, write):
    xla(ending=lambda outcome, *_: write("out/issue.md", "My own words.") and outcome)
    folder = Path(cli(SHRINK).json["folder"])
    assert Path("out/issue.md").read_text() == "My own words." and not Path("out/repro.py").exists()
    assert folder.parent == Path("out") and "ceil" in (folder / "issue.md").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("shrink acme.py:build", "--to"),
        ("shrink acme.py:build --to acme.py", "cannot make the folder acme.py"),
        ("shrink acme.py:build --to out --good 7", "--good 7 is not a release"),
        ("shrink acme.py:build --to out --time-limit 0", "--time-limit must be more than 0"),
        ("shrink acme.py:build --to . -o issue.md", "is to be posted"),
        ("shrink acme.py:build --to out -o out/report.json", "is to be posted"),
        ("shrink missing.py:build --to out/deeper", "missing.py"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(cli, xla, line, cause):
    xla()
    done = cli(line)
    assert done.status == 2 and cause in done.err
    assert not Path("out").exists()


def test_a_program_that_fails_is_reported(cli, xla, write):
    xla()
    write("acme.py", MODEL.replace("jnp.sin(x)", "x.missing"))
    done = cli("shrink acme.py:build --to out -q")
    assert done.status == 3 and "missing" in done.out and "Nothing was written" in done.out
