"""An `explain` report: the total first, then what to change, then the evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from jaxlat.analysis.findings.profiles.case import LEAST_SECONDS, QUICK_SECONDS
from jaxlat.analysis.profile.costliest import STAGE_NAMES
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds
from jaxlat.protocol.profile import PARTITIONER
from jaxlat.protocol.records import Kernel
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Document, Heading, Paragraph, Row, Table, Widget
from jaxlat.render.views import devices, latency, parts, script_run, sweep, wall_time
from jaxlat.schema.explain import UNATTRIBUTED, Cost, ExplainReport
from jaxlat.schema.script_run import ScriptRun

_ROWS, _DETAILED_ROWS = 4, 24
_ADDED = ("operations", "lower_seconds")
_COSTS = ("eqns", "trace", "lower", "compile")


def _cost_cells(costs: Sequence[Cost]) -> list[list[str]]:
    texts = (
        columns.counts([cost.equations for cost in costs]),
        columns.rough_seconds([cost.trace_seconds for cost in costs]),
        columns.rough_seconds([cost.lower_seconds for cost in costs]),
        columns.rough_seconds([cost.compile_seconds for cost in costs]),
    )
    return [list(cells) for cells in zip(*texts, strict=True)]


def _lines(report: ExplainReport, most: int) -> list[Block]:
    lines = [line for line in report.lines[:most] if line.seconds or line.equations]
    if not lines:
        return []
    callers: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for chain in report.chains:  # Costliest first.
        if len(chain.frames) > 1:
            last, caller = chain.frames[-1], chain.frames[-2]
            away = format_location(caller.file.rpartition("/")[2], caller.line)
            callers[last.file, last.line][f":{caller.line}" if caller.file == last.file else away] = None
    point, placed = report.points[0], report.attributed
    rest = Cost(
        equations=_less(point.counts.equations, placed.equations),
        trace_seconds=_less(point.seconds.trace, placed.trace_seconds),
        lower_seconds=_less(point.seconds.lower, placed.lower_seconds),
        compile_seconds=_less(point.seconds.compile, placed.compile_seconds),
    )
    others = Cost(**{name: _less(total, sum(getattr(x, name) or 0 for x in lines)) for name, total in placed})
    names = [[format_location(x.file, x.line), x.function, " ".join(callers[x.file, x.line])] for x in lines]
    names += [["other lines", "", ""], ["in libraries" if _is_mostly_in_libraries(report) else UNATTRIBUTED, "", ""]]
    rows = [
        Row([*name, *cells], tone="plain" if name[1] else "quiet")
        for name, cells, cost in zip(names, _cost_cells([*lines, others, rest]), [*lines, others, rest], strict=True)
        if cost.equations or cost.seconds > 1e-6
    ]
    titles = [
        Column("line", left=True, narrows="path"),
        Column("in", left=True, narrows="name"),
        Column("from", left=True, narrows="path"),
    ]
    return [Heading("By line (estimated)"), Table([*titles, *map(Column, _COSTS)], rows, labels=0)]


def _is_mostly_in_libraries(report: ExplainReport) -> bool:
    """Whether no line of the user's leads to most of the equations, as when a library jits the program."""
    return bool(report.library_lines) and 2 * (report.attributed.equations or 0) < (
        report.points[0].counts.equations or 0
    )


def _libraries(report: ExplainReport, most: int) -> list[Block]:
    """Without `--details`, the libraries are shown only if the user has no line."""
    if most == _ROWS and any(line.equations for line in report.lines):
        return []
    whole = sum(package.seconds for package in report.packages)
    packages = [package for package in report.packages[:most] if package.equations or package.seconds > 0.01 * whole]
    lines = [line for line in report.library_lines[:most] if line.seconds or line.equations]
    if not lines:
        return []
    by_package = [
        Row([p.name or "your code", *cells]) for p, cells in zip(packages, _cost_cells(packages), strict=True)
    ]
    by_line = [
        Row([format_location(x.file, x.line), x.function, *cells])
        for x, cells in zip(lines, _cost_cells(lines), strict=True)
    ]
    of_packages: list[Block] = [
        Heading("By package (estimated)"),
        Table([Column("package", left=True, narrows="name"), *map(Column, _COSTS)], by_package, 0),
    ]
    return [
        *(of_packages if most > _ROWS else []),
        Heading("By line inside libraries (estimated)"),
        Table(
            [Column("line", left=True, narrows="path"), Column("in", left=True, narrows="name"), *map(Column, _COSTS)],
            by_line,
            0,
        ),
    ]


def _less(whole: float | None, part: float | None) -> Any:
    return None if whole is None or part is None else max(whole - part, 0)


