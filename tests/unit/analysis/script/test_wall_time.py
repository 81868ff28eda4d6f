import random

import pytest

from jaxlat.analysis.script.wall_time import MainThreads
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import (
    Doing,
    Imported,
    Owner,
    ProcessBegan,
    ProcessLeaving,
    Sampled,
    StageEnded,
    StageStarted,
)

MAIN, LINE = (7, 1), Location("s.py", 3)
DISPATCH, WAITING = Doing("dispatch", LINE, "operations"), Doing("waiting", LINE)


def stage(name, start, end, thread=MAIN):
    return StageEnded(StageStarted(thread, name, Owner("f"), start), end - start, end - start)


def divided(events, now, script=7):
    threads = MainThreads(0.0, script)
    for event in events:
        (threads.add_stage if isinstance(event, StageEnded) else threads.add)(event)
    return threads.divide(now)


def parts(division):
    return {part.name: pytest.approx(part.seconds) for part in division.parts if part.seconds}


RUN = [
    ProcessBegan(MAIN, 1),
    Imported(7, "model", 2, 5, LINE),
    stage("compile", 4, 5),
    stage("trace", 6, 9),
    stage("compile", 7, 8),
    stage("compile", 0, 20, thread=(7, 2)),
    Sampled(7, 3, 10, ()),
    Sampled(7, 10, 16, ((DISPATCH, 3), (WAITING, 1))),
]


def test_stages_come_before_imports_and_samples_share_out_the_rest():
    division = divided([*RUN, ProcessLeaving(7, 16)], 20)
    assert parts(division) == {"imports": 3, "trace": 2, "compile": 2, "dispatch": 6, "waiting": 2, "python": 5}
    assert [(entry.module, entry.seconds) for entry in division.imports] == [("model", 2), ("(starting Python)", 1)]
    assert [(x.name, x.line, x.aside, x.seconds) for x in division.lines[:2]] == [
        ("dispatch", 3, None, 6),
        ("python", None, "exit", 4),
    ]


def test_what_a_killed_script_never_reported_is_unknown():
    assert parts(divided(RUN, 20))["unknown"] == 4
    assert parts(divided([], 20)) == {"unknown": 20}


def test_under_a_shell_script_the_busiest_python_counts_for_as_long_as_it_lives():
    events = [ProcessBegan((8, 1), 0.5), stage("compile", 1, 2, (8, 1)), *RUN, ProcessLeaving(7, 16)]
    assert parts(divided(events, 20, script=1))["unknown"] == 5


@pytest.mark.parametrize("seed", range(30))
def test_any_events_add_up_to_the_wall_time_with_gaps_that_do_not_overlap(seed):
    rng, events = random.Random(seed), [ProcessBegan(MAIN, 0.1)]
    for _ in range(30):
        start, end = sorted(rng.uniform(0, 12) for _ in range(2))
        end = start + (end - start) * rng.random() ** 4
        counts = ((DISPATCH, rng.randint(1, 9)), (WAITING, 2))[: rng.randint(0, 2)]
        events.append(
            rng.choice([stage("lower", start, end), Imported(7, "m", start, end, None), Sampled(7, start, end, counts)])
        )
    division = divided(events, 10)
    assert sum(part.seconds for part in division.parts) == pytest.approx(10)
    assert all(a.start + a.seconds <= b.start + 1e-5 for a, b in zip(division.gaps, division.gaps[1:], strict=False))
