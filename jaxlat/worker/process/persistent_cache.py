"""Keep a sample cold, or warm from a private folder. The user's own cache is never opened."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxlat.jax_compat import features
from jaxlat.protocol.features import Feature


class PersistentCache:
    def __init__(self) -> None:
        self.hits = 0
        self.folder: str | None = None
        self._unblock: Callable[[], None] = lambda: None

    def block(self) -> None:
        """Call it as soon as JAX is imported: the user's code may configure a cache and compile at once."""
        from jaxlat.jax_compat import internals

        if features.works(Feature.CACHE_CONTROL):
            self._unblock = internals.block_cache_folders()
        internals.set_option("jax_enable_compilation_cache", False)
        # On a GPU, XLA keeps its autotuning results in the same folder, apart from JAX's entries.
        internals.set_option("jax_persistent_cache_enable_xla_caches", "none")

    def use(self, folder: str | None) -> None:
        """Call it after the user's set-up, which may have changed any of these options."""
        import jax

        from jaxlat.jax_compat import internals

        def count(event: str, **_: Any) -> None:
            if event == internals.CACHE_HIT_EVENT:
                self.hits += 1

        if folder is not None or jax.config.values["jax_compilation_cache_dir"]:
            features.require(Feature.CACHE_CONTROL)
        self.folder = folder
        internals.set_option("jax_enable_compilation_cache", folder is not None)
        internals.set_option("jax_compilation_cache_dir", folder)
        if folder is not None:
            internals.set_option("jax_persistent_cache_min_compile_time_secs", 0)
            internals.set_option("jax_persistent_cache_min_entry_size_bytes", -1)
            self._unblock()
        if features.works(Feature.CACHE_CONTROL):
            internals.reset_cache()
        jax.monitoring.register_event_listener(count)