def _modules(report: ExplainReport, most: int) -> list[Block]:
    modules = sorted(report.modules[: most + 2], key=lambda module: module.path)
    sides = {"forward": [m.total_forward for m in modules], "backward": [m.total_backward for m in modules]}
    sides = {name: costs for name, costs in sides.items() if any(cost.equations for cost in costs)}
    texts = [
        text
        for costs in sides.values()
        for text in (columns.counts([c.equations for c in costs]), columns.rough_seconds([c.seconds for c in costs]))
    ]
    rows = [
        Row([module.path + (f" ×{module.instances}" if module.instances > 1 else ""), *(text[i] for text in texts)])
        for i, module in enumerate(modules)
    ]
    titles = [
        Column("module", left=True, narrows="name"),
        *(Column(title) for name in sides for title in (f"{name} eqns", "time")),
    ]
    return (
        [Heading("By module, with submodules (time before the first run, estimated)"), Table(titles, rows, labels=0)]
        if rows
        else []
    )


def _passes(report: ExplainReport, most: int) -> list[Block]:
    named = [(entry.name, entry.seconds) for entry in report.passes if entry.name != UNATTRIBUTED]
    if not named:
        return []
    whole = sum(entry.seconds for entry in report.passes)
    shown = [entry for entry in named[: most - 1] if entry[1] >= (0.002 if most > _ROWS else 0.005) * whole]
    if (report.points[0].evidence.devices_used or 1) > 1:
        shown += [entry for entry in named[len(shown) :] if entry[0] == PARTITIONER]
    if others := [entry for entry in named if entry not in shown]:
        shown.append((f"{len(others)} other HLO passes", sum(seconds for _, seconds in others)))
    shown.append((UNATTRIBUTED, whole - sum(seconds for _, seconds in named)))
    texts = columns.rough_seconds([seconds for _, seconds in shown])
    rows = [Row([name, text, columns.share(s / whole)]) for (name, s), text in zip(shown, texts, strict=True)]
    return [
        Heading("Inside XLA (estimated)"),
        Table([Column("part", left=True, narrows="name"), Column("time"), Column("share")], rows, labels=0),
    ]


def _kernels(title: str, kernels: Sequence[Kernel]) -> list[Block]:
    texts = columns.rough_seconds([kernel.seconds for kernel in kernels])
    rows = [Row([k.name, text, format_location(k.file, k.line)]) for k, text in zip(kernels, texts, strict=True)]
    titles = [Column("kernel", left=True, narrows="name"), Column("time"), Column("line", left=True, narrows="path")]
    return [Heading(title), Table(titles, rows, labels=0)] if rows else []


def _flame(report: ExplainReport) -> list[Block]:
    """Returns the flame graph. Each node holds its caller's index, its frame, and its own cost."""
    nodes: list[list[Any]] = [
        [x.parent, [x.file, x.line, x.function, x.package], _flame_costs(x)] for x in report.calls
    ]
    for chain in () if nodes else report.chains:  # A report that has no tree.
        for depth, frame in enumerate(chain.frames):
            cost = chain if frame is chain.frames[-1] else Cost()
            nodes.append(
                [len(nodes) - 1 if depth else None, [frame.file, frame.line, frame.function, None], _flame_costs(cost)]
            )
    return [Widget("flame", {"profile": nodes})] if nodes else []


def _flame_costs(cost: Cost) -> list[float]:
    figures = cost.compile_seconds, cost.trace_seconds, cost.lower_seconds, cost.operations or cost.equations
    return [round(figure or 0, 6) for figure in figures]


def _without_findings(report: ExplainReport) -> list[Block]:
    """Says why there are no findings, and names the costliest line unless a finding has it."""
    point, spot = report.points[0], report.costliest
    is_named = any((f.seconds or 0) >= LEAST_SECONDS or f.code == "hot-spot" for f in report.findings)
    if spot is None or point.status != "ok" or is_named:
        return []
    ready = point.ready_seconds()
    why = f"it is ready to run in {format_seconds(ready)}" if ready < QUICK_SECONDS else "the cost is spread out"
    place = format_location(spot.file, spot.line)
    line = f"The costliest line, {place}, takes {spot.share:.0%} of {STAGE_NAMES[spot.stage]}."
    return [Paragraph([line]) if report.findings else Paragraph([f"No findings: {why}. {line}"], "good")]


