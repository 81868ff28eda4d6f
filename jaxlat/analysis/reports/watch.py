"""What any `watch` report has, of a script or of a stretch of this process."""

from typing import Any

from jaxlat.analysis.findings import scripts
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.analysis.script.activity import Activity
from jaxlat.notation.units import format_seconds
from jaxlat.schema.watch import Totals, WatchReport


def report_of(seen: Activity, now: float, notes: list[str], **known: Any) -> WatchReport:
    """Makes the report of a watched run. `known` are the fields that only the caller can give."""
    if seen.uncounted:
        unknown = ["The counts and times of compiles are unknown, not 0."]
        return WatchReport(totals=Totals.unknown(now - seen.started), notes=[*notes, *unknown], **known)
    division = seen.threads.divide(now)
    programs, notes = seen.programs(division.lines), list(notes)
    outlook = seen.cache_outlook()
    if seen.probing_seconds:
        seconds = format_seconds(seen.probing_seconds)
        notes.append(f"The imports include {seconds} for which jaxlat probed this JAX. It does that once.")
    if faults := seen.faults:
        notes.append(f"jaxlat could not inspect {faults.total():,} stages ({', '.join(faults)}): causes are missing.")
    return WatchReport(
        totals=seen.totals(now),
        programs=programs,
        findings=scripts.find(ScriptCase(programs, division.lines, now - seen.started, outlook, seen.settings)),
        breakdown=division.parts,
        imports=division.imports,
        busy_lines=division.lines,
        startup_seconds=seen.startup_seconds,
        cache_outlook=outlook,
        gaps=division.gaps,
        notes=notes,
        timeline=seen.timeline(),
        **known,
    )
