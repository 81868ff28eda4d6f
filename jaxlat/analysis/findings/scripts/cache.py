"""The persistent cache: what it would save if it is off, and what keeps programs out of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.host.cells import format_location
from jaxlat.host.libraries import library, library_of
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.script_events import HostCallback
from jaxlat.schema.report import Finding
from jaxlat.schema.watch import CacheMiss, WatchedProgram

CODES = ("cache-off", "cache-not-stored", "cache-key-changed")
SPARED = 0.9
"""Loading a program takes about a tenth of the time of compiling it."""
_COSTLY_SECONDS = 0.5
_WORTH_A_CACHE = 3.0
"""A cache is a folder to look after, so it is advised only for a saving of this many seconds."""
_NOTABLE_SHARE = 0.2
_VARIABLES = "JAX_COMPILATION_CACHE_DIR=.jax-cache JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0"
_LATER_JAX = "JAX 0.11.2 and later store such programs."
NOT_STORED = {
    "host-callback": ("it has a host callback", _LATER_JAX),
    "too-quick": (
        "it compiled in under jax_persistent_cache_min_compile_time_secs",
        "Set jax_persistent_cache_min_compile_time_secs to 0.",
    ),
    "too-small": (
        "it may be under jax_persistent_cache_min_entry_size_bytes",
        "Set jax_persistent_cache_min_entry_size_bytes to -1.",
    ),
    "other-process": (
        "only process 0 writes entries",
        "This process can load only what process 0 has stored, so the cache's folder must be one that all hosts share.",
    ),
    "not-opened": (
        "JAX has not opened the cache",
        "Set jax_compilation_cache_dir before anything is compiled, to a folder that this process can create.",
    ),
    "no-filelock": (
        "JAX needs the package filelock to keep to jax_compilation_cache_max_size",
        "Install filelock.",
    ),
    "not-written": (
        "JAX tried to write it, but no entry appeared",
        "Check that the folder exists and has room, and that the entry is under jax_compilation_cache_max_size.",
    ),
    "unknown": ("the reason is unknown", "JAX_DEBUG_LOG_MODULES=jax._src.compiler may say why."),
}


def check(case: ScriptCase) -> Iterator[Finding]:
    if case.outlook is None or case.outlook.state == "on":
        yield from (_with_callbacks(programs) for programs in _kept_out(case) if programs[0].cache_misses)
        yield from _not_stored(case)
    elif case.outlook.state == "off":
        yield from _while_off(case, case.outlook.saves_seconds)


def _while_off(case: ScriptCase, storable: float) -> Iterator[Finding]:
    """Gives one finding for the cache. If callbacks would keep much out of it, removing them is part of the advice."""
    kept_out = _kept_out(case)
    unstorable = sum(map(_unstorable_seconds, kept_out))
    if kept_out and _is_notable(kept_out[0], storable + unstorable):
        finding, alone = _with_callbacks(kept_out[0]), SPARED * storable
        yield finding.model_copy(
            update={
                "message": f"The persistent cache is off. {finding.message}",
                "advice": f"{finding.advice} Then turn the cache on, with {_VARIABLES}. It helps from the second run "
                f"on. With the callbacks left in, it would save {format_seconds(alone)}.",
                "seconds": (finding.seconds or 0.0) + alone,
            }
        )
    elif SPARED * storable >= _WORTH_A_CACHE:
        compiles = plural(sum(program.compiles for program in case.programs), "program")
        left = f" Host callbacks keep {format_seconds(unstorable)} of compiling out of it." if unstorable else ""
        yield Finding(
            code="cache-off",
            message=f"The persistent cache is off, so every run compiles its {compiles} again.{left}",
            advice=f"Start Python with {_VARIABLES}. That helps from the second run on, until the programs change.",
            seconds=SPARED * storable,
        )


def _is_notable(programs: Sequence[WatchedProgram], compiling: float) -> bool:
    """A library's callback is named even in a quick program, because nothing in the user's code shows it."""
    seconds, is_hidden = _unstorable_seconds(programs), any(owner is not None for owner in _callbacks(programs))
    return seconds >= _NOTABLE_SHARE * compiling and (is_hidden or seconds >= _COSTLY_SECONDS)


def _unstorable_seconds(programs: Sequence[WatchedProgram]) -> float:
    return sum(program.unstorable_seconds for program in programs)


def _kept_out(case: ScriptCase) -> list[list[WatchedProgram]]:
    """Groups the programs that have host callbacks, the costliest first. Two that share an owner are in one group."""
    groups: list[list[WatchedProgram]] = []
    for program in case.programs:
        if program.unstorable_seconds:
            owners = {callback.made_in for callback in program.callbacks}
            sharing = [group for group in groups if owners & _callbacks(group).keys()]
            joined = [program, *(other for group in sharing for other in group)]
            groups = [group for group in groups if group not in sharing]
            groups.append(sorted(joined, key=lambda one: -one.unstorable_seconds))
    return sorted(groups, key=_unstorable_seconds, reverse=True)


def _callbacks(programs: Sequence[WatchedProgram]) -> dict[str | None, HostCallback]:
    """Returns one callback of each owner, from the costliest program that has one."""
    return {callback.made_in: callback for program in reversed(programs) for callback in program.callbacks}


def _with_callbacks(programs: Sequence[WatchedProgram]) -> Finding:
    first = programs[0]
    # Any one callback keeps a program out, so all of them must go. The user's own comes first.
    callbacks = sorted(_callbacks(programs).values(), key=lambda callback: callback.made_in or "")
    what = first.title if len(programs) == 1 else f"{first.title} and {plural(len(programs) - 1, 'other program')}"
    owners = " and ".join(dict.fromkeys(_owner(one, callbacks[0]) for one in callbacks)) or "an unknown source"
    cures = list(dict.fromkeys(map(_cure, callbacks)))
    place = callbacks[0] if callbacks else first
    return Finding(
        code="cache-not-stored",
        message=f"The cache cannot store {what}, because of host callbacks from {owners}.",
        advice=" ".join(filter(None, cures))
        if cures and all(cures)
        else f"jaxlat knows no way to turn these callbacks off. {_LATER_JAX}",
        seconds=SPARED * _unstorable_seconds(programs),
        file=place.file,
        line=place.line,
    )


def _owner(callback: HostCallback, first: HostCallback) -> str:
    """Says whose a callback is. The finding's own line is that of the `first`."""
    is_here = (callback.file, callback.line) == (first.file, first.line)
    where = "this line" if is_here else format_location(callback.file, callback.line)
    if callback.made_in is None:
        return f"your own code at {where}"
    name, file = library_of(callback.made_in)
    switch = library(name).callbacks.get(file)
    through = f" through {callback.through}" if callback.through else ""
    return f"{name}'s {switch.feature if switch else file} (reached from {where}{through})"


