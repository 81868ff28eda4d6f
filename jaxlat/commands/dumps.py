"""`explain --dump`: move the text of each stage from the run's temporary folder to the user's."""

import contextlib
import os
from pathlib import Path

from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.writing import Destination
from jaxlat.measure.programs import Program
from jaxlat.measure.runner import Runner
from jaxlat.protocol.saved import JAXPR, OPTIMISED, STABLEHLO

_KINDS = {JAXPR: "jaxpr", STABLEHLO: "stablehlo", OPTIMISED: "hlo"}


class Dump:
    def __init__(self, folder: Path, runner: Runner, program: Program) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}.") from None
        self._waiting = {name: Destination(folder / name, kind) for name, kind in _KINDS.items()}
        self._waiting[JAXPR].try_out()
        self._scratch, self._progress = runner.scratch, runner.progress
        runner.at_each_phase = self.collect
        if program.files is not None and Path(program.files).is_relative_to(runner.scratch):
            # A script has left its own texts. A replay writes its own too, all but the jaxpr.
            for name in [JAXPR] if program.known is None else _KINDS:
                with contextlib.suppress(FileNotFoundError):
                    os.replace(f"{program.files}.{name}", self._scratch / name)

    def collect(self) -> None:
        """Saves what has been left so far, because the next stage may never finish."""
        for name in [name for name in self._waiting if (self._scratch / name).exists()]:
            try:
                self._waiting.pop(name).write((self._scratch / name).read_bytes())
            except JaxlatError as error:
                self._progress.warn(str(error))

    def finish(self) -> None:
        """Saves the rest, and removes an earlier run's text of any stage that this run did not reach."""
        self.collect()
        if len(self._waiting) < len(_KINDS):
            for stale in self._waiting.values():
                stale.remove()
