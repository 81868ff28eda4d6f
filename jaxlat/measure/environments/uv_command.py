"""Run uv, with the user's indexes but outside the user's project."""

import functools
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import uv

from jaxlat.errors import Unavailable
from jaxlat.host.redaction import clip
from jaxlat.measure.control import Stop
from jaxlat.measure.environments import indexes

# These would send the packages to an environment of the user's, or choose other ones.
_NOT_INHERITED = ("UV_SYSTEM_PYTHON", "UV_PYTHON", "VIRTUAL_ENV", "UV_PROJECT", "UV_CONSTRAINT", "UV_OVERRIDE")


class Uv:
    def __init__(self, stop: Stop, tick: Callable[[], None], project: Path, defaults: dict[str, str]) -> None:
        """`project` is a folder for it to take as the project. The environment wins over `defaults`."""
        self._stop, self._tick, self._project = stop, tick, project
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        self._variables = defaults | {name: value for name, value in inherited.items() if value or name[:3] != "UV_"}
        project.mkdir(exist_ok=True)
        # As a workspace's root, it ends uv's search even where the temporary folder is inside a project.
        (project / "pyproject.toml").write_text("[tool.uv.workspace]\n")
        (project / "uv.toml").write_text(indexes.project_settings(Path.cwd()), encoding="utf-8")

    @functools.cached_property
    def _from_pip(self) -> tuple[dict[str, str], list[str]]:
        return indexes.from_pip(lambda: self._run(["pip", "install", "--show-settings", "jax"], {}, ""))

    def run(self, command: str, *arguments: str, given: str = "") -> str:
        variables, options = self._from_pip
        words = [command, arguments[0], *options, *arguments[1:]] if command == "pip" else [command, *arguments]
        return self._run(words, variables, given)

    def _run(self, words: Sequence[str], variables: dict[str, str], given: str) -> str:
        with subprocess.Popen(
            [uv.find_uv_bin(), "--color=never", "--no-progress", "--project", str(self._project), *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._variables | variables,
            text=True,
            errors="replace",
        ) as process:
            text: str | None = given
            while True:
                try:
                    output, complaints = process.communicate(text, timeout=0.1)
                    break
                except subprocess.TimeoutExpired:
                    text = None
                    self._tick()
                    if self._stop:
                        process.kill()
        if process.returncode != 0:
            lines = [
                line.strip(" ×╰─▶├│") for line in complaints.splitlines() if not line.startswith(("Using", "warn"))
            ]
            errors = " ".join(filter(None, lines)).removeprefix("error: ").replace(" cause: ", ". ")
            raise Unavailable(clip(errors, 1000) or "uv was stopped.")
        return output
