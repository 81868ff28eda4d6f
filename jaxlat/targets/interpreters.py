"""Find the interpreter that `--python` or `JAXLAT_PYTHON` names."""

import os
import shutil
import sys
from pathlib import Path

from jaxlat.errors import InputError


def find_python(given: str, base: Path, asker: str = "--python") -> str:
    """Finds the interpreter for a path, a virtual environment's folder, or a name on PATH."""
    # Links stay unresolved: a virtual environment's python is one, and its place is what selects it.
    path = Path(os.path.abspath(base / os.path.expanduser(given)))
    if path.is_dir():
        path = path / "bin" / "python"
    if path.is_file() and os.access(path, os.X_OK):
        return str(path)
    if os.sep not in given and (found := shutil.which(given)):
        return os.path.abspath(found)
    raise InputError(f"{asker} {given} is not an interpreter or a virtual environment. Give one like .venv/bin/python.")


def default_python() -> str | None:
    """Returns the interpreter that `JAXLAT_PYTHON` names for the user's own scripts and targets."""
    given = os.environ.get("JAXLAT_PYTHON")
    return find_python(given, Path(), "JAXLAT_PYTHON") if given else None


def own_jax_warning() -> str | None:
    """Returns a warning if the user's shell would run another JAX than jaxlat's."""
    on_path = shutil.which("python") or shutil.which("python3")
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or (on_path and Path(on_path).parents[1])
    if not prefix or os.path.realpath(prefix) == os.path.realpath(sys.prefix):
        return None
    if not any(Path(prefix).glob("lib*/python*/site-packages/jax")):
        return None
    return (
        f"jaxlat is measuring its own JAX, not the one in {prefix}. "
        "To measure that one, set JAXLAT_PYTHON=python, or add --python."
    )
