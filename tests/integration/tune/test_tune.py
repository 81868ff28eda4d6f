import dataclasses
import itertools
import os

import pytest

from jaxlat.commands import tune
from jaxlat.measure.launcher import Launcher
from jaxlat.protocol.events import OptionsTried, OutputsCompared
from jaxlat.protocol.jobs import TryOptions
from jaxlat.schema.config import SweepRequest
from support import fakes
from support.commands import SAMPLES

LEVEL = "xla_backend_optimization_level"


def install(monkeypatch, levels, default=None, differing=()):
    """`levels` gives each optimisation level's compile and run seconds; the default's are 10 and 0.01."""
    wobble = itertools.cycle([1, 1.01, 0.99, 1.005, 0.995])

    def answer(job):
        if isinstance(job.task, TryOptions):
            offered = job.task.by_platform["cpu"]
            return fakes.told(fakes.outcome(job), OptionsTried(offered[:2], offered[2:]))
        if default and not job.xla:
            return default(job)
        compile, run = (0.5, 0.01) if job.cache_dir else levels.get(job.xla.get(LEVEL), (10, 0.01))
        factor = next(wobble)
        outcome = fakes.outcome(job, compile=compile * factor, run=run * factor)
        return fakes.told(outcome, OutputsCompared(job.xla.get(LEVEL) not in differing))

    return fakes.install(monkeypatch, answer)


def chosen(done):
    settings = done.json["recommendation"]["settings"]
    return settings and settings["xla"][LEVEL]


@pytest.mark.parametrize(("options", "level"), [("", 1), ("--calls 10", 0), ("--calls 1000", 1)])
def test_the_recommendation_depends_on_the_length_of_the_job(cli, monkeypatch, options, level):
    install(monkeypatch, {1: (6, 0.01), 0: (4, 0.11)})
    done = cli(f"tune drift --json {options}")
    one, zero, warm = done.json["candidates"]
    assert (zero["compile_ratio"], zero["run_ratio"]) == pytest.approx((0.4, 11), rel=0.02)
    assert (one["break_even_calls"], zero["break_even_calls"]) == (None, pytest.approx(60, abs=1))
    assert (done.status, chosen(done), warm["settings"]["cache"]) == (0, level, "warm")
    assert f'jax.jit(fn, compiler_options={{"{LEVEL}": {level}}})' in done.json["recommendation"]["paste"]
    assert len(done.json["unavailable"]) == 3 and done.json["cache_recommendation"]
    assert [len(point["samples"]) for point in done.points] == [3, 3, 3, 3]


@pytest.mark.parametrize(
    ("levels", "differing", "options"),
    [
        ({1: (9.6, 0.01)}, (), ""),
        ({1: (5, 0.01)}, (1,), ""),
        ({1: (5, 0.01)}, (), "--samples 2"),
        ({0: (4, 1)}, (), ""),
    ],
)
def test_nothing_within_noise_wrong_or_slower_is_recommended(cli, monkeypatch, levels, differing, options):
    install(monkeypatch, levels, differing=differing)
    assert chosen(cli(f"tune drift --json {options}")) is None


def test_a_default_that_times_out_still_gets_an_answer(cli, monkeypatch):
    install(monkeypatch, {1: (59, 0.01), 0: (20, 0.01)}, default=fakes.failure)
    done = cli("tune drift --json")
    assert (done.status, chosen(done), done.json["candidates"][1]["compile_ratio"]) == (0, 0, None)
    assert "at least 40 s sooner" in done.json["recommendation"]["message"]


@pytest.mark.parametrize(
    ("body", "expected"), [("jnp.tanh(x @ x)", True), ("jnp.sin(x) ** 2 + jnp.cos(x) ** 2 - 1", None)]
)
def test_real_settings_and_outputs(cli, write, in_process, monkeypatch, body, expected):
    write(
        "m.py",
        f"""
        import jax.numpy as jnp, numpy as np
        def build():
            return (lambda x: {body}), (np.random.default_rng(0).random((8, 8), np.float32),)
        """,
    )
    done = cli(f"tune m.py --samples 1 --try {LEVEL}=0 --try xla_no_such_option=true --try cache --json")
    assert [candidate["outputs_match"] for candidate in done.json["candidates"]] == [expected, expected]
    assert done.json["unavailable"] == [{"xla_no_such_option": True}]
    assert done.points[-1]["samples"][0]["cache_hits"] == 1


def test_options_tried_one_at_a_time_share_a_column(cli):
    names = [
        line.strip() for line in cli("show --details", SAMPLES / "tune.json").out.splitlines() if "setting=" in line
    ]
    assert names[:2] == ["setting=default", f"setting={LEVEL}=1"] and names[-1] == "setting=cache=warm"


@pytest.mark.parametrize(
    ("levels", "options", "samples"),
    [
        ({1: (30, 0.01), 0: (4, 0.01)}, "", [3, 1, 3, 3]),
        ({1: (9, 0.01), 0: (4, 0.01)}, "", [3, 1, 3, 3]),
        ({1: (7, 0.01), 0: (4, 0.01)}, "", [3, 3, 3, 3]),
        ({1: (8.5, 0.01), 0: (4, 0.1)}, "", [3, 3, 3, 3]),
        ({1: (4, 0.01), 0: (5, 0.1)}, "", [3, 3, 1, 3]),
        ({1: (11, 0.01), 0: (4, 0.0115)}, "", [7, 1, 7, 3]),
        ({1: (11, 0.01), 0: (30, 0.01)}, "", [3, 2, 1, 3]),
        ({1: (30, 0.01), 0: (4, 0.01)}, "--samples 4", [4, 4, 4, 4]),
    ],
)
def test_a_loser_is_dropped_and_a_close_call_gets_more_samples(cli, monkeypatch, levels, options, samples):
    install(monkeypatch, levels)
    done = cli(f"tune drift --json {options}")
    assert [len(point["samples"]) for point in done.points] == samples
    assert [candidate["dropped"] for candidate in done.json["candidates"]] == [count < 3 for count in samples[1:]]


