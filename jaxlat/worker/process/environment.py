"""What a report says about where it was measured."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import platform
import re
import sys
from importlib import metadata
from typing import Any

from jaxlat.host import redaction, system
from jaxlat.host.libraries import LIBRARIES
from jaxlat.jax_compat import features
from jaxlat.protocol.records import Environment
from jaxlat.worker.process.absent_gpu import AbsentGpus

# Settings that change the program and that code can make without leaving a trace in the environment.
_CONFIG = {
    "jax_enable_x64": False,
    "jax_debug_nans": False,
    "jax_debug_infs": False,
    "jax_default_matmul_precision": None,
    "jax_disable_most_optimizations": False,
    "jax_default_prng_impl": "threefry2x32",
}
_SETTINGS = ("XLA_FLAGS", "XLA_PYTHON_CLIENT_", "XLA_CLIENT_", "JAX_PLATFORM", "LIBTPU_INIT_ARGS")
_PLUGINS = ("jax-cuda12-plugin", "jax-cuda13-plugin", "libtpu")
_SWITCH = re.compile(r"[\d.]{0,6}|true|false", re.IGNORECASE)
_COMPILE_ONLY = "Nothing ran, and autotuning is left out, so the compile time is a lower bound."


@functools.cache
def _packages() -> dict[str, str]:
    versions = {}
    for name in (*(name for name, known in LIBRARIES.items() if known.is_reported), *_PLUGINS):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def variables() -> dict[str, str]:
    """Returns JAX's and XLA's environment variables. A value is given only if it is known to be a setting."""
    options = getattr(getattr(sys.modules.get("jax"), "config", None), "values", {})
    found = {}
    for name, value in sorted(os.environ.items()):
        if name.startswith(("JAX_", "XLA_")) or name == "LIBTPU_INIT_ARGS":
            known = name.lower() in options or name.startswith(_SETTINGS) or _SWITCH.fullmatch(value)
            found[name] = value if known else redaction.HIDDEN
    return found


def without_jax() -> Environment:
    return Environment(
        python=platform.python_version(),
        packages=_packages(),
        os=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu=system.cpu_name(),
        cores=system.usable_cores(),
        variables=variables(),
        unavailable=features.unavailable(),
    )


def with_jax(device: Any, absent: AbsentGpus | None = None) -> Environment:
    import jax
    import jaxlib

    from jaxlat.jax_compat import internals

    values = {name: jax.config.values.get(name, default) for name, default in _CONFIG.items()}
    device = absent.devices[0] if absent else device
    return dataclasses.replace(
        without_jax(),
        # What was imported wins over what is installed: a checkout on PYTHONPATH has no metadata.
        packages=_packages() | {"jax": jax.__version__, "jaxlib": jaxlib.version.__version__},
        platform=device.platform,
        device=device.device_kind,
        device_count=len(absent.devices if absent else jax.devices(device.platform)),
        processes=jax.process_count() if jax.process_count() > 1 else None,
        runtime={} if absent else internals.runtime_versions(device),
        compile_only=_COMPILE_ONLY if absent else None,
        config={name: str(value) for name, value in values.items() if value != _CONFIG[name]},
    )
