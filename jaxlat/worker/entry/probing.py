"""The process that runs one suite of `jaxlat.probes`. `jaxlat.protocol.probing` starts it, and reads its progress."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Iterator
from importlib import metadata

from jaxlat.host.places import is_installed, ownership
from jaxlat.host.redaction import clip
from jaxlat.jax_compat import features
from jaxlat.protocol.features import Probed
from jaxlat.protocol.probing import ProbeProgress, stamps_of, write_progress
from jaxlat.worker.process.imports import module_files

_WOULD_TAKE_OVER = ("jax/__init__.py", "jaxlib/__init__.py", "flax/__init__.py", "sitecustomize.py", "usercustomize.py")
"""If one of these appears in a folder on `sys.path`, the result no longer holds."""


def main(argv: list[str]) -> None:
    suite, file, crashed = argv[0], argv[1], json.loads(argv[2])
    os.chdir(os.path.dirname(file))
    import jax

    probes = importlib.import_module(f"jaxlat.probes.{suite}")
    ownership.own.append(os.path.dirname(str(probes.__file__)) + os.sep)  # The probes stand for a user's code.
    ownership.note_libraries()
    probed = Probed(os.path.realpath(jax.__file__), _versions() | {"jax": jax.__version__}, dict(crashed))
    features.assume(probed)
    lasting = not crashed
    for name, probe in probes.PROBES.items():
        if name in crashed:
            continue
        write_progress(file, ProbeProgress(probed, running=name))
        try:
            probe()
        except Exception as error:
            probed.failed[name] = clip(f"{type(error).__name__}: {' '.join(str(error).split())}", 300)
            lasting = lasting and not isinstance(error, (OSError, MemoryError))
    write_progress(file, ProbeProgress(probed, stamps=stamps_of(_files()) if lasting else {}))
    os._exit(0)


def _versions() -> dict[str, str]:
    versions = {}
    for name in ("flax", "optax"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _files() -> Iterator[str]:
    """Yields the files whose change makes the probes stale.

    Installing a package changes the time of `site-packages`.
    """
    yield sys.executable
    yield from module_files().by_name.values()
    for folder in sys.path:
        yield from (os.path.join(folder, name) for name in _WOULD_TAKE_OVER)
        if is_installed(folder + os.sep):
            yield folder
