"""What `fix` makes of its measurements, with stand-in workers."""

import itertools
from pathlib import Path

import pytest

from jaxlat.measure.processes.outcome import Outcome
from jaxlat.protocol import rewrites
from jaxlat.protocol.events import OptionsTried, OutputsCompared
from jaxlat.protocol.jobs import TakeSample, TryOptions
from jaxlat.protocol.records import Edit, Evidence
from support import fakes

LEVEL = "xla_backend_optimization_level"
ROLL, STACK, UNROLL = "roll-loops", "stack-layers", "scan-unroll"


def install(monkeypatch, effects, original=None, differing=(), compile=9.0):
    """`effects` are factors on the compile and the run, by rewrite or by optimisation level. Other rewrites refuse."""
    wobble = itertools.cycle([1, 1.01, 0.99, 1.005, 0.995, 1.002, 0.998])

    def answer(job):
        if isinstance(job.task, TryOptions):
            return fakes.told(fakes.outcome(job), OptionsTried(job.task.by_platform["cpu"][:2], ()))
        if original and not job.rewrites:
            return original(job)
        if not effects.keys() >= set(job.rewrites):
            return fakes.told(Outcome(finished=True), Evidence(not_applicable="there is nothing to change"))
        seconds, run = compile * next(wobble), 0.01 * next(wobble)
        for name in (*job.rewrites, job.xla.get(LEVEL)):
            seconds, run = (
                value * factor for value, factor in zip((seconds, run), effects.get(name, (1, 1)), strict=True)
            )
        outcome = fakes.outcome(job, trace=0.06, lower=0.04, compile=seconds, run=run)
        changes = {name: Edit(f"# {name}", "model.py", 7) for name in job.rewrites}
        compared = OutputsCompared(None if original else not set(job.rewrites) & set(differing))
        return fakes.told(outcome, Evidence(changes=changes), compared)

    return fakes.install(monkeypatch, answer)


def by_name(done):
    return {candidate["rewrite"]: candidate for candidate in done.json["candidates"]}


def test_the_answer_has_the_gain_the_cost_of_a_call_and_the_line(cli, monkeypatch):
    install(monkeypatch, {ROLL: (0.1, 2)})
    done = cli("fix drift --json")
    best, advice = done.json["candidates"][0], done.json["recommendation"]
    assert (done.status, done.json["kind"], best["rewrite"], advice["paste"]) == (0, "fix", ROLL, "# roll-loops")
    assert [best[name] for name in ("ready_ratio", "compile_ratio", "run_ratio", "break_even_calls")] == pytest.approx(
        [1 / 9.1, 0.1, 2, 810], rel=0.03
    )
    assert best["ready_bounds"][0] < best["ready_ratio"] < best["ready_bounds"][1] and best["outputs_match"]
    assert all(text in advice["message"] for text in ("model.py:7", "× sooner", "20 ms", "original wins from about 8"))
    assert by_name(done).keys() == {*rewrites.REWRITES, "settings"}
    assert (by_name(done)[STACK]["status"], by_name(done)[STACK]["reason"]) == (
        "not-applicable",
        "there is nothing to change",
    )


@pytest.mark.parametrize(
    ("effects", "options", "wanted"),
    [
        ({ROLL: (0.2, 1), STACK: (0.18, 1)}, "", ROLL),
        ({ROLL: (0.7, 1), STACK: (0.2, 1)}, "", STACK),
        ({ROLL: (0.5, 1), UNROLL: (0.5, 1)}, "", "combined"),
        ({ROLL: (0.5, 1), 1: (0.5, 1)}, "", "combined"),
        ({ROLL: (0.05, 1), 1: (0.5, 1)}, "", ROLL),
        ({ROLL: (0.5, 1), 0: (0.3, 3)}, "", ROLL),
        ({ROLL: (0.5, 1), 0: (0.3, 3)}, "--calls 10", "combined"),
        ({1: (0.5, 1)}, "", "settings"),
        ({0: (0.5, 2)}, "", None),
        ({ROLL: (0.1, 30)}, "", None),
        ({ROLL: (0.1, 30)}, "--calls 5", ROLL),
        ({ROLL: (0.1, 2)}, "--calls 5000", None),
        ({ROLL: (0.95, 1)}, "", None),
        ({ROLL: (1.8, 1)}, "", None),
        ({ROLL: (0.1, 1)}, "--samples 1", None),
    ],
)
def test_what_is_recommended(cli, monkeypatch, effects, options, wanted):
    install(monkeypatch, effects)
    done = cli(f"fix drift --json {options}")
    advice = done.json["recommendation"]
    assert (done.status, advice["rewrite"], advice["paste"] is None) == (0, wanted, wanted is None)
    assert wanted in (None, done.json["candidates"][0]["rewrite"])


