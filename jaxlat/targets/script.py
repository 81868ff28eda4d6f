"""A request to watch a script. The script starts before the rest of jaxlat loads, so this imports little."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from jaxlat.errors import InputError, did_you_mean
from jaxlat.host import cells
from jaxlat.protocol.entry import BOOT, MODULES_VARIABLE, WRITES_VARIABLE
from jaxlat.targets.interpreters import default_python, find_python

MOST_CAPTURED = 2**30


def similar_file(missing: Path) -> str:
    """Returns a "Did you mean" for a missing file, or an empty string."""
    near = [entry.name for entry in missing.parent.glob("*.py")] if os.path.isdir(missing.parent) else []
    return did_you_mean(missing.name, near)


@dataclass(frozen=True)
class ScriptRequest:
    command: tuple[str, ...]
    """The script, and its own arguments."""
    module: bool = False
    python: str | None = None
    focus: str | None = None
    max_compiles: dict[str | None, int] = field(default_factory=dict)
    """The most compiles for each program's name. The key `None` limits all of them together."""
    max_programs: dict[str | None, int] = field(default_factory=dict)
    max_compile_seconds: float | None = None
    timeout: float | None = None
    until_quiet: float | None = None
    max_memory: int | None = None
    is_gated: bool = False
    """Whether a gate rests on its counts, although it has no limit of its own."""
    only_startup: bool = False
    """Whether the caller waits for nothing but its compiles."""
    capture: Path | None = None
    """The folder to save the programs in."""
    max_capture: int = MOST_CAPTURED
    output_aside: bool = False
    """Whether the script's standard output goes to standard error."""
    is_cold: bool = False
    """Whether to switch off its persistent cache."""

    @property
    def name(self) -> str:
        return self.command[0]

    @property
    def must_be_whole(self) -> bool:
        """Whether its counts must be known to leave nothing out."""
        return self.is_gated or bool(self.max_compiles or self.max_programs) or self.max_compile_seconds is not None

    @property
    def forbidden_names(self) -> set[str]:
        """The functions that must not be compiled at all."""
        limits = (*self.max_compiles.items(), *self.max_programs.items())
        return {name for name, limit in limits if name is not None and limit == 0}

    @property
    def arguments(self) -> tuple[str, ...]:
        """The arguments to give to Python."""
        if self.module:
            return "-m", *self.command
        return (BOOT, "notebook", *self.command) if self._is_notebook else self.command

    @property
    def _is_notebook(self) -> bool:
        return not self.module and cells.is_notebook(self.name)

    def _chosen_python(self) -> str | None:
        return default_python() if self.python is None else find_python(self.python, Path())

    @property
    def runs_own_python(self) -> bool:
        return self._chosen_python() is None and self._launcher() is None

    def command_line(self) -> tuple[str, ...]:
        self._require_script()
        launcher = self._launcher()
        if launcher is None:
            return self._chosen_python() or sys.executable, *self.arguments
        return *launcher, os.path.join(os.curdir, self.name), *self.command[1:]

    def likely_python(self) -> str:
        """Returns the interpreter that will import JAX. For a shell script or another program, that is a guess."""
        on_path = self._launcher() is not None and (shutil.which("python") or shutil.which("python3"))
        return self._chosen_python() or on_path or sys.executable

    def variables(self) -> dict[str, str]:
        """Returns the script's environment variables.

        A shell script or another program gets the chosen Python first on PATH.
        """
        python = self._chosen_python()
        variables = {MODULES_VARIABLE: "1"} if self.forbidden_names else {}
        if self.until_quiet is not None:
            variables[WRITES_VARIABLE] = "1"
        if python is not None and self._launcher() is not None:
            variables["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])
        return variables

    def _launcher(self) -> tuple[str, ...] | None:
        """Returns the words that start a program which is not Python, such as a shell script.

        For Python, it returns `None`.
        """
        path = Path(self.name)
        if self.module or path.suffix == ".py" or not path.is_file() or not os.access(path, os.R_OK):
            return None
        with path.open("rb") as file:
            first = file.readline(256)
        if first.startswith(b"#!") and b"python" not in first:
            return () if os.access(path, os.X_OK) else tuple(os.fsdecode(first[2:]).split())
        if first.startswith(b"\x7fELF"):
            return ()
        return {".sh": ("sh",), ".bash": ("bash",)}.get(path.suffix)

    def _require_script(self) -> None:
        path = Path(self.name)
        if self._is_notebook and path.exists():
            try:
                cells.read_notebook(self.name)
            except (OSError, ValueError) as error:
                raise InputError(f"{self.name} cannot be run: {getattr(error, 'strerror', error)}.") from None
        if self.module or path.exists():
            return
        hint = similar_file(path) or (" For a module, add -m." if path.suffix != ".py" else "")
        if re.fullmatch(r"python[\d.]*", self.name):
            hint = " Leave the interpreter out, or name it with --python."
        raise InputError(f"there is no script {self.name}.{hint}")
