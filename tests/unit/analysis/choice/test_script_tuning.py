import pytest

from jaxlat.analysis.choice.rule import Rule
from jaxlat.analysis.choice.script_tuning import ScriptTuning
from jaxlat.protocol.records import Environment, ProgramSample
from jaxlat.schema.report import Sample, Settings
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.wall_time import WallPart
from jaxlat.schema.watch import CaptureIndex, Totals, WatchReport
from support.evidence import point

QUICK = Settings(xla={"xla_backend_optimization_level": 0})


def replayed(settings, step, draw, run=0.01):
    """On a machine that is twice as slow as the script's."""
    return point(
        settings=settings,
        samples=[
            Sample(
                programs={
                    "a": ProgramSample(compile=step * noise, run=run),
                    "b": ProgramSample(compile=draw and draw * noise),
                }
            )
            for noise in (0.99, 1, 1.01)
        ],
    )


def tuning(step, draw, run=0.01, calls=None, whole=True, environments=(), **fields):
    programs = [
        CapturedProgram(
            id="step", name="step", function="step", stem="a", compile_seconds=20, **{"own_jit": True} | fields
        ),
        CapturedProgram(id="draw", name="draw", stem="b", compile_seconds=10, eager=True),
        CapturedProgram(id="left", name="left", stem="c", compile_seconds=1, eager=True),
    ]
    totals, breakdown = Totals(wall_seconds=50, seconds=31, share=31 / 50), [WallPart(name="waiting", seconds=5)]
    report = WatchReport(
        script="s.py", exit_code=0, totals=totals, startup_seconds=41, breakdown=breakdown, environments=environments
    )
    index = CaptureIndex(run=report, programs=programs, overhead_seconds=1, startup_waiting_seconds=2)
    points = replayed(Settings(), 40, 20), replayed(QUICK, step, draw, run), replayed(Settings(cache="warm"), 2, 1)
    return ScriptTuning(index, points, Rule(calls), whole)


def test_ratios_are_applied_to_the_scripts_own_seconds_and_slower_runs_are_charged():
    found = tuning(step=20, draw=10, run=0.03)
    assert found.startup_seconds == 40
    estimates = [(c.startup_seconds, c.wall_seconds) for c in found.candidates]
    assert estimates == [(pytest.approx(40 - 15 + 4), None), pytest.approx((11.5, 20.5))]
    assert (
        found.recommend(lambda settings: True).paste is None
        and "XLA_FLAGS" in tuning(step=20, draw=10, run=0.03, calls=10).recommend(lambda settings: True).paste
    )
    assert "about 12 s" in found.recommend_cache().message


def test_a_setting_that_helps_one_program_and_hurts_another_is_for_that_one():
    advice = tuning(step=20, draw=40).recommend(lambda settings: True)
    assert (advice.program, advice.startup_seconds) == ("step", pytest.approx(30))
    assert advice.paste == 'jax.jit(step, compiler_options={"xla_backend_optimization_level": 0})'
    assert tuning(step=20, draw=40, own_jit=False).recommend(lambda settings: True).paste is None


def test_a_setting_that_is_no_flag_is_given_to_a_jit_or_not_at_all():
    assert "XLA_FLAGS" in tuning(step=20, draw=10).recommend(lambda settings: True).paste
    assert tuning(step=20, draw=10).recommend(lambda settings: False).paste.startswith("jax.jit(step")
    assert tuning(step=20, draw=10, own_jit=False).recommend(lambda settings: False).paste is None


def test_a_flag_for_all_is_never_advised_from_the_replay_of_some():
    found = tuning(step=20, draw=10, whole=False, own_jit=False)
    assert found.recommend(lambda settings: True).paste is None and found.recommend_cache() is None


def test_a_program_that_the_cache_never_stores_still_compiles():
    assert tuning(step=40, draw=20, storable=False).candidates[1].startup_seconds == pytest.approx(30.5)


def test_a_setting_that_cannot_compile_a_program_does_not_look_quick():
    candidate = tuning(step=40, draw=None).candidates[0]
    assert (candidate.status, candidate.startup_seconds) == ("error", None)


def test_a_cache_that_cannot_hold_the_costly_programs_is_not_advised():
    found = tuning(step=40, draw=20, storable=False)
    assert found.recommend_cache() is not None and "host callback" in found.notes()[-1]
    found.candidates[-1] = found.candidates[-1].model_copy(update={"startup_seconds": 39.5})
    assert found.recommend_cache() is None


def test_a_setting_whose_run_time_is_unknown_is_offered_as_one_more_run():
    found = tuning(step=20, draw=10, run=None)
    advice = found.recommend(lambda settings: True)
    assert (advice.paste, advice.settings, advice.to_try, found.candidates[0].wall_seconds) == (None, None, QUICK, None)
    assert advice.message.endswith("XLA_FLAGS=--xla_backend_optimization_level=0 jaxlat watch s.py")
    assert tuning(step=20, draw=10, run=None, calls=10).recommend(lambda settings: True).paste is None


def test_a_setting_that_would_cost_the_run_more_than_it_saves_is_not_recommended():
    assert (
        "may cost this run 20 s" in tuning(step=20, draw=10, run=0.05, calls=2).recommend(lambda settings: True).message
    )


def test_the_caches_lines_survive_a_move_and_say_who_writes():
    assert tuning(step=20, draw=10).recommend_cache().paste.count('= ".jax-cache"') == 1
    shared = tuning(step=20, draw=10, environments=[Environment(processes=4)]).recommend_cache()
    assert "Only process 0 writes" in shared.message
