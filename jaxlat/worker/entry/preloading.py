"""Import once what every sample imports, and make a fork of that process as good as a fresh one."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from importlib.machinery import PathFinder

from jaxlat.protocol.jobs import Builder, Job
from jaxlat.worker.process import environment
from jaxlat.worker.process.relocation import Relocation


def load(entries: list[str]) -> bool:
    """Imports each `module` or `module:name`. Returns whether this process may now be forked."""
    try:
        for entry in entries:
            module, _, name = entry.partition(":")
            __import__(module, fromlist=[name] if name else [])
    except Exception:
        return False  # A fresh worker meets the same error and reports it.
    from jaxlat.jax_compat import internals

    environment.without_jax()  # This caches the packages' versions for the workers.
    # A fork hangs once a backend has started, and loses any other thread.
    return internals.backend_started() is False and threading.active_count() == 1


def suits(job: Job) -> bool:
    """Whether the target would itself have found the modules that are loaded, and no copy of its own."""
    if not (isinstance(job.source, Builder) and job.source.location.endswith(".py")):
        return True
    loaded = {name for name in sys.modules if "." not in name} - sys.stdlib_module_names - {"jaxlat", "__main__"}
    folders = [os.path.dirname(job.source.location)]
    if job.trees is not None:
        relocation = Relocation(job.trees.root, job.trees.tree)
        folders += relocation.package_folders
        files = (vars(sys.modules[name]).get("__file__") for name in loaded if sys.modules[name] is not None)
        if any(file and relocation.moved(file) != file for file in files):
            return False
    specs = (PathFinder.find_spec(name, folders) for name in loaded)
    return not any(spec and spec.origin for spec in specs)


def detach_from_server() -> None:
    atexit._clear()
    if "numpy.random" in sys.modules:  # Unlike Python's, its generator is not seeded again by a fork.
        sys.modules["numpy.random"].seed()
