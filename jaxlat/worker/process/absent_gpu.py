"""GPUs that are only described. XLA's CUDA compiler takes them, and nothing can run on them."""

from __future__ import annotations

import importlib.util
import re
import sys
from dataclasses import dataclass
from typing import Any

from jaxlat.jax_compat import features
from jaxlat.protocol.errors import UsageError
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import cuda_compiler

_A_HOST = 8


@dataclass(frozen=True)
class AbsentGpus:
    devices: tuple[Any, ...]
    memory: int | None
    """The bytes of one card."""

    @property
    def usable_memory(self) -> int | None:
        from jaxlat.jax_compat import allocator

        if self.memory is None or not features.works(Feature.CARD_MEMORY):
            return None
        try:
            return int(self.memory * allocator.usable_share())
        except ValueError as error:
            raise UsageError(f"JAX would not start a GPU with these settings of its allocator: {error}") from None


def described_by(config: str, count: int) -> AbsentGpus:
    """Returns `count` devices of the card that `config` describes, eight to a host if they divide so."""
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
