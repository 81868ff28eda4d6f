"""What `watch` needs of JAX's tracing, its caches and its monitoring."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax

from jaxlat.protocol.script_events import NotStored, Stage
from jaxlat.worker.compat import private

STAGE_EVENTS: dict[str, Stage] = {
    "/jax/core/compile/jaxpr_trace_duration": "trace",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower",
    "/jax/core/compile/backend_compile_duration": "compile",
}
CACHE_WRITE_EVENT = "/jax/compilation_cache/cache_misses"
"""Despite its name, JAX records it only when it stores an entry."""

abstract_value = private("core", "shaped_abstractify")


_unused_numbers = itertools.count(1_000_000)

Undo = Callable[[], None]


def announces_stages() -> bool:
    return private("monitoring", "register_scalar_listener") is not None


def listen(start: Callable[..., None], end: Callable[..., None], event: Callable[..., None]) -> Undo:
    """Register listeners that outlive `clear_event_listeners`."""
    monitoring: Any = importlib.import_module("jax._src.monitoring")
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


def around_tracing(wrap: Callable[[Any], Any], evicted: Callable[[], None]) -> Undo:
    """JAX has no event for tracing a loop's body, or a jitted function under an eager `grad`, so wrap both."""
    module: Any = importlib.import_module("jax._src.interpreters.partial_eval")
    original: Any = getattr(module, "trace_to_jaxpr", None)
    if not hasattr(original, "cache_info"):
        return lambda: None
    for owner in ("source_info_util", "traceback_util"):  # Or JAX would take the wrapper for the user's code.
        private(owner, "register_exclusion")(os.path.dirname(os.path.dirname(__file__)))
    wrapper = module.trace_to_jaxpr = wrap(original)
    vars(wrapper).update({name: getattr(original, name) for name in dir(original) if not name.startswith("_")})

    def evict_weakref(fun: Any) -> None:
        evicted()
        original.evict_weakref(fun)

    wrapper.evict_weakref = evict_weakref
    return lambda: setattr(module, "trace_to_jaxpr", original)


def when_caches_clear(listener: Any) -> None:
    """Have `jax.clear_caches` call `listener.cache_clear`. JAX holds it weakly."""
    if register := private("util", "register_cache"):
        register(listener, "jaxlat")


def past_the_caches() -> Any:
    """A context in which no cache of JAX's has an answer, and whose entries no other context finds.

    This option is part of every cache's key, and means nothing while profile-guided optimisation is off.
    """
    return private("config", "pgle_profiling_runs")(next(_unused_numbers))


@contextlib.contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` in each compile's own stage, before the persistent cache or XLA is asked."""
    compiler: Any = importlib.import_module("jax._src.compiler")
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
    """The options and context managers that are part of every jit cache's key."""
    names, values = private("config", "trace_context_names"), private("config", "trace_context")
    try:
        context = dict(zip(names(), values(), strict=True))
    except Exception:
        return {}
    context.pop("axis_env_state", None)
    return context


def children(node: Any) -> tuple[list[tuple[Any, Any]], Any] | None:
    """A pytree node's keyed children and its metadata; `None` for a leaf."""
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
    write = private("compiler", "_cache_write")
    return not write or "host_callbacks" not in inspect.signature(write).parameters


def why_not_stored(seconds: float, host_callbacks: bool) -> NotStored:
    """JAX's own tests, in its order."""
    options = jax.config.values
    if private("compilation_cache", "_cache") is None:
        return "not-opened"
    if getattr(private("distributed", "global_state"), "process_id", 0):
        return "other-process"
    if host_callbacks and not stores_callbacks():
        return "host-callback"
    if seconds < options.get("jax_persistent_cache_min_compile_time_secs", 0):
        return "too-quick"
    return "too-small" if options.get("jax_persistent_cache_min_entry_size_bytes", 0) > 0 else "unknown"
