"""Programs that the persistent cache did not keep."""

from collections import defaultdict
from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.schema.report import Finding
from jaxlat.schema.watch import CacheMiss, WatchedProgram

_COSTLY_SECONDS = 0.5
NOT_STORED = {
    "host-callback": (
        "it has a host callback, such as jax.debug.print",
        "Return the value and print it outside the jitted function. JAX 0.11.2 and later store such programs.",
    ),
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
    """Reports programs that the cache did not store. Those that one setting keeps out share one finding."""
    groups: dict[tuple[str, int], list[tuple[WatchedProgram, CacheMiss]]] = defaultdict(list)
    for index, program in enumerate(case.programs):
        for miss in program.cache_misses:
            if miss.not_stored is not None:
                groups[miss.not_stored, index if miss.not_stored == "host-callback" else 0].append((program, miss))
    for (reason, _), group in groups.items():
        (program, miss), seconds = group[0], sum(miss.seconds for _, miss in group)
        if reason in ("host-callback", "not-opened", "no-filelock", "not-written") or seconds >= _COSTLY_SECONDS:
            others = f" The same goes for {len(group) - 1:,} more." if len(group) > 1 else ""
            yield Finding(
                code="cache-not-stored",
                message=f"{program.title} was not stored in the persistent cache: {NOT_STORED[reason][0]}.{others}",
                advice=NOT_STORED[reason][1],
                seconds=seconds,
                file=miss.file or program.file,
                line=miss.line or program.line,
            )
