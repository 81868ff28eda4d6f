import pytest

from jaxlat.analysis.script.activity import Activity
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import Change, Owner, StageEnded, StageStarted

STEP = Owner("step", "step", Location("s.py", 3), Location("s.py", 9))


def stage(activity, name, at, wall, owner=STEP, thread=(1, 1), **fields):
    start = StageStarted(thread, name, owner, at)
    activity.add(start)
    activity.add(StageEnded(start, wall, wall, **fields))


def test_a_recompile_costs_its_tracing_and_lowering_too():
    activity = Activity(0.0)
    for at, change in ((0, None), (10, Change("shape", "x")), (20, Change("shape", "x"))):
        stage(activity, "trace", at, 1)
        stage(activity, "lower", at + 1, 0.5)
        stage(activity, "compile", at + 2, 2, change=change)
    (program,) = activity.programs()
    assert (program.compiles, program.seconds, program.repeated_seconds) == (3, 10.5, 7)
    assert [(again.count, again.seconds, again.line) for again in program.recompiles] == [(2, 7, 9)]


def test_threads_that_overlap_share_the_run():
    activity = Activity(0.0)
    stage(activity, "compile", 0, 4)
    stage(activity, "compile", 2, 4, thread=(2, 1))
    totals = activity.totals(10.0)
    assert (totals.seconds, totals.share, totals.processes) == (8, pytest.approx(0.6), 2)


def test_a_stage_that_never_ends_has_seconds_but_no_count():
    activity = Activity(0.0)
    activity.add(StageStarted((1, 1), "compile", STEP, 1.0))
    activity.close(6.0)
    assert [(program.compiles, program.compile_seconds) for program in activity.programs()] == [(0, 5)]
    assert [(going.stage, going.line) for going in activity.unfinished(6.0)] == [("compile", 9)]
