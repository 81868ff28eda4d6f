"""What changed between two sets of points, beyond noise."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxlat.analysis.comparison import THRESHOLD, ranks
from jaxlat.analysis.comparison.pairing import is_measured, pair
from jaxlat.analysis.differences import runs
from jaxlat.analysis.findings import ranked, regressions
from jaxlat.errors import InputError
from jaxlat.notation.units import plural
from jaxlat.protocol.records import Environment
from jaxlat.schema.compare import Changes, Comparison, Difference, ProgramDifference
from jaxlat.schema.report import COUNTS, CUT_SHORT, FAILED, TIMES, Finding, Point
from jaxlat.schema.watch import OP_BY_OP

_BEYOND_NOISE, _LEAST_UNBOUNDED = 3, 0.5
"""With too few samples for bounds, a time regresses only if it rises by this factor and by this many seconds."""
_CALL_BAR, _SAME_PROGRAM_CALL_BAR = 1.25, 2.0
"""Short runs differ more from process to process than stages do. In the same program, only Python can be the cause."""


class Times(NamedTuple):
    """One metric's samples, before and after."""

    old: Sequence[float]
    new: Sequence[float]
    call_bar: float | None = None
    """If the time is paid at every call, even a small rise counts above this ratio."""


@dataclass(frozen=True)
class Thresholds:
    counts: float = THRESHOLD
    times: float = THRESHOLD


def compare_count(name: str, metric: str, before: float, after: float, threshold: float) -> Comparison:
    ratio = after / before if before else None
    if before == after:
        ratio = 1.0
    verdict = ranks.judge_count(before, after, threshold)
    return Comparison(point=name, metric=metric, before=before, after=after, ratio=ratio, verdict=verdict)


def compare_time(name: str, metric: str, times: Times, threshold: float) -> Comparison:
    before = statistics.median(times.old)
    after = statistics.median(times.new)
    ratio = ranks.ratio_of(times.old, times.new)
    value, lower, upper = ratio or (None, None, None)
    if times.call_bar is None:
        verdict = ranks.judge(ratio, after - before, threshold)
    else:
        verdict = ranks.judge_call(ratio, after - before, threshold, times.call_bar)
    slowest = max(times.old)
    if lower is None and min(times.new) > max(_BEYOND_NOISE * (1 + threshold) * slowest, slowest + _LEAST_UNBOUNDED):
        verdict = "regressed"
    return Comparison(
        point=name, metric=metric, before=before, after=after, ratio=value, lower=lower, upper=upper, verdict=verdict
    )


def times_of(point: Point, metric: str) -> list[float]:
    """Returns a point's samples of one time. If a report has only its median, that counts as one sample."""
    figure = point.figure(metric)
    return [] if figure is None else point.times(metric) or [figure]


def timed(base: Point, new: Point) -> dict[str, Times]:
    """Returns the samples of each time that can differ."""
    if not (base.same_work and new.same_work):
        found = {metric: Times(times_of(base, metric), times_of(new, metric)) for metric in TIMES}
        is_same = base.identity is not None and base.identity == new.identity
        found["run"] = found["run"]._replace(call_bar=_SAME_PROGRAM_CALL_BAR if is_same else _CALL_BAR)
        return {metric: times for metric, times in found.items() if times.old and times.new}
    found = {metric: Times(base.times(metric), new.times(metric)) for metric in ("trace", "lower")}
    if new.seconds.compile is not None and new.seconds.first_run is not None:
        rest = new.seconds.compile + new.seconds.first_run
        old, now = ([rest + seconds for seconds in point.times("lowered")] for point in (base, new))
        found["first_call"] = Times(old, now)
    return {metric: times for metric, times in found.items() if times.old and times.new}


def _by_construction(name: str, metric: str, seconds: float) -> Comparison:
    same = compare_count(name, metric, seconds, seconds, 0)
    return same.model_copy(update={"lower": 1.0, "upper": 1.0, "by_construction": True})


def compare_points(base: Point, new: Point, thresholds: Thresholds) -> Iterator[Comparison]:
    if base.status == "ok" and new.status in FAILED:
        yield Comparison(point=new.id, metric="status", verdict="regressed")
    elif base.status in CUT_SHORT and new.status == "ok":
        yield Comparison(point=new.id, metric="status", verdict="improved")
    elif base.status in FAILED and new.status == "ok":
        cause = base.error.message.partition("\n")[0] if base.error else base.status
        yield not_compared(new.id, f"It failed on the earlier side, so there is nothing to compare it with: {cause}")
    samples = timed(base, new)
    for metric in TIMES:
        if metric in samples:
            yield compare_time(new.id, metric, samples[metric], thresholds.times)
        elif base.same_work and new.same_work and (seconds := new.figure(metric)) is not None:
            yield _by_construction(new.id, metric, seconds)
    for metric in COUNTS:
        if (before := getattr(base.counts, metric)) is not None and (after := getattr(new.counts, metric)) is not None:
            yield compare_count(new.id, metric, before, after, thresholds.counts)
    if (before := base.memory.needed) is not None and (after := new.memory.needed) is not None:
        found = compare_count(new.id, "needed", before, after, thresholds.counts)
        if base.fits() and new.fits() is False:
            yield found.model_copy(update={"verdict": "regressed"})
        elif new.settings.virtual:
            yield found
    # Compare each jitted function's count, since one more compile of it would be lost in the script's total.
    for name, after in new.evidence.compiles_by_program.items():
        if name != OP_BY_OP and (before := base.evidence.compiles_by_program.get(name)) is not None:
            yield compare_count(new.id, f"compiles.{name}", before, after, thresholds.counts)
    if new.evidence.ended_quiet:
        yield from cut_short(new.id, base.evidence.compiles_by_program, new.evidence.compiles_by_program)


