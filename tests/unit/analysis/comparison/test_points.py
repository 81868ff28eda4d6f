"""A point ends as checked, as proven new, or as failed."""

import pytest

from jaxlat.analysis.comparison.points import Thresholds, changes
from jaxlat.protocol.records import Counts, Evidence, Failure
from jaxlat.schema.report import Identity, Point, Sample, Seconds


def timed(name="a", sweep=0, **times):
    samples = [Sample(wall=dict(zip(times, wall, strict=True))) for wall in zip(*times.values(), strict=True)]
    seconds = Seconds(**{metric: values[0] for metric, values in times.items()})
    fields = {"samples": samples, "seconds": seconds, "counts": Counts(equations=1)}
    return Point(id=f"{name} forward", target=name, mode="forward", status="ok", sweep=sweep, given=[], **fields)


def passes(base, new):
    return not changes(base, new, Thresholds()).regressed


@pytest.mark.parametrize(
    ("before", "after", "same_program", "expected"),
    [
        ([1e-3, 1.1e-3, 0.9e-3], [2e-3, 2.1e-3, 1.9e-3], False, False),
        ([1e-3, 1.1e-3, 0.9e-3], [1.2e-3, 1.25e-3, 1.3e-3], False, True),
        ([1e-3, 1.1e-3, 0.9e-3], [2e-3, 2.1e-3, 1.9e-3], True, True),
        ([1e-3, 1.1e-3, 0.9e-3], [9e-3, 8e-3, 7e-3], True, False),
        ([5e-6, 6e-6, 5e-6], [15e-6, 16e-6, 17e-6], False, True),
    ],
)
def test_a_short_run_regresses_once_it_is_beyond_the_noise_of_calls(before, after, same_program, expected):
    identity = {"identity": Identity(program="p", compiler="c") if same_program else None}
    assert passes(*([timed(run=times).model_copy(update=identity)] for times in (before, after))) == expected


def test_one_sample_a_side_fails_only_far_beyond_noise():
    assert [passes([timed(compile=[1.0])], [timed(compile=[after])]) for after in (2.5, 4.0)] == [True, False]


@pytest.mark.parametrize(
    ("status", "absent", "expected"),
    [("error", None, False), ("crashed", None, False), ("error", True, True), ("timeout", None, True)],
)
def test_a_point_that_failed_before_is_new_only_if_it_did_not_exist(status, absent, expected):
    old = timed(build=[1.0]).model_copy(update={"status": status, "error": Failure(message="No.", absent=absent)})
    assert passes([old], [timed(compile=[1.0])]) == expected


def test_a_sweep_is_new_only_if_no_earlier_one_has_gone():
    steady, old, new = timed(compile=[1.0]), timed("s.py[1]", 1, compile=[1.0]), timed("s.py[2]", 1, compile=[1.0])
    assert (passes([steady], [steady, new]), passes([steady, old], [steady, new])) == (True, False)


@pytest.mark.parametrize("quiet", [True, None])
def test_a_script_that_was_cut_must_reach_every_earlier_program(quiet):
    old, new = (
        timed(compile=[1.0]).model_copy(update={"evidence": Evidence(compiles_by_program=names, ended_quiet=quiet)})
        for names in ({"step": 1, "evaluate": 1}, {"step": 1})
    )
    assert passes([old], [new]) == (not quiet)
