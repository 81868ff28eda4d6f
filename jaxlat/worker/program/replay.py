"""Compile a capture's program again, and run it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlat.protocol.features import Feature
from jaxlat.protocol.saved import INPUTS, NATIVE, PORTABLE, ProgramDetails
from jaxlat.worker import features
from jaxlat.worker.compat import modules
from jaxlat.worker.errors import CannotReplay, OwnFault, UsageError
from jaxlat.worker.program import saved_inputs
from jaxlat.worker.program.stages import Stages

_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{sign}i{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class SavedProgram:
    stem: str
    path: str
    """Without a suffix."""
    details: ProgramDetails
    execute: bool
    portable: bool

    def load(self) -> Any:
        """The module."""
        features.require(Feature.REPLAY)
        made = self.details.settings.jaxlib
        portable = self.portable or made != modules.JAXLIB
        file = Path(self.path + (PORTABLE if portable else NATIVE))
        if not file.exists():
            raise CannotReplay(f"it was saved only in the form that jaxlib {made} reads")
        try:
            return modules.parse(file.read_bytes(), portable)
        except (AttributeError, ImportError, TypeError) as error:
            raise OwnFault from error
        except Exception as error:
            raise CannotReplay(f"jaxlib {modules.JAXLIB} cannot read what {made} made ({_gist(error)})") from None

    def compile(self, module: Any, stages: Stages) -> Executable:
        settings, platform = self.details.settings, stages.device.platform
        if settings.platform != platform:
            raise CannotReplay(f"it was lowered for a {settings.platform}, and this is a {platform}")
        if len(devices := jax.devices(platform)) < settings.devices:
            raise CannotReplay(f"it needs {settings.devices} devices, and there are {len(devices)}")
        modules.configure(settings)
        try:
            with stages.compiling() as reading:
                executable = modules.compile(module, settings, devices[: settings.devices], stages.xla)
        except (UsageError, MemoryError):
            raise
        except jax.errors.JaxRuntimeError as error:
            raise CannotReplay(f"XLA refuses it here ({_gist(error)})") from None
        except Exception as error:
            raise OwnFault from error
        return Executable(executable, reading.wall or 0.0, self._inputs(module) if self.execute else None)

    def _inputs(self, module: Any) -> list[Any] | None:
        if (types := array_types(modules.parameter_types(module))) is None:
            return None
        return saved_inputs.load(self.path + INPUTS, types) if self.has_own_inputs else _made_up(types)

    @property
    def has_own_inputs(self) -> bool:
        return Path(self.path + INPUTS).exists()


@dataclass(frozen=True)
class Executable:
    loaded: Any
    seconds: float
    inputs: list[Any] | None
    """`None` if it is not to be run."""

    def text(self) -> str:
        return modules.text_of(self.loaded)

    def ready_to_run(self) -> Callable[[], Any]:
        """With fresh copies: the program may consume its arguments."""
        with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():  # type: ignore
            inputs = jax.block_until_ready([jax.device_put(array.copy()) for array in self.inputs or ()])
        return lambda: jax.block_until_ready(modules.execute(self.loaded, inputs))


def array_types(named: list[tuple[list[int], str]]) -> list[tuple[list[int], Any]] | None:
    """With dtypes for MLIR's names, if it has one for each."""
    if any(element not in _DTYPES for _, element in named):
        return None
    return [(shape, jnp.dtype(_DTYPES[element])) for shape, element in named]


def _made_up(types: list[tuple[list[int], Any]]) -> list[Any]:
    """Numbers that are valid in most places: small and positive, or 0 where they may be indices."""
    rng = np.random.default_rng(0)
    return [
        np.asarray(0.01 + 0.09 * rng.random(shape, np.float32), dtype)
        if jnp.issubdtype(dtype, jnp.inexact)
        else np.zeros(shape, dtype)
        for shape, dtype in types
    ]


def _gist(error: Exception) -> str:
    return " ".join(str(error).split()[:40]).rstrip(".")
