"""What `watch` needs of JAX's tracing, its caches and its monitoring."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import jax

from jaxlat.host.places import INSTRUMENT_FOLDERS
from jaxlat.jax_compat.internals import private, private_module, private_or_none
from jaxlat.protocol.script_events import NotStored, Stage

STAGE_EVENTS: dict[str, Stage] = {
    "/jax/core/compile/jaxpr_trace_duration": "trace",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower",
    "/jax/core/compile/backend_compile_duration": "compile",
}
CACHE_WRITE_EVENT = "/jax/compilation_cache/cache_misses"
"""Despite its name, JAX records it only when it stores an entry."""

_EVENT_CONSTANTS = ("JAXPR_TRACE_EVENT", "JAXPR_TO_MLIR_MODULE_EVENT", "BACKEND_COMPILE_EVENT")
_TRACING_WITHOUT_EVENT = (
    ("interpreters.partial_eval", "trace_to_jaxpr"),
    ("lax.control_flow.common", "_initial_style_open_jaxpr"),
)
"""A release has one of these cached functions."""

_unused_numbers = itertools.count(1_000_000)

Undo = Callable[[], None]


def events_were_renamed() -> bool:
    """Whether this very process has other names for the stages' events than the probes met, as a patch can cause."""
    return any(private_or_none("dispatch", name) not in (None, *STAGE_EVENTS) for name in _EVENT_CONSTANTS)


def listen(start: Callable[..., None], end: Callable[..., None], event: Callable[..., None]) -> Undo:
    """Register listeners that outlive `clear_event_listeners`."""
    monitoring = private_module("monitoring")
    listeners = {"_scalar_listeners": start, "_event_duration_secs_listeners": end, "_event_listeners": event}
    clear = monitoring.clear_event_listeners

    def register() -> None:
        for name, listener in listeners.items():
            if listener not in getattr(monitoring, name):
                getattr(monitoring, name).append(listener)

    @functools.wraps(clear)
    def clear_others() -> None:
        clear()
        register()

    def undo() -> None:
        monitoring.clear_event_listeners = jax.monitoring.clear_event_listeners = clear
        for name, listener in listeners.items():
            getattr(monitoring, name).remove(listener)

    register()
    monitoring.clear_event_listeners = jax.monitoring.clear_event_listeners = clear_others
    return undo


def tracing_without_event() -> tuple[Any, str]:
    """Returns the module and the name of the function that traces a loop's body."""
    for module, name in _TRACING_WITHOUT_EVENT:
        if hasattr(private_or_none(module, name), "cache_info"):
            return private_module(module), name
    raise LookupError("JAX has no known function that traces a loop's body")


def around_tracing(wrap: Callable[[Any], Any], evicted: Callable[[], None]) -> Undo:
    """Wraps the tracing that JAX has no event for: a loop's body, and a jitted function under an eager `grad`."""
    module, name = tracing_without_event()
    original = getattr(module, name)
    for owner in ("source_info_util", "traceback_util"):  # Or JAX would take the wrapper for the user's code.
        for folder in INSTRUMENT_FOLDERS:
            private(owner, "register_exclusion")(folder.rstrip(os.sep))
    wrapper = wrap(original)
    vars(wrapper).update({name: getattr(original, name) for name in dir(original) if not name.startswith("_")})

    def evict_weakref(fun: Any) -> None:
        evicted()
        original.evict_weakref(fun)

    wrapper.evict_weakref = evict_weakref
    setattr(module, name, wrapper)
    return lambda: setattr(module, name, original)


def when_caches_clear(listener: Any) -> None:
    """Have `jax.clear_caches` call `listener.cache_clear`. JAX holds it weakly."""
    private("util", "register_cache")(listener, "jaxlat")


def past_the_caches() -> Any:
    """Returns a context in which no cache of JAX's has an answer, and whose entries no other context finds.

    This option is part of every cache's key, and means nothing while profile-guided optimisation is off.
    """
    return private("config", "pgle_profiling_runs")(next(_unused_numbers))


@contextlib.contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` in each compile's own stage, before the persistent cache or XLA is asked."""
    compiler = private_module("compiler")
    original = compiler.compile_or_get_cached

    @functools.wraps(original)
    def compile_or_get_cached(*args: Any, **kwargs: Any) -> Any:
        action()
        return original(*args, **kwargs)

    compiler.compile_or_get_cached = compile_or_get_cached
    try:
        yield
    finally:
        compiler.compile_or_get_cached = original


def trace_context() -> dict[str, Any]:
    """Returns the options and context managers that are part of every jit cache's key."""
    values = private("config", "trace_context")
    names = private_or_none("config", "trace_context_names")
    if names is not None:
        context = dict(zip(names(), values(), strict=True))
    elif inspect.isfunction(values):  # Up to JAX 0.7 it spells the tuple out, as `(first.value, second.value, …)`.
        listed = (name for name in values.__code__.co_names if name != "value")
        context = {f"jax_{name}": value for name, value in zip(listed, values(), strict=False)}
    else:
        context = {f"JAX's option number {number}": value for number, value in enumerate(values())}
    context.pop("jax_axis_env_state", None)
    context.pop("axis_env_state", None)
    return context


def children(node: Any) -> tuple[list[tuple[Any, Any]], Any] | None:
    """Returns a pytree node's keyed children and its metadata; `None` for a leaf."""
    flat = jax.tree_util.default_registry.flatten_one_level_with_keys(node)
    if flat is None:
        return None
    keyed, metadata = list(flat[0]), flat[1]
    if metadata is type(node) and issubclass(type(node), tuple):
        # Some releases give every field of a named tuple the first one's key.
        keyed = [(jax.tree_util.GetAttrKey(name), child) for name, (_, child) in zip(node._fields, keyed, strict=True)]
    return keyed, metadata


def persistent_cache_is_on() -> bool:
    options = jax.config.values
    return bool(options.get("jax_compilation_cache_dir") and options.get("jax_enable_compilation_cache", True))


def stores_callbacks() -> bool:
    """Whether the persistent cache keeps a program that has host callbacks."""
    return "host_callbacks" not in inspect.signature(private("compiler", "_cache_write")).parameters


def cache_key(frame: FrameType | None) -> str:
    """Call it from a listener of `CACHE_WRITE_EVENT`, or of a hit in the cache."""
    while frame is not None and frame.f_code.co_name not in ("put_executable_and_time", "compile_or_get_cached"):
        frame = frame.f_back
    return str(frame.f_locals["cache_key"]) if frame else ""


def is_stored(key: str) -> bool:
    """Whether the cache has this entry. JAX records its event before it writes, and goes on if the write fails."""
    folder = str(jax.config.values["jax_compilation_cache_dir"])
    if "://" in folder:  # Skip a remote cache: asking it would slow the script down.
        return bool(key)
    return os.path.exists(os.path.join(folder, f"{key}-cache"))


def why_not_stored(seconds: float, host_callbacks: bool) -> NotStored:
    """Applies JAX's own tests, in JAX's order."""
    options = jax.config.values
    if private("compilation_cache", "_cache") is None:
        is_limited = options.get("jax_compilation_cache_max_size", -1) != -1
        return "no-filelock" if is_limited and sys.modules.get("filelock") is None else "not-opened"
    if private("distributed", "global_state").process_id:
        return "other-process"
    if host_callbacks and not stores_callbacks():
        return "host-callback"
    if seconds < options.get("jax_persistent_cache_min_compile_time_secs", 0):
        return "too-quick"
    return "too-small" if options.get("jax_persistent_cache_min_entry_size_bytes", 0) > 0 else "unknown"
