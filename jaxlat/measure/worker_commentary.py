"""Follow a profiled worker, so that what it has found is said while it works, and is kept if it never finishes."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import cast, get_args

from jaxlat.analysis.unfinished.open_program import OpenProgram
from jaxlat.jax_compat import xla_output
from jaxlat.measure.commentary import Commentary, LogFile
from jaxlat.measure.processes import process_tree
from jaxlat.measure.processes.outcome import Outcome, last_words
from jaxlat.measure.progress import Relay
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Environment, Evidence
from jaxlat.protocol.script_events import Stage

_FIRST_LOOK, _LOOK_EVERY = 0.5, 0.25
"""Reading the log shares the machine with the compile, so a quick program is left alone."""


class WorkerCommentary(Relay):
    def __init__(self, relay: Relay, commentary: Commentary, name: str, log: Path) -> None:
        super().__init__(relay)
        self._commentary, self._name, self._path = commentary, name, log
        self._log, self._looked = LogFile(str(log)), 0.0
        log.unlink(missing_ok=True)

    def working(self, outcome: Outcome, seconds: float, memory_limit: int) -> None:
        if outcome.error is not None or time.monotonic() - self._looked < _LOOK_EVERY:
            return
        self._looked = time.monotonic()
        program = self._open_program(outcome, outcome.phase, seconds, reads_log=seconds >= _FIRST_LOOK)
        if program is not None and program.total_seconds >= _FIRST_LOOK:
            memory = process_tree.resident_bytes(outcome.process)
            self._commentary.follow(program.stage, program, memory)
            self._commentary.check_memory(program, memory or 0, memory_limit)

    def complete(self, outcome: Outcome) -> None:
        """Adds what XLA's log holds to the outcome of a worker that was killed or has crashed."""
        error = outcome.error
        if error is None or outcome.finished:
            return
        with contextlib.suppress(OSError):
            unsaid = xla_output.never_passed_on(self._path.read_bytes())
            self.output(unsaid)
            if outcome.status == "crashed":
                error = dataclasses.replace(
                    error, output=last_words((unsaid + outcome.output).decode(errors="replace"))
                )
        program = self._open_program(outcome, error.phase, error.seconds or 0.0, reads_log=True)
        if program is not None:
            error = dataclasses.replace(error, xla=program.xla_step())
            outcome.absorb(program.whole_profile())
        outcome.error = error

    def _open_program(self, outcome: Outcome, phase: str | None, seconds: float, reads_log: bool) -> OpenProgram | None:
        if phase not in get_args(Stage) or phase in outcome.wall:
            return None
        return OpenProgram(
            self._name,
            cast(Stage, phase),
            seconds,
            earlier={stage: outcome.wall[stage] for stage in get_args(Stage) if stage in outcome.wall},
            profile=outcome.fact(Profile),
            leaves_by_argument=outcome.figures(Evidence).leaves_by_argument,
            xla=self._log.read() if phase == "compile" and reads_log else None,
            environment=outcome.fact(Environment) or Environment(),
        )
