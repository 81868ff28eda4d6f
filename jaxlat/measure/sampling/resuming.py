"""Which of a journal's samples a resumed sweep may use."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxlat.errors import InputError
from jaxlat.measure.runner import Runner
from jaxlat.measure.sampling import identity
from jaxlat.measure.sampling.journal import START_OVER, Header, Journal, OpenJournal
from jaxlat.measure.sampling.record import Record, record_of
from jaxlat.protocol.records import Environment
from jaxlat.schema.redacting import redacted
from jaxlat.targets.grid import PlannedPoint

_MOST_CHECKED = 8


def samples_in(
    journal: Journal, runner: Runner, points: Sequence[PlannedPoint], elsewhere: bool
) -> OpenJournal[Record]:
    """Opens a sweep's journal. If the samples are taken `elsewhere`, this machine can check nothing but the files."""

    def usable(records: list[Record]) -> list[Record]:
        if elsewhere:
            return _of_finished_points(points, records)
        _require_same_programs(runner, points, records)
        return records

    return journal.begin(runner.progress, Header.of(points), Record, "sample", usable)


def _of_finished_points(points: Sequence[PlannedPoint], records: list[Record]) -> list[Record]:
    """Returns the records of the finished points. A point's samples must share a node, so any other starts over."""
    counts = Counter(record.point for record in records)
    failed = {record.point for record in records if record.error}
    whole = {index for index, count in counts.items() if count >= points[index].sweep.request.samples}
    return [record for record in records if record.point in whole or record.point in failed]


def _require_same_programs(runner: Runner, points: Sequence[PlannedPoint], records: list[Record]) -> None:
    """Lower finished points again: a data file or an installed package may have changed them."""
    groups: dict[tuple[int, str | None, str | None, str | None], dict[int, Record]] = defaultdict(dict)
    for record in records:
        point = points[record.point]
        if record.program is not None:
            key = point.sweep.index, point.settings.python, point.settings.jax, point.settings.device
            groups[key].setdefault(record.point, record)
    for group in groups.values():
        finished = list(group.values())
        most = 1 if points[finished[0].point].sweep.target.builtin else _MOST_CHECKED
        for record in finished[::-1][:: -(-len(finished) // most)]:
            _require_same_program(runner, points[record.point], record)


def _require_same_program(runner: Runner, point: PlannedPoint, before: Record) -> None:
    now = redacted(record_of(0, identity.identify(runner, point)))
    if runner.stop:
        return
    if changes := (before.environment or Environment()).differences(now.environment or Environment()):
        listed = "; ".join(f"{k}: {a or 'unset'} → {b or 'unset'}" for k, (a, b) in changes.items())
        raise InputError(f"cannot resume: the environment has changed ({listed}). {START_OVER}")
    if now.program == before.program:
        return
    if now.program != identity.program_of(identity.identify(runner, point)):
        runner.progress.warn(
            f"{point.label} is a different program in every process, so a change to it cannot be seen."
        )
        return
    raise InputError(
        f"cannot resume: the program has changed ({point.label}), though its code has not. "
        f"Has a file that it reads been edited? {START_OVER}"
    )
