"""The `repro.py` that `shrink` writes. The parent uses this, so it imports nothing of JAX's.

Unlike the rest of this package, it is not checked by `jaxlat.probes`: `shrink` runs each script that it writes.
"""

from __future__ import annotations

import re

from jaxlat.protocol.jobs import HOST_DEVICES, SKIP_CUDA_CHECK
from jaxlat.protocol.saved import CompileSettings

PROGRAM = "program.mlir"

_SCRIPT = '''\
"""Compiles {program} with XLA, and prints how long that takes. Nothing is executed."""

import os
import pathlib
import platform
import time
{variables}
import jax
import jaxlib.version

try:
    from jax.extend.backend import get_compile_options
except ImportError:  # Older releases have it only here.
    from jax._src.compiler import get_compile_options
{constants}

def start_compiler():
    """Returns a function that compiles StableHLO text. The one-off costs of a first compile are paid here."""
{devices}
    backend = devices[0].client

    def compile_text(text, count={count}):
        options = get_compile_options(1, count, env_options_overrides={options!r})
{compiling}

    compile_text(jax.jit(lambda x: x * x).lower(1.0).as_text(), count=1)
    return compile_text


if __name__ == "__main__":
    print(f"jax {{jax.__version__}}, jaxlib {{jaxlib.version.__version__}}, Python {{platform.python_version()}}")
    print("Compiling...", flush=True)
    compile_text = start_compiler()
    text = pathlib.Path(__file__).with_name("{program}").read_text()
    started = time.perf_counter()
    compile_text(text)
    print(f"Compiled in {{time.perf_counter() - started:.2f}} s")
'''
_ON_DEVICES = """\
        if hasattr(backend, "compile_and_load"):
            return backend.compile_and_load(text, devices[:count], options)
        return backend.compile(text, compile_options=options)"""
_FOR_A_CARD = """\
        with mlir.make_ir_context():
            return backend.compile(mlir.ir.Module.parse(text), DeviceList(tuple(devices[:count])), options)"""
_DESCRIBED = """\
    from jax.experimental import topologies
    from jax.interpreters import mlir
    from jaxlib.xla_client import DeviceList

    devices = topologies.get_topology_desc(platform="cuda", target_config=CARD, topology="1x1x{count}").devices"""


def script(settings: CompileSettings, card: str | None) -> str:
    """Returns the script. `card` is the target config of a GPU to compile for without having it."""
    flags = [f"--{flag}" for flag in settings.flags]
    if settings.devices > 1 and settings.platform == "cpu" and card is None:
        flags.append(f"--{HOST_DEVICES}={settings.devices}")
    variables = {"XLA_FLAGS": " ".join(flags)} if flags else {}
    if settings.platform == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
    constants = [f"jax.config.update({name!r}, {value!r})" for name, value in settings.config.items()]
    if card is not None:
        variables[SKIP_CUDA_CHECK] = "1"
        lines = (line + "\n" for line in re.sub(r"#.*", "", card).splitlines() if line.strip())
        constants.append("\n".join(["CARD = (", *(f"    {line!r}" for line in lines), ")"]))
    return _SCRIPT.format(
        program=PROGRAM,
        variables=_paragraph([f"os.environ[{name!r}] = {value!r}" for name, value in variables.items()]),
        constants=_paragraph(constants),
        devices=_DESCRIBED.format(count=settings.devices)
        if card
        else f"    devices = jax.devices({settings.platform!r})",
        count=settings.devices,
        options=settings.options,
        compiling=_FOR_A_CARD if card else _ON_DEVICES,
    )


def _paragraph(lines: list[str]) -> str:
    return "\n".join(["", *lines, ""]) if lines else ""
