"""Parts that several kinds of report show: names of points, the environment, failures and findings."""

from collections.abc import Sequence

from jaxlat.analysis.findings.profiles.case import COSTLY_SECONDS, LEAST_SECONDS
from jaxlat.analysis.growth import axes
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.notation.values import format_value
from jaxlat.protocol.features import Feature, Use
from jaxlat.protocol.jobs import HOST_DEVICES, SKIP_CUDA_CHECK
from jaxlat.protocol.records import Environment
from jaxlat.render.document import Block, Column, Item, Items, Paragraph
from jaxlat.schema.report import FAILED, Finding, Point, Report

_MOST_FAILURES, _MOST_ACTIONS = 10, 5
_SLIGHT = 0.03
"""A finding that saves less than this share of the largest saving is left for `--details`."""
_STATUS = {"timeout": "timed out", "out-of-memory": "out of memory", "error": "failed"}


class Labels:
    """Names points by what differs between them."""

    def __init__(self, points: Sequence[Point], without: str = "") -> None:
        self.axes = [axis for axis in axes.varying(points) if axis != without]
        self._numeric = axes.numeric(points)
        # Options that are tried one at a time, as by `tune`, share a column.
        options = [axis for axis in self.axes if axis.startswith("--xla_")]
        alone = len(options) > 1 and all(sum(o[2:] in p.settings.xla for o in options) < 2 for p in points)
        self._shared = [axis for axis in self.axes if alone and axis in (*options, "--cache")]
        self.axes = [axis for axis in self.axes if axis not in self._shared]
        if alone:
            self.axes.append("setting")

    def columns(self) -> list[Column]:
        return [Column(axis.removeprefix("--"), left=axis not in self._numeric) for axis in self.axes]

    def cells(self, point: Point) -> list[str]:
        values = point.coordinates()
        if self._shared:
            chosen = [
                f"{axis[2:]}={format_value(values[axis])}"
                for axis in self._shared
                if values.get(axis, "cold") != "cold"
            ]
            values["setting"] = " ".join(chosen) or "default"
        return [
            "default" if axis[:2] == "--" and values.get(axis) is None else format_value(values.get(axis))
            for axis in self.axes
        ]

    def text(self, point: Point) -> str:
        return " ".join(f"{a.removeprefix('--')}={c}" for a, c in zip(self.axes, self.cells(point), strict=True))


def point_names(points: Sequence[Point]) -> dict[str, str]:
    """Returns a short name for each id; empty when there is only one point."""
    sweeps, names = axes.by_sweep(points), {}
    for sweep in sweeps:
        labels = Labels(sweep)
        for point in sweep:
            names[point.id] = " ".join(filter(None, [point.target if len(sweeps) > 1 else "", labels.text(point)]))
    return names


def phase_name(phase: str | None) -> str:
    return (phase or "start").replace("_", " ")


def status_text(point: Point) -> str:
    text, error = _STATUS.get(point.status, point.status), point.error
    if error is None or error.phase is None:
        return "not measured" if point.status == "interrupted" else text
    after = f" after {format_seconds(error.seconds)}" if error.seconds and point.status == "timeout" else ""
    return f"{text} in {phase_name(error.phase)}{after}"


def where(environments: Sequence[Environment]) -> list[str]:
    """Returns the platform and the version of JAX, where the environments agree on them."""
    platforms = {e.platform for e in environments if e.platform}
    versions = {f"jax {e.packages['jax']}" for e in environments if "jax" in e.packages}
    return [found.pop() for found in (platforms, versions) if len(found) == 1]


def fixed_values(points: Sequence[Point]) -> str:
    swept = set(axes.varying(points))
    params = [f"{name}={format_value(value)}" for name, value in points[0].params.items() if name not in swept]
    chosen = points[0].settings.chosen()
    settings = [
        f"{k}={format_value(v)}" for k, v in chosen.items() if f"--{k}" not in swept and k not in ("jax", "device")
    ]
    return " ".join([*params, *settings])


def _users(variables: dict[str, str]) -> dict[str, str]:
    """Leaves out the variables that jaxlat itself sets for `--devices` and `--compile-for`."""
    flags = " ".join(flag for flag in variables.get("XLA_FLAGS", "").split() if HOST_DEVICES not in flag)
    left = variables | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "", SKIP_CUDA_CHECK: ""}
    return {name: value for name, value in left.items() if value}


def environment_notes(report: Report, details: bool) -> list[Block]:
    lines: dict[str, None] = {}
    ours = any(point.settings.virtual for point in report.points)
    for environment in report.environments:
        if settings := {**(_users(environment.variables) if ours else environment.variables), **environment.config}:
            lines["In effect: " + " ".join(f"{name}={value}" for name, value in settings.items())] = None
    if busy := [(e.load, e.cores) for e in report.environments if e.load and e.cores and e.load > e.cores]:
        lines["The machine was busy: a load of {:g} on {:g} cores.".format(*max(busy))] = None
    startups = {(e.packages.get("jax"), e.platform, e.python): e.startup for e in report.environments if e.startup}
    for (version, platform, _), startup in startups.items():
        parts = (
            ("imports", startup.imports),
            ("backend", startup.backend),
            ("first gradient", startup.first_gradient),
        )
        which = f" (jax {version}, {platform})" if len(startups) > 1 else ""
        costs = ", ".join(f"{name} {format_seconds(seconds)}" for name, seconds in parts if seconds is not None)
        lines[f"Each process{which} also pays: {costs}."] = None
    if details:
        lines.update(dict.fromkeys(map(describe_environment, report.environments)))
    return [Paragraph(list(lines), "quiet")] if lines else []


