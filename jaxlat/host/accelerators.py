"""What a cold sample on an NVIDIA GPU needs beyond JAX's own cache being off."""

from __future__ import annotations

import os
import re
from pathlib import Path

# XLA reads autotuning results and kernels from these, and writes them back, or fails without them.
_CACHES = re.compile(
    r"--xla_(?:gpu_(?:load_autotune_results_from|dump_autotune_results_to|per_fusion_autotune_cache_dir"
    r"|experimental_autotuner_cache_dir|kernel_cache_file|require_complete_aot_autotune_results)"
    r"|autotune_cache_dir|load_autotune_cache_from|dump_autotune_cache_to|fail_on_autotune_cache_miss)"
    r"""(?:=(?:"[^"]*"|'[^']*'|\S*))?(?!\S)"""
)


def cold_variables(flags: str) -> dict[str, str]:
    """Returns the environment variables to change, given the value of XLA_FLAGS."""
    variables = {"CUDA_CACHE_DISABLE": "1"}  # The driver keeps the PTX that it has compiled on disk.
    if not flags.lstrip().startswith("-") and os.path.isfile(flags):  # XLA then reads its flags from that file.
        flags = Path(flags).read_text(errors="surrogateescape")
    if _CACHES.search(flags):
        variables["XLA_FLAGS"] = " ".join(filter(None, map(str.strip, _CACHES.split(flags))))
    return variables


def forget_compilations() -> None:
    """Call it before the backend starts."""
    os.environ.update(cold_variables(os.environ.get("XLA_FLAGS", "")))
