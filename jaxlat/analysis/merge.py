"""Several saved reports as one."""

from collections.abc import Sequence

from jaxlat.analysis.summary import analysed
from jaxlat.errors import InputError
from jaxlat.schema.report import Environment, Finding, Point, Report, Shard, SweepReport

_UNLIKE = ("cpu", "cores", "device", "device_count", "platform", "jax", "jaxlib", "git")
_MOST_LISTED = 10

Named = Sequence[tuple[str, Report]]
"""Reports with their files' names."""


def merge(named: Named) -> Report:
    first = named[0][1]
    if len(named) == 1:
        # A snapshot is written without its analysis, to keep it cheap.
        return first if first.complete or first.growth or first.findings or first.kind != "sweep" else analysed(first)
    for name, report in named:
        if report.kind != "sweep":
            raise InputError(f"only sweeps can be merged, and {name} is a report of {report.kind}. Show it alone.")
    missing = _missing_parts(named)
    environments, points = _points(named)
    unlike = _unlike(named)
    kept = [finding for _, report in named for finding in report.findings]
    complete = not missing and all(report.complete for _, report in named)
    findings = [*missing, *unlike, *kept]
    merged = analysed(
        SweepReport(
            created=first.created, complete=complete, environments=environments, points=points, findings=findings
        )
    )
    if not unlike:
        return merged
    # A step from one machine to the next would pass for growth.
    facts = {point.id: _facts(merged.environment_of(point)) for point in points if point.status == "ok"}
    growth = [
        entry
        for entry in merged.growth
        if entry.metric == "equations" or len({facts[name] for name in entry.points if name in facts}) < 2
    ]
    return merged.model_copy(update={"growth": growth})


def _shard(report: Report) -> Shard | None:
    return report.shard if isinstance(report, SweepReport) else None


def _missing_parts(named: Named) -> list[Finding]:
    plans: dict[tuple[str, int], dict[int, str]] = {}
    for name, report in named:
        if (shard := _shard(report)) is not None:
            parts = plans.setdefault((shard.plan, shard.parts), {})
            if shard.part in parts:
                raise InputError(
                    f"{parts[shard.part]} and {name} are both part {shard.part}/{shard.parts}: it is repeated."
                )
            parts[shard.part] = name
    findings = []
    for (_, count), parts in plans.items():
        if absent := [f"{part}/{count}" for part in range(1, count + 1) if part not in parts]:
            listed = ", ".join(absent[:_MOST_LISTED]) + (" …" if len(absent) > _MOST_LISTED else "")
            other = " Some of these files are parts of another sweep." if len(plans) > 1 else ""
            message = f"The sweep of {next(iter(parts.values()))} is missing part {listed}.{other}"
            findings.append(
                Finding(code="missing-shard", message=message, advice="Run it with --shard, and add its report.")
            )
    return findings


def _points(named: Named) -> tuple[list[Environment], list[Point]]:
    environments: list[Environment] = []
    placed: list[tuple[tuple[int, int], Point]] = []
    origins: dict[str, int] = {}
    firsts: dict[str, int] = {}
    for position, (name, report) in enumerate(named):
        shard = _shard(report)
        for index, point in enumerate(report.points):
            if (other := origins.setdefault(point.id, position)) != position:
                raise InputError(
                    f"{named[other][0]} and {name} both have the point {point.id}. To compare them, use jaxlat compare."
                )
            order = (
                (firsts.setdefault(shard.plan, position), index * shard.parts + shard.part)
                if shard
                else (position, index)
            )
            place = None if point.environment is None else len(environments) + point.environment
            placed.append((order, point.model_copy(update={"environment": place})))
        environments += report.environments
    return environments, [point for _, point in sorted(placed, key=lambda entry: entry[0])]


def _facts(environment: Environment) -> tuple[str | None, ...]:
    return tuple(map(environment.facts_and_revision().get, _UNLIKE))


def _unlike(named: Named) -> list[Finding]:
    """What differs between points that asked for the same device and JAX."""
    seen: dict[tuple[object, ...], dict[str, str]] = {}
    for name, report in named:
        for key, place in {
            ((p.settings.device, p.settings.jax, p.settings.python), p.environment) for p in report.points
        }:
            for fact, value in zip(_UNLIKE, () if place is None else _facts(report.environments[place]), strict=False):
                if value is not None:
                    seen.setdefault((fact, key), {}).setdefault(value, name)
    differing = [
        f"{key[0]} is " + " and ".join(f"{value} in {name}" for value, name in list(values.items())[:3])
        for key, values in seen.items()
        if len(values) > 1
    ]
    if not differing:
        return []
    message = f"These reports come from unlike hardware or software: {'; '.join(differing)}."
    advice = "Their counts can be compared, but not their times, so growth in time across them is left out."
    return [Finding(code="unlike-machines", message=message, advice=advice)]