def cut_short(name: str, before: Mapping[str, int], after: Mapping[str, int]) -> Iterator[Comparison]:
    """Yields a failure if `--until-quiet` ended the script before a program that the earlier run compiled."""
    if unseen := [program for program, count in before.items() if count and not after.get(program)]:
        reason = f"It was ended for being quiet before it compiled {unseen[0]}, which the earlier side has."
        yield not_compared(name, f"{reason} Allow a longer quiet time or, if that program is gone, measure again.")


def not_compared(name: str, reason: str) -> Comparison:
    """Returns the failed comparison for something that could not be compared, so that no gate passes on it."""
    return Comparison(point=name, metric="status", verdict="regressed", reason=reason)


def changes(
    base: Sequence[Point], new: Sequence[Point], thresholds: Thresholds, finished: bool = True, one_job: bool = False
) -> Changes:
    """Compares two sets of points. Until a run is `finished`, a point that has had no turn is not reported.

    A point's `same_work` is trusted only if both sides were measured in `one_job`.
    """
    if not one_job:
        base = [point.model_copy(update={"same_work": None}) if point.same_work else point for point in base]
    pairing = pair(base, new)
    comparisons: list[Comparison] = []
    findings: list[Finding] = []
    differences: list[ProgramDifference] = []
    paired = [(pairing.earlier[point.id], point) for point in new if point.id in pairing.earlier]
    for old, point in paired:
        found = list(compare_points(old, point, thresholds)) if is_measured(old) and is_measured(point) else []
        comparisons += found
        causes = runs.of_points(old, point) if found else []
        differences += causes
        findings += regressions.find(point, found, causes)
        if finished and not found and "ok" in (old.status, point.status):
            side, status = ("new", point.status) if old.status == "ok" else ("earlier", old.status)
            comparisons.append(not_compared(point.id, f"It was not measured on the {side} side ({status})."))
    lonely = "The earlier side has no such point. If the sweep was changed on purpose, measure that side again."
    comparisons += [not_compared(point.id, lonely) for point in pairing.unmatched if finished]
    same = [point.id for old, point in paired if point.identity is not None and point.identity == old.identity]
    notes = [f"The sweep of {sweep[0].target} is new, and was compared with nothing." for sweep in pairing.new_sweeps]
    notes += [
        f"{point.id} is compared with {old.id}: a default differs." for old, point in paired if old.id != point.id
    ][:1]
    if untimed := sum(bool(old.same_work and point.same_work) for old, point in paired):
        notes.append(
            f"At {plural(untimed, 'point')}, both sides give the same compiler the same program, so its compile and "
            "run are unchanged by construction. Only tracing and lowering were timed on both."
        )
    if len(same) > untimed:
        count = plural(len(same) - untimed, "other point" if untimed else "point")
        notes.append(f"Both sides gave the same compiler the same program at {count}.")
    if pairing.absent:
        notes.append(
            f"{plural(len(pairing.absent), 'point')} did not exist on the earlier side: {pairing.absent[0].id}"
        )
    added = [*pairing.unmatched, *pairing.absent, *(point for sweep in pairing.new_sweeps for point in sweep)]
    return Changes(
        threshold=thresholds.counts,
        time_threshold=thresholds.times,
        comparisons=comparisons,
        added=[point.id for point in added if is_measured(point)],
        missing=[point.id for point in pairing.missing],
        newly_failing=[
            c.point for c in comparisons if (c.metric, c.verdict, c.reason) == ("status", "regressed", None)
        ],
        same_programs=same,
        findings=ranked(findings),
        differences=runs.ranked(differences),
        notes=notes,
    )


def compared_nothing(found: Changes) -> bool:
    return all(comparison.reason for comparison in found.comparisons)


def nothing_in_common(base_name: str, base: Sequence[str], new_name: str, new: Sequence[str]) -> InputError:
    examples = "".join(
        f"\n  {name} has: {ids[0] if ids else 'nothing'}" for name, ids in ((base_name, base), (new_name, new))
    )
    return InputError(
        f"{base_name} and {new_name} have no measured point in common, so nothing was compared.{examples}"
    )


def environment_changes(base: Sequence[Environment], new: Sequence[Environment]) -> list[Difference]:
    def values(environments: Sequence[Environment]) -> dict[str, str]:
        facts = [environment.facts_and_revision() for environment in environments]
        names = dict.fromkeys(name for known in facts for name in known)
        return {name: ", ".join(sorted({known[name] for known in facts if name in known})) for name in names}

    before, after = values(base), values(new)
    names = [name for name in before | after if before.get(name) != after.get(name)] if base and new else []
    return [Difference(name=name, before=before.get(name), after=after.get(name)) for name in names]