def test_winners_are_measured_together_but_not_with_what_they_include(cli, monkeypatch):
    jobs = install(monkeypatch, {ROLL: (0.7, 1), STACK: (0.3, 1), UNROLL: (0.5, 1), 1: (0.6, 1)})
    combined = by_name(cli("fix drift --json"))["combined"]
    assert combined["compile_ratio"] == pytest.approx(0.09, rel=0.03)
    assert combined["paste"].replace("# Give your jit these options:\n", "").splitlines() == [
        f"# {UNROLL}",
        f"# {STACK}",
        f'fn = jax.jit(fn, compiler_options={{"{LEVEL}": 1}})',
    ]
    assert sum(job.rewrites == (UNROLL, STACK) and job.xla == {LEVEL: 1} for job in jobs) == 3


def test_different_outputs_are_never_recommended_nor_combined(cli, monkeypatch):
    install(monkeypatch, {ROLL: (0.1, 1), UNROLL: (0.6, 1)}, differing=[ROLL])
    done = cli("fix drift --json")
    assert done.json["recommendation"]["rewrite"] == UNROLL and by_name(done)[ROLL]["outputs_match"] is False
    assert "combined" not in by_name(done)


def test_an_original_that_times_out_gives_a_lower_bound(cli, monkeypatch):
    jobs = install(monkeypatch, {ROLL: (0.3, 1)}, original=fakes.failure)
    done = cli("fix drift --json")
    best, message = done.json["candidates"][0], done.json["recommendation"]["message"]
    assert (done.status, best["ready_ratio"], best["ready_bounds"]) == (
        0,
        None,
        [0, pytest.approx(2.8 / 60.33, rel=0.03)],
    )
    assert "at least 21." in message and "outputs could not be checked" in message
    assert sum(type(job.task) is TakeSample and not job.rewrites for job in jobs) == 1


def test_an_original_that_fails_is_not_rewritten(cli, monkeypatch):
    jobs = install(monkeypatch, {ROLL: (0.3, 1)}, original=lambda job: fakes.failure(job, "error", "trace"))
    done = cli("fix drift --json")
    assert (done.status, done.json["recommendation"]["paste"], len(jobs)) == (3, None, 1)


def test_a_quick_program_without_findings_is_left_alone(cli, monkeypatch):
    jobs = install(monkeypatch, {ROLL: (0.1, 1), 1: (0.3, 1)}, compile=0.6)
    done = cli("fix drift --json")
    assert {candidate["status"] for candidate in done.json["candidates"]} == {"not-applicable"}
    assert done.json["recommendation"]["paste"] is None and not any(job.rewrites or job.xla for job in jobs)


def test_every_format_is_saved_twice_and_opens_again(cli, monkeypatch):
    install(monkeypatch, {ROLL: (0.5, 1), 1: (0.5, 1)})
    for _ in range(2):
        done = cli("fix drift -q --details -o r.json -o r.csv -o r.md -o r.html -o r.txt")
        assert done.status == 0
    assert cli("show r.json --details").out == done.out and max(map(len, cli("show r.json").out.splitlines())) <= 100
    assert Path("r.csv").read_text().splitlines()[1].startswith("combined,ok,")


@pytest.mark.parametrize(("factor", "samples"), [(1.4, 1), (1.0, 2), (0.7, 3)])
def test_a_rewrite_is_sampled_until_it_has_lost(cli, monkeypatch, factor, samples):
    jobs = install(monkeypatch, {ROLL: (factor, 1), STACK: (0.5, 1)})
    assert list(by_name(cli(f"fix drift --try {ROLL} --json"))) == [ROLL]
    assert sum(job.rewrites == (ROLL,) for job in jobs) == samples
    assert not any(job.xla or STACK in job.rewrites for job in jobs)


def test_a_time_limit_ends_with_the_best_so_far(cli, monkeypatch):
    jobs = install(monkeypatch, {ROLL: (0.2, 1), STACK: (0.1, 1)})
    fakes.take_a_second_each(monkeypatch, jobs)
    done = cli(f"fix drift --try {ROLL},{STACK} --time-limit 2.5 --json")
    advice = done.json["recommendation"]
    assert (done.status, len(jobs), advice["rewrite"], advice["provisional"]) == (0, 3, ROLL, True)
    assert by_name(done)[STACK]["status"] == "skipped" and "best so far" in advice["message"]