def _cure(callback: HostCallback) -> str | None:
    if callback.made_in is None and callback.debugs:
        return "Return the callback's arguments from the jitted function, and print them outside it."
    if callback.made_in is None:
        return "Do your callback's work in JAX, or outside the jitted function."
    name, file = library_of(callback.made_in)
    switch = library(name).callbacks.get(file)
    return f"{switch.action} {switch.loss}" if switch else None


def _not_stored(case: ScriptCase) -> Iterator[Finding]:
    """Reports the other programs that the cache did not store. Those that one setting keeps out share one finding."""
    groups: dict[str, list[tuple[WatchedProgram, CacheMiss]]] = defaultdict(list)
    for program in case.programs:
        for miss in program.cache_misses:
            if miss.not_stored not in (None, "host-callback"):
                groups[str(miss.not_stored)].append((program, miss))
    for reason, group in groups.items():
        (program, _), seconds = group[0], sum(miss.seconds for _, miss in group)
        if reason in ("not-opened", "no-filelock", "not-written") or seconds >= _COSTLY_SECONDS:
            others = f" The same goes for {len(group) - 1:,} more." if len(group) > 1 else ""
            yield Finding(
                code="cache-not-stored",
                message=f"{program.title} was not stored in the persistent cache: {NOT_STORED[reason][0]}.{others}",
                advice=NOT_STORED[reason][1],
                seconds=SPARED * seconds,
                file=program.file,
                line=program.line,
            )
