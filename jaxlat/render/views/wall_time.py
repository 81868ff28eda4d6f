"""A script's whole wall time, and what a persistent cache would take off it."""

from collections.abc import Sequence

from jaxlat.analysis.findings.scripts.cache import CODES
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Paragraph, Row, Table
from jaxlat.schema.report import Finding
from jaxlat.schema.wall_time import PartName, WallTime

_STAGES: tuple[PartName, ...] = ("trace", "lower", "compile")
_MINOR, _NOTABLE, _WORTH_A_CACHE = 0.2, 0.02, 1.0
_NOT_OF_COMPILING = ("call-overhead", "op-by-op", "costly-setting", "execution-dominates")
_ASIDE = {"exit": "Python's exit", "jaxlat": "jaxlat"}
_SPENT = {
    "imports": "on imports",
    "dispatch": "in the Python of JAX and its libraries, outside any compile",
    "waiting": "waiting for results",
    "python": "in other Python code",
}


def conclusion(time: WallTime, findings: Sequence[Finding] = ()) -> list[str]:
    """Says where most of the time goes, if that is not to compiling."""
    whole = sum(part.seconds for part in time.breakdown)
    most = max(time.breakdown, key=lambda part: part.seconds, default=None)
    if most is None or most.name not in _SPENT or time.part(*_STAGES, "unknown") >= _MINOR * whole:
        return []
    spent = f"{columns.share(most.seconds / whole)} of the run is spent {_SPENT[most.name]}."
    if any((one.seconds or 0.0) >= _WORTH_A_CACHE and one.code not in _NOT_OF_COMPILING for one in findings):
        return [spent]
    return [f"This is not a compile problem: {spent}"]


def _mostly(time: WallTime, name: PartName, seconds: float, most: int) -> list[str]:
    found = [(x.seconds, x.module) for x in time.imports if name == "imports"]
    lines = (line for line in time.busy_lines if line.name == name and (line.file or line.aside))
    found += [(x.seconds, _ASIDE[x.aside] if x.aside else format_location(x.file, x.line)) for x in lines]
    return [f"{what} {format_seconds(cost)}" for cost, what in found[:most] if cost >= seconds / 10]


def table(time: WallTime, details: bool) -> list[Block]:
    whole = sum(part.seconds for part in time.breakdown)
    shown = [part for part in time.breakdown if part.seconds >= (0.0005 if details else _NOTABLE) * whole]
    if time.part("unknown") == whole:
        return []
    rows = []
    for part, text in zip(shown, columns.rough_seconds([part.seconds for part in shown]), strict=True):
        mostly = _mostly(time, part.name, part.seconds, 5 if details else 2)
        rows.append(Row([part.name, text, columns.share(part.seconds / whole), ", ".join(mostly)]))
    return [
        Table(
            [
                Column("main thread", left=True),
                Column("time"),
                Column("share"),
                Column("mostly", left=True, narrows="name"),
            ],
            rows,
            labels=0,
        )
    ]


def cache(time: WallTime, findings: Sequence[Finding], details: bool) -> list[Block]:
    """Says what the cache would save, where that is too little for a finding and there is little else to say."""
    outlook = time.cache_outlook
    if outlook is None or outlook.saves_seconds < _WORTH_A_CACHE or any(one.code in CODES for one in findings):
        return []
    if not details and any((one.seconds or 0.0) >= outlook.saves_seconds / 2 for one in findings):
        return []
    text = f"A warm persistent cache would save at most {format_seconds(outlook.saves_seconds)}"
    if outlook.quick_seconds >= outlook.saves_seconds / 20:
        share = columns.share(outlook.quick_seconds / outlook.saves_seconds)
        text += f", {share} of it only with jax_persistent_cache_min_compile_time_secs=0"
    kept = "imports, tracing, lowering and running"
    if outlook.unstorable_seconds:
        kept += f", and {format_seconds(outlook.unstorable_seconds)} to compile programs with host callbacks"
    return [Paragraph([f"{text}. It would leave {format_seconds(outlook.remaining_seconds)} of the start-up: {kept}."])]
