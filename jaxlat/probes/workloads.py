"""Whether the Flax and Optax beside this JAX can build the built-in workloads. Their metadata may claim it wrongly."""

import importlib

from jaxlat.worker.program import contract
from jaxlat.worker.program.modes import Subject

_SMALL: dict[str, dict[str, object]] = {
    "drift": {"layers": 2, "particles": 2, "loop": "scan"},
    "split": {"features": 2, "sources": 2, "targets": 2, "batch": 2},
}
"""Between them, these two use every part of NNX that the workloads do, except for some of its layers."""


def builds() -> None:
    for name, parameters in _SMALL.items():
        built = contract.check(importlib.import_module(f"jaxlat.models.{name}").build(**parameters), name)
        built.mode = "step"
        Subject(built).program(execute=False).trace()


PROBES = {"workloads": builds}