def _source(report: ExplainReport) -> list[Block]:
    lines = {(line.file, line.line): line.total for line in report.lines}
    cells = dict(zip(lines, _cost_cells(list(lines.values())), strict=True))
    most = max((cost.seconds for cost in lines.values()), default=0.0) or 1.0
    flagged = {(finding.file, finding.line) for finding in report.findings}
    files = {
        file: [
            {
                "number": n,
                "text": text,
                "gap": n - 1 not in excerpt and n > min(excerpt),
                "cells": cells.get((file, n), [""] * len(_COSTS)),
                "heat": round(lines[file, n].seconds / most, 2) if (file, n) in lines else 0,
                "flagged": (file, n) in flagged,
            }
            for n, text in excerpt.items()
        ]
        for file, excerpt in report.sources.items()
    }
    return [Widget("source", {"files": files})] if files else []


def body(report: ExplainReport, details: bool) -> list[Block]:
    return [
        Paragraph([report.verdict.message], "strong"),
        *parts.failures(report.points),
        *parts.actions(report, details),
        *_without_findings(report),
        latency.latency_table(report.points),
        *_evidence(report, details),
        *([Paragraph(report.notes, "warn")] if report.notes else []),
    ]


def _evidence(report: ExplainReport, details: bool) -> list[Block]:
    most = _DETAILED_ROWS if details else _ROWS
    return [
        *_flame(report),
        *_lines(report, most),
        *_libraries(report, most),
        *_source(report),
        *(_modules(report, most) if details else []),
        *_passes(report, most),
        *devices.table(report.points),
        *(_kernels("Costliest kernels to compile (estimated)", report.kernels[: most // 2]) if details else []),
        *_kernels("Costliest operations to autotune (estimated)", report.autotuned[: most // 2]),
        *_kernels("Costliest kernels to run (estimated)", report.run_kernels[: most // 2]),
    ]


def _headline(report: ExplainReport) -> str:
    if report.replayed is False:
        return " · ".join([report.points[0].target, *parts.where(report.environments), "as the script compiled it"])
    return sweep.headline(report, report.points)


def _of_program(report: ExplainReport, details: bool) -> list[Block]:
    """Lays out the evidence on one program of a script. Its findings stand at the top, with the script's own."""
    point = report.points[0]
    # The first note gives the method, which is the usual one unless the program was replayed.
    notes = report.notes if details or report.replayed else report.notes[1:]
    return [
        Heading(_headline(report)),
        *([Paragraph([report.verdict.message], "strong")] if point.error and report.replayed else []),
        *([latency.latency_table(report.points)] if details or report.replayed else []),
        *parts.failures(report.points),
        *_evidence(report, details),
        *([Paragraph(notes, "warn")] if notes else []),
    ]


def _is_slight(report: ExplainReport) -> bool:
    """Whether the costliest program is one quick operation among many."""
    program = report.program
    return program is not None and program.eager and program.seconds < QUICK_SECONDS and report.replayed is False


def _of_script(report: ExplainReport, run: ScriptRun, details: bool) -> Document:
    """Lays out a script's report. Only its first program gets a flame graph and a source listing."""
    nothing: list[Block] = [] if report.findings or run.problems else [Paragraph(["No findings."], "good")]
    blocks = [
        *script_run.total(run, report.findings),
        *parts.actions(report, details),
        *nothing,
        *wall_time.cache(run, report.findings, details),
        *wall_time.table(run, details),
        *script_run.programs(run.programs[: _DETAILED_ROWS if details else _ROWS]),
        *script_run.refused(run.programs, None if details else _ROWS),
    ]
    if details or report.failed_points or not _is_slight(report):
        blocks += _of_program(report, details)
    for other in report.others:
        if details or other.failed_points:
            blocks += [block for block in _of_program(other, details) if not isinstance(block, Widget)]
    closing = [*parts.environment_notes(report, details), *parts.incomplete(report)]
    return Document(" · ".join([run.script, *parts.where(report.environments)]), [*blocks, *closing])


def document(report: ExplainReport, details: bool) -> Document:
    if report.script is not None:
        return _of_script(report, report.script, details)
    closing = [*parts.environment_notes(report, details), *parts.incomplete(report)]
    title = sweep.headline(report, report.points)
    if report.not_cold:
        title = " · ".join([report.points[0].target, *parts.where(report.environments), "a live call"])
    return Document(title, [*sweep.introduction(report.points), *body(report, details), *closing])


def records(report: ExplainReport) -> Iterator[dict[str, object]]:
    """Yields the rows for CSV. Scripts may read columns by position, so those of `_ADDED` come last."""
    for line in report.lines:
        place = {"file": line.file, "line": line.line, "function": line.function}
        costs = line.model_dump(exclude={"total"}) | {f"total.{name}": value for name, value in line.total}
        yield place | dict(sorted(costs.items(), key=lambda item: item[0].endswith(_ADDED)))
