"""The libraries that a file imports before any code of its own has run.

One process can import those for all its samples: it does just what Python would do first.
"""

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from jaxlat.host.libraries import LIBRARIES
from jaxlat.protocol.entry import OWN_PRELOAD

_IMPORT_JAX = {*LIBRARIES, "chex", "optimistix", "lineax", "blackjax"} - {"jaxlib"}
_SURVIVE_A_FORK = {*_IMPORT_JAX, "jaxlib", "jaxtyping", "numpy", "scipy", "einops"}


def preload_for(path: Path) -> tuple[str, ...]:
    leading = of_file(path)
    return (*leading, *OWN_PRELOAD) if leading else ()


def of_file(path: Path) -> tuple[str, ...]:
    """In order, as `module` or `module:name`. None unless JAX is among them, since the file may set it up first."""
    if path.with_name("__init__.py").exists():  # That runs before it.
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(path.read_bytes()).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ()
    found = {}
    for name in _leading(statements):
        package = name.partition(":")[0].partition(".")[0]
        if package in _SURVIVE_A_FORK:
            found[name] = package
        elif package not in sys.stdlib_module_names or any(path.parent.glob(f"{package}*")):
            break
    return tuple(found) if _IMPORT_JAX.intersection(found.values()) else ()


def _leading(statements: list[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level=0):
                yield from (f"{module}:{alias.name}" for alias in names)
            case ast.Expr(ast.Constant()):
                continue
            case _:
                return
