"""Compile a capture's program again, and run it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlat.jax_compat import features, internals, modules
from jaxlat.protocol.errors import CannotReplay, OwnFault
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.saved import INPUTS, NATIVE, PORTABLE, ProgramDetails
from jaxlat.worker.program.arguments import without_keys
from jaxlat.worker.program.lowered import Compiled, Lowered

_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{sign}i{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class SavedModule(Lowered):
    parsed: Any
    details: ProgramDetails
    devices: Sequence[Any]
    inputs: list[Any] | None
    """It is `None` if the program is not to be run."""
    has_own_inputs: bool

    @property
    def module(self) -> Any:
        return self.parsed

    @property
    def jit_options(self) -> CompilerOptions:
        return self.details.settings.options

    @property
    def profile(self) -> Profile:
        return self.details.profile

    def compile(self, options: CompilerOptions) -> Compiled:
        try:
            executable = modules.compile(self.parsed, self.details.settings, self.devices, options)
        except MemoryError:
            raise
        except jax.errors.JaxRuntimeError as error:
            raise CannotReplay(f"XLA refuses it here ({_gist(error)})") from error
        except Exception as error:
            raise OwnFault from error
        return Executable(executable, self.inputs, self.has_own_inputs)


@dataclass(frozen=True)
class Executable(Compiled):
    """XLA's own executable, without a jit around it."""

    loaded: Any
    inputs: list[Any] | None = None
    has_own_inputs: bool = False

    @property
    def can_run(self) -> bool:
        return self.inputs is not None

    def text(self) -> str:
        return modules.text_of(self.loaded)

    def flops(self) -> float | None:
        return internals.flops(self.loaded)

    def memory(self) -> Any:
        return modules.memory_of(self.loaded)

    def ready_to_run(self) -> Callable[[], Any]:
        with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():  # type: ignore
            inputs = jax.block_until_ready([jax.device_put(array.copy()) for array in self.inputs or ()])
        return lambda: jax.block_until_ready(modules.execute(self.loaded, inputs))

    def loss(self, outputs: Any) -> Any:
        return outputs[0][0] if self.has_own_inputs and len(outputs) == 1 else None


def load(path: str, details: ProgramDetails, platform: str, portable: bool, execute: bool) -> SavedModule:
    """Loads the program whose files start with `path`, or raises `CannotReplay`."""
    features.require(Feature.REPLAY)
    settings = details.settings
    module = _parse(path, settings.jaxlib, portable or settings.jaxlib != modules.JAXLIB)
    if settings.platform != platform:
        raise CannotReplay(f"it was lowered for a {settings.platform}, and this is a {platform}")
    if len(devices := jax.devices(platform)) < settings.devices:
        raise CannotReplay(f"it needs {settings.devices} devices, and there are {len(devices)}")
    modules.configure(settings)
    inputs, has_own_inputs = None, Path(path + INPUTS).exists()
    if execute and (types := array_types(modules.parameter_types(module))) is not None:
        inputs = load_inputs(path + INPUTS, types) if has_own_inputs else _made_up(types)
    return SavedModule(module, details, devices[: settings.devices], inputs, has_own_inputs)


def _parse(path: str, made_by: str, portable: bool) -> Any:
    file = Path(path + (PORTABLE if portable else NATIVE))
    if not file.exists():
        raise CannotReplay(f"it was saved only in the form that jaxlib {made_by} reads")
    try:
        return modules.parse(file.read_bytes(), portable)
    except (AttributeError, ImportError, TypeError) as error:
        raise OwnFault from error
    except Exception as error:
        raise CannotReplay(f"jaxlib {modules.JAXLIB} cannot read what {made_by} made ({_gist(error)})") from None


def array_types(named: list[tuple[list[int], str]]) -> list[tuple[list[int], Any]] | None:
    """Turns MLIR's names for element types into dtypes. Returns `None` if one has no dtype."""
    if any(element not in _DTYPES for _, element in named):
        return None
    return [(shape, jnp.dtype(_DTYPES[element])) for shape, element in named]


def _made_up(types: list[tuple[list[int], Any]]) -> list[Any]:
    """Makes up inputs that are valid in most places: small and positive, or 0 where they may be indices."""
    rng = np.random.default_rng(0)
    return [
        np.asarray(0.01 + 0.09 * rng.random(shape, np.float32), dtype)
        if jnp.issubdtype(dtype, jnp.inexact)
        else np.zeros(shape, dtype)
        for shape, dtype in types
    ]


def _gist(error: Exception) -> str:
    return " ".join(str(error).split()[:40]).rstrip(".")


def save_inputs(path: str, operands: Sequence[Any]) -> None:
    """Saves a call's arrays as bytes, since NumPy cannot save bfloat16 or float8.

    It writes nothing if there are no arrays, as when the script only called `.compile()`.
    """
    if operands:
        partial = path + ".partial.npz"
        np.savez(partial, *(np.frombuffer(_as_taken(one).tobytes(), np.uint8) for one in operands))
        os.replace(partial, path)


def _as_taken(operand: Any) -> Any:
    """Converts an operand as JAX would, which narrows NumPy's and Python's numbers to 32 bits unless told not to."""
    if isinstance(operand, jax.Array):
        return np.asarray(without_keys(operand))
    array = np.asarray(operand)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))


def load_inputs(path: str, types: Sequence[tuple[list[int], Any]]) -> list[Any] | None:
    """Loads saved inputs, or returns `None` if they do not have the shapes and dtypes in `types`."""
    with np.load(path) as saved:
        try:
            return [data.view(dtype).reshape(shape) for data, (shape, dtype) in zip(saved.values(), types, strict=True)]
        except ValueError:
            return None
