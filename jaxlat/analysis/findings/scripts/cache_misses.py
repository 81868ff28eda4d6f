"""Why a program missed the persistent cache, although an earlier run of the script had stored it."""

from collections.abc import Iterator, Sequence

from jaxlat.analysis.differences import programs
from jaxlat.analysis.differences.programs import Change
from jaxlat.analysis.differences.sources import Matching
from jaxlat.analysis.findings.scripts.cache import SPARED
from jaxlat.host.cells import format_location
from jaxlat.protocol.outline import Outline, ProgramOutline
from jaxlat.protocol.records import place_of
from jaxlat.schema.report import Finding

_MOST_NAMED = 2
_WITH_LOCATIONS = "jax_compilation_cache_include_metadata_in_key"
_ORDINARY = "That follows from an edit, and the new program is stored now, so the next run will load it."
_AS_AN_ARGUMENT = "Pass {} to the jitted function as an argument, or keep it the same in every run."
_RELEASES = ("JAX", "jaxlib")


def check(now: Outline, earlier: Sequence[Outline]) -> Iterator[Finding]:
    """`earlier` are the last few runs that used the cache, the latest first."""
    runs = _Runs([now, *earlier])
    for program in now.programs:
        if program.cache == "stored" and (found := runs.predecessor(0, program)):
            yield _finding(runs, program, *found)


class _Runs:
    def __init__(self, runs: Sequence[Outline]) -> None:
        self._runs = runs
        self._matchings: dict[tuple[int, int], Matching] = {}

    def predecessor(self, run: int, program: ProgramOutline) -> tuple[int, ProgramOutline] | None:
        """Returns the earlier program that this one stands in for, and its run.

        It skips the earlier programs that this run has used too. If none is left, this one is new.
        """
        keys = {one.cache_key for one in self._runs[run].programs if one is not program}
        for number in range(run + 1, len(self._runs)):
            stored = [one for one in self._runs[number].programs if one.cache in ("hit", "stored")]
            if gone := [one for one in stored if one.cache_key == program.cache_key]:
                return number, gone[0]
        for number in range(run + 1, len(self._runs)):
            stored = [one for one in self._runs[number].programs if one.cache in ("hit", "stored")]
            if alike := [one for one in stored if _function(one) == _function(program)]:
                left = [one for one in alike if one.cache_key not in keys]
                best = min(left, key=lambda one: _distance(one, program), default=None)
                return None if best is None else (number, best)
        return None

    def changes(self, run: int, program: ProgramOutline, earlier_run: int, old: ProgramOutline) -> list[Change]:
        if (run, earlier_run) not in self._matchings:
            self._matchings[run, earlier_run] = Matching(self._runs[earlier_run].statements, self._runs[run].statements)
        changes = programs.changes(old, program, self._matchings[run, earlier_run])
        # Whatever an edit does not explain will happen again, so it comes first.
        return sorted(changes, key=lambda change: (change.subject not in _RELEASES, change.is_edit))

    def was_edited(self, since: int) -> bool:
        """Call it after `changes`."""
        return self._matchings[0, since].has_edits

    def changed_before(self, run: int, old: ProgramOutline, change: Change) -> bool:
        """Whether that earlier program had missed the cache for the same reason."""
        found = self.predecessor(run, old) if old.cache == "stored" else None
        before = self.changes(run, old, *found) if found else []
        return any((one.kind, one.subject, one.is_edit) == (change.kind, change.subject, False) for one in before)


def _function(program: ProgramOutline) -> str:
    return program.function or program.name


def _distance(one: ProgramOutline, other: ProgramOutline) -> tuple[bool, bool, int]:
    return one.arguments != other.arguments, one.call != other.call, abs(one.operations - other.operations)


def _finding(runs: _Runs, program: ProgramOutline, run: int, old: ProgramOutline) -> Finding:
    changes = [] if old.cache_key == program.cache_key else runs.changes(0, program, run, old)
    at, will_recur = program.call, True
    if not changes:
        why, advice = _unseen(old, program)
    else:
        first = changes[0]
        at = first.at or program.call
        will_recur = not first.is_edit and first.subject not in _RELEASES
        others = [] if first.subject in _RELEASES else changes[1:]
        why = f"{first.message}.{''.join(map(_also, others[:_MOST_NAMED]))}"
        if will_recur:
            again = runs.changed_before(run, old, first)
            why += " jaxlat finds no edit that explains that" if runs.was_edited(run) else " No edit explains that"
            why += ", and it changed in the last run too." if again else "."
        advice = _advice(first)
    return Finding(
        code="cache-key-changed",
        message=f"{program.name} missed the persistent cache, although an earlier run stored it: {why}",
        advice=advice,
        seconds=SPARED * program.seconds if will_recur else None,
        remedy=why,
        **place_of(at),
    )


def _also(change: Change) -> str:
    where = f", at {format_location(change.at.file, change.at.line)}" if change.at else ""
    return f" Also{where}: {change.message}."


def _unseen(old: ProgramOutline, new: ProgramOutline) -> tuple[str, str]:
    """Returns the cause and the cure where the two programs and their settings look the same."""
    if old.cache_folder != new.cache_folder:
        return (
            "the cache's folder has changed.",
            "Give jax_compilation_cache_dir the same absolute path in every run.",
        )
    if old.cache_key == new.cache_key:
        return (
            "its key is the same, but the entry has gone.",
            "Keep the cache's folder between runs. If you set jax_compilation_cache_max_size, raise it.",
        )
    if (locations := new.settings.get(_WITH_LOCATIONS)) is not None and locations.shown == "True":
        return (
            f"{_WITH_LOCATIONS} is on, so its key changes whenever a file or a line moves.",
            "Turn that option off, unless your profiles must show the new lines.",
        )
    return "jaxlat sees no difference, so the cause is unknown.", (
        "JAX_DEBUG_LOG_MODULES=jax._src.cache_key logs a digest of each part of the key. Compare those of two runs."
    )


def _advice(change: Change) -> str:
    name = change.subject or "it"
    if change.kind == "number" and change.is_edit:
        return f"{_ORDINARY} To try other values without a compile, pass {name} as an argument."
    if change.is_edit:
        return _ORDINARY
    if change.kind == "number":
        return f"{_AS_AN_ARGUMENT.format(name)} If it goes to an Optax optimizer, use optax.inject_hyperparams."
    if change.kind == "constant":
        return _AS_AN_ARGUMENT.format(name)
    if change.unordered is not None:
        making = format_location(change.unordered.file, change.unordered.line)
        return f"Sort what it loops over, with sorted(...). The set or listing at {making} has no fixed order."
    if change.kind == "setting":
        if change.subject in _RELEASES:
            return "Each release has keys of its own. The new program is stored now, so the next run will load it."
        of_flags = " Even a temporary path in a flag changes the key." if name.startswith("--") else ""
        return f"Keep that the same from run to run.{of_flags}"
    return _BY_KIND.get(change.kind, "Each variant is stored once. Keep what decides this the same from run to run.")


_BY_KIND = {
    "order": "Make the order fixed. Look for a set, a listing of files, or threads that add to one list.",
    "names": "JAX puts these names into the program. Keep times, ids and counters out of them.",
    "types": "Each shape is stored once. If the sizes vary from run to run, pad them to a few fixed ones.",
}
