"""List what goes into the persistent cache's key, apart from the program itself."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterable, Mapping

import jax

from jaxlat.host import redaction
from jaxlat.host.places import shorten
from jaxlat.jax_compat import modules
from jaxlat.protocol.outline import Setting, digest
from jaxlat.protocol.records import Location

_FLAG_VARIABLES = ("XLA_FLAGS", "LIBTPU_INIT_ARGS")
_NOT_IN_THE_KEY = ("--xla_dump_", "--xla_gpu_cuda_data_dir", "--xla_force_host_platform_device_count")
_OPTIONS = (*modules.OPTIONS_FOR_XLA, "jax_enable_x64", "jax_default_matmul_precision", "jax_default_prng_impl")
_WITH_LOCATIONS = "jax_compilation_cache_include_metadata_in_key"


def settings_of(options: Mapping[str, object], devices: Iterable[str], files: list[str]) -> dict[str, Setting]:
    """`options` are the jit's compiler options. `files` are searched for the lines that set each."""
    kinds = list(devices)
    # The key covers the whole machine's devices, and not only those that the program uses.
    used = f"{len(kinds)} of {max(jax.device_count(), len(kinds))} × {kinds[0]}"
    shown = {"JAX": jax.__version__, "jaxlib": modules.JAXLIB, "the devices": used}
    found = {name: Setting(digest(text), text) for name, text in shown.items()}
    values = jax.config.values
    for name in (name for name in (*_OPTIONS, _WITH_LOCATIONS) if name in values):
        found[name] = Setting(digest(str(values[name])), str(values[name]), _line_with(name, files))
    for variable in _FLAG_VARIABLES:
        for name, _, value in (flag.partition("=") for flag in os.environ.get(variable, "").split()):
            if re.fullmatch(r"--\w+", name) and not name.startswith(_NOT_IN_THE_KEY):
                at = _line_with(name[2:], files) or _line_with(variable, files)
                found[f"{name} in {variable}"] = Setting(digest(value), None, at)
    for name, option in options.items():
        found[f"the compiler option {name}"] = Setting(digest(str(option)), None, _line_with(name, files))
    return found


def cache_folder() -> int:
    return digest(os.path.abspath(str(jax.config.values.get("jax_compilation_cache_dir"))))


def _line_with(word: str, files: list[str]) -> Location | None:
    """Returns the first line that has this word in a string."""
    in_a_string = re.compile(rf"""[^#]*["'][^#]*\b{re.escape(word)}\b""", re.IGNORECASE)
    for file in files:
        lines = linecache.getlines(file)
        if word.lower() in "".join(lines).lower():
            for number, text in enumerate(lines, 1):
                if in_a_string.match(text[:500]):
                    return Location(redaction.public(shorten(file)), number)
    return None
