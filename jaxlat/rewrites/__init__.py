"""The rewrites that `fix` tries. Each is one module here, with a `REWRITE`, and imports JAX only inside functions."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from contextlib import AbstractContextManager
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
    applying: Callable[[], AbstractContextManager[Tracing]]
    """Entered in a worker before the program is made. It gives the way to trace it."""
    variables: dict[str, str] = field(default_factory=dict)
    """For that worker's environment."""
    by_hand: bool = False
    """Whether the user must restructure code, and cannot just paste."""
    wraps: bool = False
    """Whether it needs a function that the user can get at."""
    includes: tuple[str, ...] = ()


@functools.cache
def every() -> dict[str, Rewrite]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.REWRITE.name: module.REWRITE for module in modules}


def pointer(code: str) -> str:
    """A sentence to append to a finding's advice, with its leading space; empty if `fix` has nothing for it."""
    return " jaxlat fix tries it, and measures the result." * any(code in one.codes for one in every().values())
