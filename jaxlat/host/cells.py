"""A notebook's cells, in the place of files. A cell goes by its execution count, as in `In [3]`."""

from __future__ import annotations

import json
import linecache
import re
import sys
from typing import Any, NamedTuple

LARGEST_NOTEBOOK = 256_000_000
_NAME = re.compile(r"cell \d+")
_numbers: dict[str, int] = {}
"""The cells that `%%jaxlat` has compiled, by file name, for an IPython that keeps no such table."""


def shell() -> Any:
    """Returns IPython's shell, if this process has one.

    This runs during imports, IPython's own included, so it cannot call `get_ipython`, which imports the shell.
    """
    shell_class = getattr(sys.modules.get("IPython.core.interactiveshell"), "InteractiveShell", None)
    if shell_class is None or not shell_class.initialized():
        return None
    return shell_class.instance()


def name_of(file: str) -> str | None:
    """Returns a name such as `cell 3` if code with this file name comes from a notebook's cell."""
    if _NAME.fullmatch(file):
        return file
    number = getattr(getattr(shell(), "compile", None), "_filename_map", _numbers).get(file) or _look_up(file)
    return None if number is None else f"cell {number}"


def remember(file: str, number: int) -> None:
    _numbers[file] = number


def _look_up(file: str) -> int | None:
    """Finds a cell's number under IPython 7, which keeps only its text by file name, by looking in the history."""
    entry = getattr(linecache, "_ipython_cache", {}).get(file)
    if entry is None or shell() is None:
        return None
    text = "".join(entry[2]).strip()
    history = shell().history_manager.input_hist_parsed
    return next((number for number in reversed(range(len(history))) if history[number].strip() == text), None)


def format_location(file: str | None, line: int | None) -> str:
    """Formats a place as `file:line`. The result is one line, so that a file's name cannot become code in a comment."""
    file = re.sub(r"[\x00-\x1f\x85\u2028\u2029]", lambda found: ascii(found[0])[1:-1], file or "")
    if not file or not line:
        return file
    return f"{file}, line {line}" if _NAME.fullmatch(file) else f"{file}:{line}"


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


class Cell(NamedTuple):
    source: str
    may_raise: bool
    """Whether it is tagged `raises-exception`, so that Run All goes on after its error."""


def read_notebook(path: str) -> list[Cell]:
    """Returns the code cells that are not empty. A `ValueError` completes "The notebook cannot be run: …"."""
    with open(path, "rb") as file:
        data = file.read(LARGEST_NOTEBOOK + 1)
    if len(data) > LARGEST_NOTEBOOK:
        raise ValueError(f"it is over {LARGEST_NOTEBOOK // 10**6} MB. Clear its outputs")
    try:
        notebook = json.loads(data)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower()
        found = [
            Cell("".join(cell["source"]), "raises-exception" in cell.get("metadata", {}).get("tags", ()))
            for cell in notebook["cells"]
            if cell["cell_type"] == "code"
        ]
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it does not have the cells of Jupyter's format 4") from None
    if not language.startswith("python"):
        raise ValueError(f"its language is {language}")
    return [cell for cell in found if cell.source.strip()]
