import pytest

from jaxlat.analysis.profile import slow_part
from jaxlat.analysis.profile.slow_part import Timing
from jaxlat.analysis.shrinking import goal
from jaxlat.protocol.profile import CompileProfile, Profile
from jaxlat.protocol.records import Failure, Kernel, XlaStep

NO_HURRY = float("inf")


def kernels(*seconds, name="add_fusion", instructions=50, line=3):
    found = tuple(Kernel(f"{name}.{n}", one, "m.py", line, instructions) for n, one in enumerate(seconds))
    return Timing(sum(seconds) + 0.1, parts={"LLVM": sum(seconds)}, kernels=found)


def in_pass(seconds, name="fusion", finished=True, rest=1.0):
    return Timing(seconds + rest, finished, {name: seconds, "LLVM": rest})


@pytest.mark.parametrize(
    ("timing", "seconds"),
    [
        (kernels(4.0, 2.0, 0.1), 6.0),
        (kernels(*[3.0] * 40), 9.0),
        (in_pass(3.0), 3.0),
        (kernels(*[0.05] * 200), None),
        (kernels(6.0, instructions=20_000), None),
        (in_pass(3.0, rest=20.0), None),
        (in_pass(0.3, rest=0.0), None),
        (in_pass(9.0, "autotuning"), None),
    ],
)
def test_what_stands_out(timing, seconds):
    part = slow_part.find(timing)
    assert (part and part.seconds) == seconds


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("broadcast_add_fusion.12", "broadcast_add_fusion"),
        ("loop_add_fusion_1", "loop_add_fusion"),
        ("wrapped_reduce-window.3.clone", "wrapped_reduce-window"),
        ("jit_acme_step.4", ""),
    ],
)
def test_a_kernels_kind(name, kind):
    assert slow_part.kind_of(name) == kind


def test_a_compile_that_is_stuck_after_the_passes_has_a_slow_kernel_and_a_busy_one_has_none():
    def part(silence):
        error = Failure(phase="compile", message="", seconds=60.0, xla=XlaStep("llvm", 58.0, since_last_kernel=silence))
        return slow_part.find(slow_part.timing_of(Profile(compile=CompileProfile(60.0, {"LLVM": 58.0})), error))

    assert part(0.1) is None
    assert part(55.0).seconds_in(kernels(30.0, 20.0)) == 30.0


def test_a_trial_must_be_slow_for_the_same_reason():
    kept = goal.of_one_release(kernels(4.0, 2.0), NO_HURRY)
    trials = (
        kernels(3.0, 1.0),
        kernels(2.0, 1.0),
        kernels(9.0, name="reduce_fusion"),
        kernels(*[0.5] * 20),
        in_pass(9.0),
    )
    assert [kept.is_met_by(trial, None) for trial in trials] == [True, False, False, False, False]


def test_later_cuts_keep_most_of_what_the_first_one_has():
    kept = goal.of_one_release(in_pass(10.0), NO_HURRY)
    assert [kept.is_met_by(in_pass(6.5), first) for first in (None, in_pass(8.0), in_pass(10.0))] == [True, True, False]
    assert [kept.is_confirmed_by(Timing(seconds), None) for seconds in (5.0, 4.9)] == [True, False]


def test_a_compile_that_never_ends_need_only_stay_in_its_pass_for_a_while():
    original = in_pass(600.0, finished=False)
    kept = goal.of_one_release(original, NO_HURRY)
    assert kept.is_met_by(in_pass(20.0, finished=False), None) and kept.time_limit(original) < 30
    assert not kept.is_met_by(in_pass(20.0, "cse", finished=False), None)
    assert goal.of_one_release(original, most_wait=4.0).is_met_by(in_pass(4.0), None)
    assert not goal.of_one_release(in_pass(9.0), NO_HURRY).is_met_by(in_pass(20.0, finished=False), None)


def test_a_slowdown_in_one_place_keeps_its_seconds():
    kept = goal.of_slowdown(kernels(4.0), kernels(0.2), NO_HURRY)
    assert kept.shows_the_slowdown(kernels(4.0), kernels(0.1))
    assert not kept.shows_the_slowdown(kernels(4.0), kernels(3.0))
    assert not kept.is_met_by(kernels(0.4), None)


def test_a_slowdown_of_everything_keeps_only_its_ratio():
    kept = goal.of_slowdown(kernels(*[0.15] * 60), kernels(*[0.05] * 60), NO_HURRY)
    small, before = Timing(0.15, parts={"LLVM": 0.15}), Timing(0.05, parts={"LLVM": 0.05})
    assert kept.part.name == "LLVM" and kept.is_met_by(small, small) and kept.shows_the_slowdown(small, before)
    assert not kept.shows_the_slowdown(Timing(0.15, parts={"LLVM": 0.05, "cse": 0.1}), before)


@pytest.mark.parametrize("good", [kernels(3.5), Timing(4.1, finished=False)])
def test_there_is_no_slowdown_to_keep_within_noise(good):
    assert goal.of_slowdown(kernels(4.0), good, NO_HURRY) is None


def test_a_trial_of_an_endless_compile_may_last_long_enough_to_show_the_slowdown():
    bad, good = in_pass(600.0, finished=False), in_pass(1.0, rest=14.0)
    kept = goal.of_slowdown(bad, good, NO_HURRY)
    killed = in_pass(kept.time_limit(bad) - 1.0, finished=False)
    assert kept.is_met_by(killed, None) and kept.shows_the_slowdown(killed, good)
