"""GPUs that are only described. XLA's CUDA compiler takes them, and nothing can run on them."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import traceback
from dataclasses import dataclass
from typing import Any

from jaxlat.protocol.jobs import cuda_compiler
from jaxlat.worker.errors import UsageError

_A_HOST = 8
_DEFAULT_SHARE = 0.75
"""Of a card's memory: what JAX takes unless one of `_SHARE_VARIABLES` says otherwise."""
_SHARE_VARIABLES = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
_LIBRARY_MISSING = (
    "Error loading CUDA libraries",
    "No FFI handler registered",
    "DNN library initialization failed",
    "cuDNN not found",
)


@dataclass(frozen=True)
class AbsentGpus:
    devices: tuple[Any, ...]
    memory: int | None
    """Of one."""

    @property
    def usable_memory(self) -> int | None:
        if self.memory is None or os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower() == "platform":
            return self.memory
        share = next(filter(None, map(os.environ.get, _SHARE_VARIABLES)), _DEFAULT_SHARE)
        return int(self.memory * min(float(share), 1.0))


def described_by(config: str, count: int) -> AbsentGpus:
    """Eight to a host, if they divide so."""
    import jax
    import jaxlib
    from jax.experimental import topologies

    if not any(importlib.util.find_spec(f"jax_cuda{generation}_plugin") for generation in (12, 13)):
        raise UsageError(
            f"--compile-for needs the CUDA compiler beside the JAX of {sys.executable}. It is about 1.1 GB:\n"
            f"pip install {' '.join(cuda_compiler(jaxlib.version.__version__))}"
        )
    hosts = count // _A_HOST if count % _A_HOST == 0 else 1
    try:
        topology = topologies.get_topology_desc(
            platform="cuda", target_config=config, topology=f"1x{hosts}x{count // hosts}"
        )
    except (RuntimeError, NotImplementedError) as error:
        raise UsageError(f"The CUDA compiler of JAX {jax.__version__} does not take this card.\n{error}") from None
    size = re.search(r"(?m)^[^#\n]*\bdevice_memory_size\s*:\s*(\d+)", config)
    return AbsentGpus(tuple(topology.devices), int(size[1]) if size else None)


def lacks_library(error: Exception) -> bool:
    """In some releases, what JAX's look for cuDNN raises does not name it."""
    functions = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    return "check_cudnn_version" in functions or any(wording in str(error) for wording in _LIBRARY_MISSING)
