"""A compile-latency profiler for JAX. Importing it imports nothing else: each name is loaded when it is used."""

TYPE_CHECKING = False  # Importing typing would slow the start of every watched process.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    from jaxlat.api import explain, load, sweep, watch
    from jaxlat.errors import InputError, JaxlatError
    from jaxlat.integrations.ipython import load_ipython_extension as load_ipython_extension
    from jaxlat.live.watcher import Watcher
    from jaxlat.schema.explain import ExplainReport
    from jaxlat.schema.report import Report, SweepReport
    from jaxlat.schema.watch import WatchReport

    P = ParamSpec("P")
    R = TypeVar("R")

__version__ = "0.3.0"
__all__ = [
    "ExplainReport",
    "InputError",
    "JaxlatError",
    "Report",
    "SweepReport",
    "WatchReport",
    "Watcher",
    "explain",
    "load",
    "roll",
    "sweep",
    "watch",
]
_HOMES = {
    **dict.fromkeys(("explain", "load", "sweep", "watch"), "api"),
    **dict.fromkeys(("InputError", "JaxlatError"), "errors"),
    **dict.fromkeys(("Report", "SweepReport"), "schema.report"),
    "ExplainReport": "schema.explain",
    "WatchReport": "schema.watch",
    "Watcher": "live.watcher",
    "load_ipython_extension": "integrations.ipython",
    "_presenter": "render.presenting",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'jaxlat' has no attribute {name!r}")
        return getattr(__import__(f"jaxlat.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def roll(fn: "Callable[P, R]") -> "Callable[P, R]":
    """Returns the same function, with its repeated work as loops, so that it compiles sooner.

    Use it anywhere inside a `jax.jit`, as in `jax.jit(jax.grad(jaxlat.roll(loss)))`. The loops of that jit's program
    are rolled when it is lowered, after every transformation. If none is, the logger `jaxlat` says why.
    """
    from jaxlat.rolling.roll import roll

    return roll(fn)