@pytest.mark.parametrize(
    ("picked", "tried"),
    [
        (f"--try {LEVEL}", [{LEVEL: 1}, {LEVEL: 0}]),
        (f"--try {LEVEL}=2,0 --try cache", [{LEVEL: 2}, {LEVEL: 0}, {}]),
        ("--try cache", [{}]),
    ],
)
def test_candidates_can_be_picked(cli, monkeypatch, picked, tried):
    install(monkeypatch, {})
    assert [c["settings"]["xla"] for c in cli(f"tune drift --json {picked}").json["candidates"]] == tried


@pytest.mark.parametrize(
    ("options", "said"),
    [("--try cahce", "Did you mean cache?"), (f"--try {LEVEL}=9", "0, 1, 2 or 3"), ("--time-limit 0", "more than 0")],
)
def test_a_bad_pick_or_limit_is_refused_before_any_sample(cli, monkeypatch, options, said):
    jobs = install(monkeypatch, {})
    done = cli(f"tune drift {options}")
    assert (done.status, jobs) == (2, []) and said in done.err


@pytest.mark.parametrize(("seconds", "level", "provisional"), [(2.5, 1, True), (3.5, 0, True), (13.5, 0, False)])
def test_a_time_limit_ends_with_the_best_so_far(cli, monkeypatch, seconds, level, provisional):
    jobs = install(monkeypatch, {1: (6, 0.01), 0: (4, 0.01)})
    fakes.take_a_second_each(monkeypatch, jobs)
    done = cli(f"tune drift --json --time-limit {seconds}")
    assert (done.status, chosen(done), done.json["recommendation"]["provisional"]) == (0, level, provisional)
    assert len(jobs) == seconds + 0.5 and done.json["out_of_time"]
    assert (done.points[-1]["status"] == "skipped") is provisional
    assert ("× as long, in too few samples" in done.json["recommendation"]["message"]) is provisional


def test_a_time_limit_cuts_a_sample_short(cli, write, time_jumps):
    write("m.py", "import time\ndef build():\n    open('hung', 'w').close()\n    time.sleep(600)")
    done = cli("tune m.py --time-limit 30m --timeout 2h --json")
    assert (done.status, done.points[0]["status"], done.json["out_of_time"]) == (3, "skipped", True)


def test_a_time_limit_covers_the_shared_imports(write, monkeypatch):
    write("lib/hanging.py", "import time\ntime.sleep(60)\nopen('imported', 'w').close()")
    write("m.py", "import jax\nimport hanging\ndef build():\n    return abs, (1.0,)")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("lib"))
    launch = Launcher.launch
    monkeypatch.setattr(Launcher, "launch", lambda *args: dataclasses.replace(launch(*args), preload=("hanging",)))
    report = tune.run(SweepRequest(target="m.py"), time_limit=0.3)
    assert (report.points[0].status, report.out_of_time, os.path.exists("imported")) == ("skipped", True, False)


def test_a_pick_that_this_xla_lacks_is_bad_input(cli, monkeypatch):
    tried = OptionsTried((), ({"xla_nope": 1},))
    fakes.install(monkeypatch, lambda job: fakes.told(fakes.outcome(job), tried))
    done = cli("tune drift --try xla_nope=1")
    assert done.status == 2 and "Not in this XLA: xla_nope." in done.out


@pytest.mark.parametrize("options", ["", "--samples 3"])
def test_a_setting_has_one_row_and_a_slower_one_is_called_slower(cli, monkeypatch, options):
    install(monkeypatch, {1: (30, 0.01), 0: (4, 0.11)})
    rows = [line.split(maxsplit=3) for line in cli(f"tune drift -q {options}").out.splitlines() if line[:5] == " xla_"]
    assert [(row[0], row[3].split()[::2]) for row in rows] == [
        (f"{LEVEL}=1", ["slower"]),
        (f"{LEVEL}=0", ["to", "calls"]),
    ]


@pytest.mark.parametrize(("option", "is_flag"), [(LEVEL, True), ("xla_only_a_compiler_option", False)])
def test_a_line_for_the_shell_is_printed_only_if_xla_starts_with_it(cli, monkeypatch, option, is_flag):
    wobble = itertools.cycle([1, 1.01, 0.99])

    def answer(job):
        if isinstance(job.task, TryOptions):
            return fakes.told(fakes.outcome(job), OptionsTried(job.task.by_platform["cpu"], ()))
        return fakes.told(fakes.outcome(job, compile=(4 if job.xla else 10) * next(wobble)), OutputsCompared(True))

    fakes.install(monkeypatch, answer)
    paste = cli(f"tune drift --json --try {option}=1").json["recommendation"]["paste"]
    assert paste.startswith("jax.jit(fn, compiler_options=") and ("XLA_FLAGS" in paste) == is_flag
