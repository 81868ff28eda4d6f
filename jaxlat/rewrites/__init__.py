"""The rewrites that `fix` tries. Each is one module here, with a `REWRITE`, and imports JAX only inside functions."""

from __future__ import annotations

import functools
import importlib
import itertools
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxlat.worker.program.rewritten import Tracing


@dataclass(frozen=True)
class Rewrite:
    name: str
    """Its module's, with hyphens."""
    doing: str
    """As the subject of a sentence."""
    codes: tuple[str, ...]
    """The findings of `explain` that call for it."""
    tracing: Tracing
    variables: dict[str, str] = field(default_factory=dict)
    """For the environment of the worker that applies it."""
    in_script: Tracing | None = None
    """Takes the place of `tracing` and `variables` in a script, whose process has started already."""
    by_hand: bool = False
    """Whether the user must restructure code, and cannot just paste."""
    wraps: bool = False
    """Whether it works on the whole program, and so is applied after the others."""
    includes: tuple[str, ...] = ()


@functools.cache
def every() -> dict[str, Rewrite]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.REWRITE.name: module.REWRITE for module in modules}


def combined(names: Iterable[str]) -> list[str] | None:
    """Puts rewrites in the order in which they are applied. Returns `None` if one of them includes another."""
    chosen = sorted((every()[name] for name in names), key=lambda rewrite: (rewrite.wraps, rewrite.name))
    if any(one.name in other.includes for one in chosen for other in chosen):
        return None
    return [rewrite.name for rewrite in chosen]


def every_combination(names: Sequence[str]) -> tuple[str, ...]:
    """Each is joined by `+`, and the single ones come first."""
    groups = (group for size in range(len(names)) for group in itertools.combinations(names, size + 1))
    return tuple("+".join(ordered) for ordered in map(combined, groups) if ordered)


def pointer(code: str) -> str:
    """A sentence to append to a finding's advice, with its leading space; empty if `fix` has nothing for it."""
    return " jaxlat fix tries it, and measures the result." * any(code in one.codes for one in every().values())
