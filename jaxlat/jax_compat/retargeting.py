"""Have JAX lower a program for other devices than those that its arrays and meshes are on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jaxlat.jax_compat.internals import private_module

_CHOOSING = "_get_and_check_device_assignment"


@contextmanager
def lowering_for(devices: Sequence[Any]) -> Iterator[None]:
    """Makes JAX lower for `devices`, with CPU number n standing for `devices[n]`. With no devices, nothing changes.

    Lowering asks once for a backend and devices, which pick the platform's rules and later its compiler.
    Shardings reach XLA as positions in that list, so they need no change.
    """
    if not devices:
        yield
        return
    module = private_module("interpreters.pxla")
    original = getattr(module, _CHOOSING)

    def choose(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        _, cpus, *rest = original(*args, **kwargs)
        return devices[0].client, cpus and tuple(devices[cpu.id] for cpu in cpus), *rest

    # A host callback's rule asks which kind of GPU "gpu" is, and JAX looks only at those that are present.
    bridge = private_module("xla_bridge")
    canonical = bridge.canonicalize_platform
    setattr(module, _CHOOSING, choose)
    bridge.canonicalize_platform = lambda platform: "cuda" if platform == "gpu" else canonical(platform)
    try:
        yield
    finally:
        setattr(module, _CHOOSING, original)
        bridge.canonicalize_platform = canonical


def drop_host_callbacks(lowered: Any) -> None:
    """Removes the host callbacks, which a client that only compiles refuses. Only a run would look them up."""
    lowered._lowering.compile_args["host_callbacks"] = []
