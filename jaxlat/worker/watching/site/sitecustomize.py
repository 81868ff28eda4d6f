"""Python runs this at start-up in a watched script and its child processes, which find it on PYTHONPATH.

It takes itself out of sight, hands over to any `sitecustomize` that it hides, and waits for JAX. It must
load in any Python, since a script may start any.
"""

import atexit
import os
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _load(*path: str) -> "Any":
    module = type(sys)("jaxlat_" + path[-1][:-3])
    module.__file__ = os.path.join(os.path.dirname(os.path.dirname(_HERE)), *path)
    SourceFileLoader(module.__name__, module.__file__).exec_module(module)
    return module


def _relocate(boot: "Any", root: str, tree: str) -> None:
    boot.adopt_package(boot)
    from jaxlat.worker.process.relocation import Relocation

    Relocation(root, tree).install()
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))  # As Python is about to.
    boot.unload_shadowed_modules()
    del sys.path[0]


def _wait_for_jax(boot: "Any", events: str) -> None:
    imports = _load("watching", "import_clock.py").ImportClock()

    def watch() -> None:
        boot.adopt_package(boot)
        from jaxlat.worker.watching import hooks

        hooks.install_in_script(events, imports)

    def note_a_crash() -> None:
        """Marks a crash that came before JAX was imported. Python reports a missing script without raising."""
        crashed = is_missing or hasattr(sys, "last_value")
        if crashed and "jax" not in sys.modules and os.path.exists(events):
            os.close(os.open(events + ".crashed", os.O_CREAT))

    is_missing = sys.argv[0].endswith(".py") and not os.path.exists(sys.argv[0])
    atexit.register(note_a_crash)
    imports.install()
    modules = os.environ.get("JAXLAT_WATCH_COMMENTARY")
    boot.when_jax_arrives(watch, {"TF_CPP_VMODULE": modules} if modules else None)


def _start(trees: "str | None", events: "str | None") -> None:
    boot = _load("boot.py")
    if sys.version_info < boot.OLDEST_PYTHON:
        return
    if trees:
        _relocate(boot, *trees.split("\n"))
    if events:
        _wait_for_jax(boot, events)


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_me = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if _error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _me)
    if os.environ.get("JAXLAT_WATCH_TREES") or os.environ.get("JAXLAT_WATCH"):
        _start(os.environ.get("JAXLAT_WATCH_TREES"), os.environ.get("JAXLAT_WATCH"))
