"""Python runs this at start-up in a watched script and its child processes, which find it on PYTHONPATH.

It takes itself out of sight, hands over to any `sitecustomize` that it hides, and waits for JAX. It must
load in any Python, since a script may start any.
"""

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow every child's start.
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_finders: "list[Any]" = sys.meta_path


def _watch() -> None:
    import importlib.util

    boot = os.path.join(os.path.dirname(os.path.dirname(_HERE)), "boot.py")
    spec = importlib.util.spec_from_file_location("jaxlat_boot", boot)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if sys.version_info >= module.OLDEST_PYTHON:
        module.adopt_package()
        importlib.import_module("jaxlat.worker.watching.recorder").install(_EVENTS)


class _Finder:
    """Finds JAX as the other finders do, and starts watching once it has been executed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "jax":
            return None
        others = (finder for finder in _finders if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            loader, execute = spec.loader, spec.loader.exec_module

            def exec_module(module: object) -> None:
                del loader.exec_module
                execute(module)
                _finders[:] = [finder for finder in _finders if finder is not self]
                _watch()

            loader.exec_module = exec_module
        return spec


_EVENTS = os.environ.get("JAXLAT_WATCH")
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if _EVENTS:
    _finders.insert(0, _Finder())
_me = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if _error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _me)
