"""A program that is compiled, or loaded from the persistent cache, more than once."""

from collections import defaultdict
from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.analysis.findings.scripts.operations import jit_around
from jaxlat.host.libraries import library, library_of
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.report import Finding
from jaxlat.schema.watch import Recompile, WatchedProgram

_MOST_NAMED, _OFTEN = 4, 3
_ALWAYS_THE_USERS = ("new-function", "context", "cache-cleared")
_ADVICE = {
    "shape": "Pad it to one shape, or to a few bucket sizes, and mask the padding.",
    "dtype": "Convert it to one dtype before the call.",
    "weak-type": "A Python number is weakly typed, and most results are not. Start from jnp.asarray(x, dtype).",
    "static-value": "If it changes, make it an array and not static. If not, reuse one object, or define its equality.",
    "structure": "Keep the pytree the same from call to call: start it with every entry that it will have.",
    "new-function": "Make the function, and any jit or partial of it, once. Pass what changes as arguments.",
    "placement": "Place it before the first call where later calls have it: jax.device_put(x, device or sharding).",
    "context": "Set this option once, before the first call.",
    "cache-cleared": "Clear the caches less often: jax.clear_caches(), or this function's clear_cache().",
    "unknown": "JAX may have evicted it, or the jit's own options differ. JAX_EXPLAIN_CACHE_MISSES=1 may say more.",
}


_BY_DETAIL = {
    "cell-run-again": "Keep the function and its jax.jit in a cell of their own, and repeat only those that call it.",
    "equal-fields": "The two objects have equal fields, but their class compares by identity. Reuse one, or make the "
    "class a frozen dataclass.",
    "optimizer": "Each Optax optimizer is made of new functions. Make one, with optax.inject_hyperparams, and set "
    "what changes in its state.",
    "flag": "A flag has two values, so this happens once. One program for training and one for evaluation is normal; "
    "if only arithmetic depends on the flag, pass it as an array.",
    "text": "Text is always static. Keep it out of the arguments; if the function must know it, pass an index as an "
    "array.",
    "number-and-array": "Here a Python number is static, and an array is not. Always pass an array: "
    "jnp.asarray(x, dtype).",
    "resharded": "It was placed already, so if it is a result of the call before, XLA chose another sharding for it. "
    "Pin the results to the inputs' shardings: out_shardings, or jax.lax.with_sharding_constraint.",
}


def _advice(again: Recompile, program: WatchedProgram, needs_a_jit: bool) -> str | None:
    """Returns the remedy for a recompile, or `None` if the user can do nothing that is known to help.

    If its line `needs_a_jit` for the sake of another program, that cures a new object too.
    """
    if again.holder is not None and not needs_a_jit:
        return f"Make one {again.holder}, before the loop, and use it for every call. Pass what changes as arguments."
    is_librarys = program.library is not None or again.detail in ("made-by-library", "new-object")
    if is_librarys and again.cause == "new-function" and again.detail != "cell-run-again":
        return _for_a_librarys_function(program)
    if is_librarys and again.cause not in _ALWAYS_THE_USERS:
        return _for_a_librarys_arguments(again, program)
    if again.detail is None or (again.detail == "flag" and again.count > 1):
        return _ADVICE[again.cause]
    return _BY_DETAIL[again.detail]


def _for_a_librarys_function(program: WatchedProgram) -> str:
    maker = program.library or library_of(program.entry or "")[0]
    cure = library(maker).new_function_advice or (program.entry and jit_around(program.entry))
    cure = cure or "The persistent cache would load it again, with jax_persistent_cache_min_compile_time_secs=0."
    return f"{maker} makes that function anew for each call from this line. {cure}"


def _for_a_librarys_arguments(again: Recompile, program: WatchedProgram) -> str | None:
    """A library chooses the arguments of its own functions, and calls them for unrelated jobs from unrelated lines."""
    repeats = sum(one.count for one in (*program.recompiles, *program.reloads))
    if again.cause != "shape" or program.compiles + program.cache_hits == repeats == 1:
        return None
    if known := library(program.library).new_shape_advice:
        return known
    unknown = f"jaxlat cannot see why {program.library} changes them. If they follow your data, keep that one size."
    return unknown if again.count >= _OFTEN else None


def cause_text(again: Recompile) -> str:
    if again.detail == "cell-run-again":
        return "a cell was run again, and made a new function object"
    if again.holder is not None:
        return f"each new {again.holder} jits it again"
    if again.argument is None:
        causes = {"new-function": "a new function object", "cache-cleared": "JAX's caches were cleared"}
        return causes.get(again.cause, "the cause is unknown")
    if again.cause == "new-function":
        return f"a new function object in {again.argument}"
    kind = "static " if again.cause == "static-value" else ""
    change = "changed" if again.before == again.after else f"{again.before} → {again.after}"
    others = f", with {plural(again.others, 'other change')}" if again.others else ""
    return f"{kind}{again.argument} {change}{' …' if again.count > 1 else ''}{others}"


def check(case: ScriptCase) -> Iterator[Finding]:
    cured_by_a_jit = case.remade_by_libraries()
    eager = {(p.file, p.line): p for p in case.programs if p.eager and (p.file, p.line) in cured_by_a_jit}
    for program in case.programs:
        for finding in _of_program(program, cured_by_a_jit):
            is_remade = program.library is not None and finding.code.endswith("new-function")
            line = eager.pop((finding.file, finding.line), None) if is_remade else None
            yield finding if line is None else _with_operations(finding, line)


def _with_operations(finding: Finding, line: WatchedProgram) -> Finding:
    """Adds a line's op-by-op cost to its recompile finding, because the jit that is advised cures both."""
    own = format_seconds(finding.seconds or 0.0)
    operations = format_seconds(line.seconds)
    also = f"The line also runs op by op, and compiles {plural(line.compiles, 'small program')} ({operations})."
    return finding.model_copy(
        update={"message": f"{finding.message} ({own}). {also}", "seconds": (finding.seconds or 0.0) + line.seconds}
    )


def _of_program(program: WatchedProgram, cured_by_a_jit: set[tuple[str | None, int | None]]) -> Iterator[Finding]:
    for code, how, entries in (("recompile", "", program.recompiles), ("reload", " from the cache", program.reloads)):
        # Arguments that change in one way at one line have one cause, and one remedy.
        groups: dict[tuple[str, str, str | None, int | None], list[Recompile]] = defaultdict(list)
        for again in entries:
            if (advice := _advice(again, program, (again.file, again.line) in cured_by_a_jit)) is not None:
                groups[advice, again.cause, again.file, again.line].append(again)
        for (advice, *_), (first, *others) in groups.items():
            count = first.count + sum(again.count for again in others)
            times = "once more" if count == 1 else f"{count:,} times"
            named = [str(again.argument) for again in others]
            if len(named) > _MOST_NAMED:
                named[_MOST_NAMED:] = ["…"]
            likewise = f"; likewise {', '.join(named)}" if others else ""
            yield Finding(
                code=f"{code}-{first.cause}",
                message=f"{program.title}, {times}{how}: {cause_text(first)}{likewise}",
                advice=advice,
                seconds=first.seconds + sum(again.seconds for again in others),
                file=first.file,
                line=first.line,
                remedy=f"{program.title} {program.line} {first.argument} {advice}" if program.library is None else "",
            )
