"""Tell from a file's text whether importing it can define a name. Running a training script to find out takes hours."""

import ast
import os
import symtable
import sys
import warnings
from pathlib import Path

from jaxlat.errors import InputError, did_you_mean
from jaxlat.host.libraries import LIBRARIES
from jaxlat.protocol.contract import EXAMPLE

_BY_STRING = {"globals", "locals", "vars", "setattr", "exec"}
_HAVE_NO_BUILDER = {*sys.stdlib_module_names, *LIBRARIES}


def require(path: Path, name: str, named: bool) -> None:
    """Raises unless the file can define `name`. `named` is whether the user wrote that name, and so expects it."""
    if can_bind(path, name, named):
        return
    defined = [node.name for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.FunctionDef)]
    listing = f" It defines: {', '.join(defined[:12])}." if defined else ""
    shown = os.path.relpath(path)
    raise InputError(
        f"{shown} has no function {name!r}.{did_you_mean(name, defined)}{listing} It was not run. "
        f"If it is a script, use jaxlat watch {shown}; its --capture DIR gives a target for sweep and bisect."
        f"\n\n{EXAMPLE}"
    )


def can_bind(path: Path, name: str, named: bool = False, seen: frozenset[Path] = frozenset()) -> bool:
    try:
        source = path.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            table = symtable.symtable(ast.unparse(tree), str(path), "exec")
    except (OSError, SyntaxError, ValueError, RecursionError):
        return True  # It may be for a newer Python. If not, the worker says what is wrong, and runs none of it.
    if any(s.get_name() in (name, "__getattr__") and (s.is_assigned() or s.is_imported()) for s in table.get_symbols()):
        return True
    by_string, mentioned = False, named
    for node in ast.walk(tree):
        match node:
            case ast.Global(names) if name in names:
                return True
            case ast.ImportFrom(module, [ast.alias("*")]) if _star_can_bind(path, module or "", name, seen | {path}):
                return True
            case ast.Name(word) if word in _BY_STRING:
                by_string = True
            case ast.Constant(str(text)) | ast.keyword(str(text)) if text == name or f"def {name}(" in text:
                mentioned = True
    return by_string and mentioned


def _star_can_bind(importer: Path, module: str, name: str, seen: frozenset[Path]) -> bool:
    neighbour = importer.parent / f"{module.replace('.', os.sep)}.py"
    if neighbour.is_file():
        return neighbour not in seen and can_bind(neighbour, name, seen=seen)
    return module.partition(".")[0] not in _HAVE_NO_BUILDER