def unavailable(report: Report) -> list[Block]:
    """Returns the features that this report would have used, and that do not work on its JAX."""
    uses = _uses(report)
    lines = report.lacks(*(feature for feature in Feature if uses.intersection(feature.uses)))
    closing = "Such a feature rests on JAX's internals, which jaxlat's probes did not find as it knows them."
    return [Paragraph([*lines, closing], "warn")] if lines else []


def _uses(report: Report) -> set[Use]:
    modes = {point.mode for point in report.points}
    focus = getattr(report, "focus", None)
    conditions: dict[Use, object] = {
        "script": report.kind == "watch" or "script" in modes or getattr(report, "script", None),
        "capture": "replay" in modes or getattr(report, "capture", None) or focus,
        "replay": "replay" in modes or focus,
        "sample": modes - {"script", "replay"},
        "profile": report.kind in ("explain", "fix", "shrink") or focus,
        "race": report.kind in ("tune", "fix") and "replay" not in modes,
        "fix": report.kind == "fix",
        "card": any(point.settings.compile_for for point in report.points),
    }
    return {use for use, holds in conditions.items() if holds}


def substituted(report: Report) -> list[Block]:
    lines = list(dict.fromkeys(filter(None, (environment.substituted for environment in report.environments))))
    return [Paragraph(lines, "warn")] if lines else []


def describe_environment(environment: Environment) -> str:
    e = environment
    packages = [f"{name} {version}" for name, version in {**e.packages, **e.runtime}.items()]
    machine = [e.os, e.cpu, e.cores and f"{e.cores:g} cores", e.device if e.platform != "cpu" else None]
    revision = e.git and f"git {e.git.revision[:12]}{' with changes' if e.git.dirty else ''}"
    return ", ".join(str(part) for part in (e.python and f"Python {e.python}", *packages, *machine, revision) if part)


def _at(ids: Sequence[str], names: dict[str, str]) -> list[str]:
    if not ids or not names.get(ids[0]):
        return []
    others = f" and {plural(len(ids) - 1, 'other point')}" if len(ids) > 1 else ""
    return [f"At {names[ids[0]]}{others}."]


def failures(points: Sequence[Point]) -> list[Block]:
    """Lists each distinct failure once."""
    groups: dict[tuple[object, ...], list[Point]] = {}
    for point in points:
        if point.error is not None and point.status in (*FAILED, "skipped"):
            groups.setdefault((point.status, point.error.message, point.error.file, point.error.line), []).append(point)
    names, items = point_names(points) if groups else {}, []
    for group in list(groups.values())[:_MOST_FAILURES]:
        error = group[0].error
        assert error is not None
        first, _, rest = error.message.partition("\n")
        frames = [
            f"{format_location(f.file, f.line)} in {f.function}\n  {f.code}".rstrip() for f in error.traceback[-6:]
        ]
        printed = (error.output or "").splitlines()[-5:]
        code = "\n".join(filter(None, [rest.strip("\n"), *frames, *printed]))
        at = _at([point.id for point in group], names)
        items.append(Item(group[0].status, format_location(error.file, error.line), first, at, code, "bad"))
    blocks: list[Block] = [Items(items)] if items else []
    if len(groups) > _MOST_FAILURES:
        blocks.append(Paragraph([f"{plural(len(groups) - _MOST_FAILURES, 'more failure')} in the JSON."], "quiet"))
    return blocks


def findings(report: Report, most: int | None = None, names: dict[str, str] | None = None) -> list[Block]:
    names = names or (point_names(report.points) if report.findings else {})
    items = [
        Item(
            "note" if finding.seconds is None else format_seconds(finding.seconds),
            format_location(finding.file, finding.line),
            " ".join([finding.message, *_at(finding.points, names)]),
            [finding.advice],
        )
        for finding in report.findings[:most]
    ]
    blocks: list[Block] = [Items(items)] if items else []
    if rest := len(report.findings) - len(items):
        blocks.append(Paragraph([f"--details shows {plural(rest, 'more finding')}."], "quiet"))
    return blocks


def actions(report: Report, details: bool) -> list[Block]:
    """Returns the findings that a report opens with: the few that would save the most, or under `details` all."""
    if details:
        return findings(report)
    largest = max((finding.seconds or 0.0 for finding in report.findings), default=0.0)
    worthwhile = [finding for finding in report.findings if _is_worth_a_look(finding, largest)][:_MOST_ACTIONS]
    rest = len(report.findings) - len(worthwhile)
    more: list[Block] = [Paragraph([f"--details shows {plural(rest, 'more finding')}."], "quiet")] if rest else []
    return [*findings(report.model_copy(update={"findings": worthwhile})), *more]


def _is_worth_a_look(finding: Finding, largest: float) -> bool:
    if finding.seconds is None:
        return finding.code != "hot-spot" or largest < LEAST_SECONDS
    return finding.seconds >= min(_SLIGHT * largest, COSTLY_SECONDS)


def incomplete(report: Report) -> list[Block]:
    return [] if report.complete else [Paragraph(["This run did not finish."], "warn")]


def out_of_time(it_is: bool) -> list[Block]:
    return [Paragraph(["The time limit ended the race, so a better answer may be untried."], "warn")] if it_is else []
