"""The libraries that a file imports before any code of its own has run.

One process can import those for all its samples: it does just what Python would do first.
"""

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from jaxlat.host.libraries import BUILT_ON_JAX, library
from jaxlat.protocol.entry import OWN_PRELOAD


def preload_for(path: Path) -> tuple[str, ...]:
    leading = of_file(path)
    return (*leading, *OWN_PRELOAD) if leading else ()


def of_file(path: Path) -> tuple[str, ...]:
    """Returns the imports in order, as `module` or `module:name`.

    It returns none unless JAX is among them, because the file may set JAX up first.
    """
    if path.with_name("__init__.py").exists():  # The package's own code runs before the file.
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(path.read_bytes()).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ()
    found = {}
    for name in _leading(statements):
        package = name.partition(":")[0].partition(".")[0]
        if library(package).can_preload:
            found[name] = package
        elif package not in sys.stdlib_module_names or any(path.parent.glob(f"{package}*")):
            break
    imports_jax = any(package in BUILT_ON_JAX and package != "jaxlib" for package in found.values())
    return tuple(found) if imports_jax else ()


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
