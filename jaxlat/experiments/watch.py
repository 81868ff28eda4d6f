"""Follow a script until it ends, and report what it compiled."""

import signal
import sys
import time
from pathlib import Path

from jaxlat.analysis import activity
from jaxlat.analysis.saved_programs import SavedPrograms
from jaxlat.analysis.script_limits import ScriptLimits
from jaxlat.analysis.watch_report import report_of
from jaxlat.experiments.planning.script import ScriptRequest
from jaxlat.experiments.progress import Progress
from jaxlat.experiments.start import Start
from jaxlat.host.cells import spell_place
from jaxlat.notation.units import format_seconds
from jaxlat.protocol.script_events import StageStarted
from jaxlat.runner.environments import git
from jaxlat.runner.executors.script import Script
from jaxlat.runner.stop import RELAYED, Stop
from jaxlat.schema.report import Environment, Import, Span
from jaxlat.schema.wall_time import BusyLine, WallPart
from jaxlat.schema.watch import Operation, Recompile, Totals, Unfinished, WatchedProgram, WatchReport

_POLL = 0.2
_ANNOUNCE_SECONDS = 5.0
_GRACE_SECONDS = 5.0
_QUIET_SECONDS = 30
_MODELS = (WatchReport, Environment, Totals, WatchedProgram, Operation, Recompile, Span, WallPart, BusyLine, Import)
DOING = {"trace": "tracing", "lower": "lowering", "compile": "compiling"}


class Watch:
    def __init__(
        self, script: Script, request: ScriptRequest, progress: Progress, stop: Stop, saved: SavedPrograms | None = None
    ) -> None:
        self.script, self.request, self.progress, self.stop = script, request, progress, stop
        self.activity = activity.Activity(script.started, script.pid, saved)
        self.timed_out, self._hints = False, request.only_startup
        self._quiet_since: float | None = None
        """When `--until-quiet` asked the script to end."""
        self._start, self._git = Start.now(), git.state(Path(request.name).absolute().parent)
        self._due: dict[StageStarted, float] = {}
        """When each long stage is next announced."""
        self._interrupted: list[Unfinished] = []
        self._stuck: StageStarted | None = None
        """The compile that was keeping the script from a signal."""
        self._stuck_since = 0.0

    def run(self) -> WatchReport:
        limits, timeout = (
            ScriptLimits(self.request.max_compiles, self.request.max_programs, self.request.max_compile_seconds),
            self.request.timeout,
        )
        self.progress.begin(self.request.name)
        for model in _MODELS:
            model.model_rebuild()  # While there is time to spare.
        while (code := self.script.wait(_POLL)) is None:
            if self._read():
                self.progress.offer(lambda: self._report(time.monotonic(), None))
            now = time.monotonic()
            self._announce(now)
            self._pass_on_signals(now)
            if timeout is not None and now - self.script.started > timeout:
                self.timed_out = True
                self.script.kill()
            self._end_if_quiet(now)
            self.progress.tick()
        now = self.script.ended
        self._read()
        self.activity.close(now)
        report = self._report(now, code if code >= 0 else 128 - code)
        budgets = limits.apply(report, observed=self.activity.surroundings is not None)
        return report.model_copy(update={"budgets": list(budgets)})

    def _read(self) -> bool:
        events = self.script.read()
        for event in events:
            self.activity.add(event)
        return bool(events)

    @property
    def _events_lost(self) -> bool:
        return self.script.events_lost or self.activity.lost

    def _end_if_quiet(self, now: float) -> None:
        """The wait begins with the first stage: imports and loading data may take longer than any quiet spell."""
        limit, last = self.request.until_quiet, self.activity.last_stage
        if self._quiet_since is not None:
            if now - self._quiet_since > _GRACE_SECONDS:
                self.script.kill()
        elif last is None or self.activity.innermost():
            return
        elif limit is not None and now - last > limit:
            self._quiet_since = now
            self.script.terminate()
        elif limit is None and self._hints and now - last > _QUIET_SECONDS:
            self._hints = False
            self.progress.note(
                f"jaxlat: nothing has been compiled for {_QUIET_SECONDS} s, and the script goes on. "
                f"--until-quiet {_QUIET_SECONDS}s would end it here."
            )

    def _announce(self, now: float) -> None:
        for start in self.activity.innermost():
            due = self._due.get(start, _ANNOUNCE_SECONDS)
            if now - start.at >= due:
                self._due[start] = 3 * due
                going = activity.unfinished(start, now - start.at)
                place = f" at {spell_place(going.file, going.line)}" if going.file else ""
                doing = f"still {DOING[going.stage]} {going.name}{place}"
                self.progress.note(f"jaxlat: {doing}, after {format_seconds(going.seconds)}.")

    def _pass_on_signals(self, now: float) -> None:
        """Python takes no signal until XLA has finished, which may be hours, so there must be a way out."""
        compiling = [s for s in self.activity.innermost() if s.thread[0] == self.script.pid and s.stage == "compile"]
        stuck = self._stuck in compiling
        while self.stop.pending:
            number = self.stop.pending.pop(0)
            if number in RELAYED:
                self.script.pass_on(number)
                continue
            if stuck and now > self._stuck_since:
                self.script.kill()
                continue
            self._interrupted = self._interrupted or self.activity.unfinished(now)
            self.script.pass_on(number)
            if compiling:
                self._stuck, self._stuck_since = compiling[0], time.monotonic()
                if number == signal.SIGINT and sys.stderr.isatty():
                    self.progress.note("\njaxlat: the script stops when this compile ends. Ctrl-C again kills it now.")
        if stuck and now - self._stuck_since > _GRACE_SECONDS and not sys.stderr.isatty():
            self.script.kill()

    def _report(self, now: float, exit_code: int | None) -> WatchReport:
        seen, quiet = self.activity, self._quiet_since is not None
        unfinished = seen.unfinished(now) or (self._interrupted if exit_code else [])
        if exit_code and not unfinished and seen.aborted:
            unfinished = [activity.unfinished(seen.aborted.start, seen.aborted.wall)]
        found = seen.surroundings
        return report_of(
            seen,
            now,
            self._notes(),
            created=self._start.created,
            complete=exit_code is not None and not self.stop and not self.timed_out,
            environments=[seen.environment(found, self._start.load, self._git)] if found else [],
            script=self.request.name,
            exit_code=None if quiet else exit_code,
            ended_quiet=quiet,
            timed_out=self.timed_out,
            events_lost=self._events_lost,
            unfinished=unfinished,
        )

    def _notes(self) -> list[str]:
        notes = ["The script passed its --timeout and was killed."] if self.timed_out else []
        if self._quiet_since is not None:
            notes.append(
                f"The script was ended with SIGTERM, after {format_seconds(self.request.until_quiet or 0.0)} without a "
                "trace or a compile. Whatever it compiles later is not here."
            )
        if self.activity.surroundings is None and not self._events_lost:
            notes.append("Nothing in this run imported JAX. If JAX is in another environment, add --python PATH.")
        if self._events_lost:
            notes.append("Events were lost, so these figures are too low. Is the temporary disk (TMPDIR) full?")
        return notes
