"""The rules that need the several reports that are being merged."""

from collections.abc import Sequence

from jaxlat.protocol.records import Environment
from jaxlat.schema.report import Finding, Report, Shard, SweepReport

_UNLIKE = ("cpu", "cores", "device", "device_count", "platform", "jax", "jaxlib", "git")
_MOST_LISTED = 10

Named = Sequence[tuple[str, Report]]
"""Reports with their files' names."""


def shard_of(report: Report) -> Shard | None:
    return report.shard if isinstance(report, SweepReport) else None


def missing(named: Named) -> list[Finding]:
    plans: dict[tuple[str, int], dict[int, str]] = {}
    for name, report in named:
        if (shard := shard_of(report)) is not None:
            plans.setdefault((shard.plan, shard.parts), {})[shard.part] = name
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


def machine_of(environment: Environment) -> tuple[str | None, ...]:
    return tuple(map(environment.facts_and_revision().get, _UNLIKE))


def unlike(named: Named) -> list[Finding]:
    """Returns what differs between points that asked for the same device and JAX."""
    seen: dict[tuple[object, ...], dict[str, str]] = {}
    for name, report in named:
        for key, place in {
            ((p.settings.device, p.settings.jax, p.settings.python), p.environment) for p in report.points
        }:
            for fact, value in zip(
                _UNLIKE, () if place is None else machine_of(report.environments[place]), strict=False
            ):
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
    advice = "Growth in time across them is left out, and in equations too if JAX or the revision differs."
    return [Finding(code="unlike-machines", message=message, advice=advice)]


def _program_differences(one: Report, other: Report) -> list[str]:
    """Returns what shows that two reports did not measure the same code."""
    found = []
    # Machines keep the code in different folders, so files go by their names.
    mine, theirs = _digests_by_name(one), _digests_by_name(other)
    edited = [name for name in mine.keys() & theirs.keys() if mine[name] - theirs[name] and theirs[name] - mine[name]]
    found += [f"{name} differs" for name in sorted(edited)]
    before, after = _flags_by_request(one), _flags_by_request(other)
    for old, new in ((before[request], after[request]) for request in before if request in after):
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        found += [f"{name} is {old.get(name, 'unset')} and {new.get(name, 'unset')}" for name in changed]
    first, second = shard_of(one), shard_of(other)
    if not found and first and second and first.plan == second.plan:
        references = {first.reference, second.reference}
        if None not in references and len(references) > 1 and _compilers(one) == _compilers(other):
            found.append("the sweep's first point lowers to different programs")
    return list(dict.fromkeys(found))


def _compilers(report: Report) -> set[tuple[str | None, str | None]]:
    """Returns the platforms and JAX releases of a report. Programs can be compared only where these agree."""
    return {(e.platform, e.packages.get("jax")) for e in report.environments if e.platform}


def _digests_by_name(report: Report) -> dict[str, set[str]]:
    digests: dict[str, set[str]] = {}
    for path, digest in report.files.items():
        digests.setdefault(path.rpartition("/")[2], set()).add(digest)
    return digests


def _flags_by_request(report: Report) -> dict[tuple[str, str], dict[str, str]]:
    """Returns the flags that each target and setting ran under. Only points that asked for the same must agree."""
    flags: dict[tuple[str, str], list[dict[str, str]]] = {}
    for point in report.points:
        if point.status == "ok":
            key = point.id.partition(" ")[0], repr(point.settings)
            flags.setdefault(key, []).append(report.environment_of(point).flags())
    return {key: seen[0] for key, seen in flags.items() if all(other == seen[0] for other in seen)}


def unlike_programs(named: Named) -> list[Finding]:
    """Finds reports that measured another program than the first report with any points did."""
    (first_name, first), *others = [entry for entry in named if entry[1].points] or named
    for name, report in others:
        if differences := _program_differences(first, report):
            parts = shard_of(first) and shard_of(report)
            message = (
                f"{first_name} and {name} did not measure the same program: {'; '.join(differences[:_MOST_LISTED])}."
            )
            advice = "No growth is drawn across them. Measure them again from one state of the code and its settings."
            if parts:
                return [Finding(code="unlike-shards", message=message, advice=advice)]
            return [Finding(code="unlike-programs", message=message, advice=advice)]
    return []
