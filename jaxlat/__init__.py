"""A compile-latency profiler for JAX. Importing it imports nothing else."""

TYPE_CHECKING = False  # Importing typing would slow the start of every watched process.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R")

__version__ = "0.2.0"
__all__ = ["roll"]


def roll(fn: "Callable[P, R]") -> "Callable[P, R]":
    """The same function, with its repeated work as loops, so that it compiles sooner.

    Apply it inside `jax.jit` and `jax.grad`, as in `jax.jit(jax.grad(jaxlat.roll(loss)))`. As for `jax.jit`, `fn` must
    be pure. What cannot be shown to repeat exactly is left as it is.
    """
    from jaxlat.worker.rewriting.roll import roll

    return roll(fn)
