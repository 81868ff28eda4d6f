"""Several saved reports as one."""

from jaxlat.analysis.findings import merged_parts
from jaxlat.analysis.findings.merged_parts import Named, machine_of, shard_of
from jaxlat.analysis.reports.sweep import analysed
from jaxlat.errors import InputError
from jaxlat.schema import environments
from jaxlat.schema.report import Growth, Report, Shard, SweepReport


def merge(named: Named) -> Report:
    first = named[0][1]
    if len(named) == 1:
        # A snapshot is written without its analysis, to keep it cheap.
        return first if first.complete or first.growth or first.findings or first.kind != "sweep" else analysed(first)
    for name, report in named:
        if report.kind != "sweep":
            raise InputError(f"only sweeps can be merged, and {name} is a report of {report.kind}. Show it alone.")
    _refuse_repeated_parts(named)
    return joined(named, _in_order(named))


def joined(named: Named, ordered: list[environments.Placed]) -> SweepReport:
    """Makes one report of several. `ordered` has the points of all of them."""
    missing = merged_parts.missing(named)
    unlike = merged_parts.unlike(named)
    places, points = environments.gather(ordered)
    kept = list({repr(finding): finding for _, report in named for finding in report.findings}.values())
    complete = not missing and all(report.complete for _, report in named)
    strangers = merged_parts.unlike_programs(named)
    findings = [*missing, *strangers, *unlike, *kept]
    files = {path: digest for _, report in named for path, digest in report.files.items()}
    created = named[0][1].created
    merged = analysed(
        SweepReport(
            created=created, complete=complete, environments=places, points=points, findings=findings, files=files
        )
    )
    measured = {point.id: merged.environment_of(point) for point in points if point.status == "ok"}
    origins = {point.id: name for name, report in named for point in report.points}

    def stands(growth: Growth) -> bool:
        """Whether a growth verdict still holds.

        A step from one machine or program to the next would pass for growth.
        """
        ids = [name for name in growth.points if name in measured]
        if strangers and len({origins[name] for name in ids}) > 1:
            return False
        if growth.metric == "equations":
            return len({tuple(map(measured[name].facts_and_revision().get, ("jax", "git"))) for name in ids}) < 2
        return not unlike or len({machine_of(measured[name]) for name in ids}) < 2

    return merged.model_copy(update={"growth": list(filter(stands, merged.growth))})


def _refuse_repeated_parts(named: Named) -> None:
    seen: dict[Shard, str] = {}
    for name, report in named:
        if (shard := shard_of(report)) is None:
            continue
        if shard in seen:
            raise InputError(f"{seen[shard]} and {name} are both part {shard.part}/{shard.parts}: it is repeated.")
        seen[shard] = name


def _in_order(named: Named) -> list[environments.Placed]:
    """Returns the points of a sweep's parts in the order in which they were dealt out."""
    ordered: list[tuple[tuple[int, int], environments.Placed]] = []
    origins: dict[str, int] = {}
    firsts: dict[str, int] = {}
    for position, (name, report) in enumerate(named):
        shard = shard_of(report)
        for index, (point, environment) in enumerate(environments.placed(report.points, report.environments)):
            if (other := origins.setdefault(point.id, position)) != position:
                raise InputError(
                    f"{named[other][0]} and {name} both have the point {point.id}. To compare them, use jaxlat compare."
                )
            order = (position, index)
            if shard is not None:
                order = (firsts.setdefault(shard.plan, position), index * shard.parts + shard.part)
            ordered.append((order, (point, environment)))
    return [pair for _, pair in sorted(ordered, key=lambda entry: entry[0])]
