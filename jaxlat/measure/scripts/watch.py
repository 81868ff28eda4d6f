"""Follow a script until it ends, and report what it compiled."""

import contextlib
import math
import os
import re
import signal
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from jaxlat.analysis.findings import one_for_each_cause, ranked
from jaxlat.analysis.findings.scripts import cache_misses
from jaxlat.analysis.limits import blame
from jaxlat.analysis.limits.scripts import ScriptLimits
from jaxlat.analysis.reports.watch import report_of
from jaxlat.analysis.script import activity, outline
from jaxlat.analysis.script.saved_programs import SavedPrograms
from jaxlat.analysis.unfinished.open_program import OpenProgram
from jaxlat.files import earlier_runs
from jaxlat.host.places import shorten
from jaxlat.measure.commentary import Commentary
from jaxlat.measure.control import RELAYED, Start, Stop
from jaxlat.measure.environments import git
from jaxlat.measure.processes import process_tree, script_children
from jaxlat.measure.processes.safe_cut import SafeCut
from jaxlat.measure.processes.script import Script
from jaxlat.measure.progress import Progress
from jaxlat.measure.scripts.open_programs import OpenPrograms
from jaxlat.notation.units import format_bytes, format_seconds
from jaxlat.protocol.outline import Outline, pack
from jaxlat.protocol.script_events import CompileSaved, StageStarted, WroteFile
from jaxlat.schema.report import Status
from jaxlat.schema.script_run import Unfinished
from jaxlat.schema.wall_time import BusyLine, WallPart
from jaxlat.schema.watch import OP_BY_OP, LooseChild, Operation, Totals, WatchedProgram, WatchReport
from jaxlat.targets.script import ScriptRequest

_POLL = 0.2
_STUCK_SECONDS = 3.0
"""After a signal, a stage gets this long to end, so that the script's own handler can run."""
_SIGNAL_DELAY = 2.0
"""A signal to the whole group may have reached the script this long before jaxlat looks."""
_GRACE_SECONDS = 5.0
_QUIET_SECONDS = 30
_MODELS = (WatchReport, Totals, WatchedProgram, Operation, WallPart, BusyLine)
_JAXS_OWN = {OP_BY_OP, "scan", "while", "cond", "<lambda>"}


class Watch:
    def __init__(
        self, script: Script, request: ScriptRequest, progress: Progress, stop: Stop, saved: SavedPrograms | None = None
    ) -> None:
        self.script, self.request, self.progress, self.stop = script, request, progress, stop
        self.activity = activity.Activity(script.started, script.pid, saved)
        self.timed_out, self._hints = False, request.only_startup
        self._children: dict[LooseChild, None] = {}
        self.out_of_memory = False
        self._cut = SafeCut(script.pid, progress.note)
        self._quiet_since: float | None = None
        """When `--until-quiet` asked the script to end."""
        self._start = Start.now()
        self._git = git.state(Path(request.name).absolute().parent)
        self._open = OpenPrograms(Commentary(progress), script.events_path, request.max_memory)
        self.open_programs: dict[StageStarted, OpenProgram] = {}
        """The programs that were unfinished when the script ended or was asked to."""
        self.outline = Outline()
        self._signalled_at = math.inf
        self._descendants = script_children.Descendants(script.pid)
        self.when_a_compile_is_saved: Callable[[], None] = lambda: None
        self._stuck: StageStarted | None = None
        """The compile that was keeping the script from a signal."""
        self._stuck_since = 0.0

    def run(self) -> WatchReport:
        self.progress.begin(self.request.name)
        for model in _MODELS:
            model.model_rebuild()  # Build the validators now, while the script is starting.
        while (code := self.script.wait(_POLL)) is None:
            children = {start.thread[0] for start in self.activity.innermost()} - {self.script.pid}
            dead = [child for child in children if not process_tree.is_alive(child)]
            self._note_signal()
            if self._read():
                self.progress.offer(lambda: self._report(time.monotonic(), None))
            now = time.monotonic()
            for child in dead:
                self.activity.process_died(child, now)
                self.progress.output(self._open.forget(child))
            self._open.comment(now)
            self._descendants.look(now, wanted=bool(self.activity.innermost()))
            self._pass_on_signals(now)
            self._enforce_limits(now)
            self._end_if_quiet(now)
            self.progress.tick()
        now = self.script.ended
        if self.request.must_be_whole and code == 0 and script_children.any_left_running(self.script, self.stop):
            self._children["left-running"] = None
        self._note_signal()
        self._read()
        self._note_open_programs(now)
        if code < 0 and self.open_programs:
            self._descendants.end()
        self.activity.close(now)
        self.out_of_memory |= self.activity.peak_rss > (self.request.max_memory or math.inf)
        report = self._report(now, code if code >= 0 else 128 - code)
        request = self.request
        defined = self.defined(self.request.forbidden_names)
        limits = ScriptLimits(request.max_compiles, request.max_programs, request.max_compile_seconds, defined=defined)
        budgets = list(limits.apply(report, observed=self.activity.environment is not None))
        findings = report.findings
        if not request.only_startup:  # Such a command explains the unfinished programs itself.
            early = (finding for program in self.open_programs.values() for finding in program.findings())
            findings = ranked([*findings, *early])
        return self._with_outline(report.model_copy(update={"budgets": budgets, "findings": findings}))

    def _with_outline(self, report: WatchReport) -> WatchReport:
        """Adds the run's outline, the lines behind its broken limits, and why it missed the persistent cache."""
        self.outline = outline.of_run(self.activity.outlines, report.programs)
        packed, findings = pack(self.outline) if self.outline.costs else None, report.findings
        if packed and any(program.cache in ("hit", "stored") for program in self.outline.programs):
            misses = cache_misses.check(self.outline, earlier_runs.read(self.request.name))
            findings = ranked([*findings, *one_for_each_cause(misses)])
            earlier_runs.add(self.request.name, packed)
        budgets = [blame.with_line(budget, self.outline) for budget in report.budgets]
        return report.model_copy(update={"budgets": budgets, "findings": findings, "outline": packed})

    def ending(self, report: WatchReport) -> tuple[Status, str]:
        """Returns the status and the message for a stage that the end of the script has cut short."""
        if self.stop:
            return "interrupted", "The run was stopped."
        if self.timed_out:
            return "timeout", f"The script passed its --timeout of {format_seconds(self.request.timeout or 0.0)}."
        if self.out_of_memory:
            return "out-of-memory", self.memory_message
        if report.exit_code == 128 + signal.SIGKILL:
            return "crashed", "The script was killed by SIGKILL. The system does that when it runs out of memory."
        return "crashed", f"The script ended with status {report.exit_code}."

    @property
    def memory_message(self) -> str:
        return f"The script passed its --max-memory of {format_bytes(self.request.max_memory or 0)}."

    def defined(self, wanted: Collection[str]) -> set[str]:
        """Returns those of the names that a function in the script, or in a module that it loaded, has."""
        return defined_among(wanted, [self.request.name, *(self.activity.modules or {}).values()])

    def _enforce_limits(self, now: float) -> None:
        timeout, memory = self.request.timeout, self.request.max_memory
        if self.request.must_be_whole and script_children.any_unwatched(self.script):
            self._children["unwatched"] = None
        if timeout is not None and now - self.script.started > timeout and not self.timed_out:
            self.timed_out = self._cut.try_to(self.script.kill, now)
        if memory is not None and process_tree.use_more_than(process_tree.tree_of(self.script.pid), memory):
            self.out_of_memory = True
            self.script.kill()

    def _read(self) -> bool:
        events = self.script.read()
        for event in events:
            self.activity.add(event)
            self._open.add(event)
            if isinstance(event, CompileSaved):
                self.when_a_compile_is_saved()
            if isinstance(event, WroteFile) and not self.activity.innermost():
                self._cut.wrote(event.at)
        return bool(events)

    @property
    def _events_lost(self) -> bool:
        return self.script.events_lost or self.activity.lost

    def _end_if_quiet(self, now: float) -> None:
        """Ends the script if it has been quiet for long enough.

        The wait begins at its first stage, not at its launch.
        """
        limit, last = self.request.until_quiet, self.activity.last_stage
        if self._quiet_since is not None:
            if now - self._quiet_since > _GRACE_SECONDS:  # Its handler may be saving a checkpoint.
                self._cut.try_to(self.script.kill, now, new_after=last or 0.0)
            return
        if limit is not None:
            self._cut.look(now)
        if last is None or self.activity.innermost() or self.activity.rewriting:
            return
        if limit is not None and now - last > limit:
            self._quiet_since = now if self._cut.try_to(self.script.terminate, now, new_after=last) else None
        elif limit is None and self._hints and now - last > _QUIET_SECONDS:
            self._hints = False
            self.progress.note(
                f"jaxlat: nothing has been compiled for {_QUIET_SECONDS} s, and the script goes on. "
                f"--until-quiet {_QUIET_SECONDS}s would end it here."
            )

    def _pass_on_signals(self, now: float) -> None:
        """Passes signals on to the script, and kills it if a stage keeps it from ending, as XLA's compile does."""
        main = self.activity.threads.main()
        going_on = [start for start in self.activity.innermost() if main and start.thread[0] == main[0]]
        waited_for = [*going_on, *filter(None, [self.activity.abandoned])]
        if self.stop and self.request.only_startup and going_on and self._stuck not in waited_for:
            # Python can lose a signal. Whoever has asked only for the script's compiles wants no further one.
            self._stuck, self._stuck_since = going_on[0], now
        stuck = self._stuck in waited_for
        while self.stop.pending:
            number = self.stop.pending.pop(0)
            if number in RELAYED:
                self.script.pass_on(number)
                continue
            if stuck and now > self._stuck_since:
                self.script.kill()
                continue
            self.script.pass_on(number)
            if waited_for:
                self._stuck, self._stuck_since = waited_for[0], now
        if stuck and now - self._stuck_since > _STUCK_SECONDS:
            self._cut.try_to(self.script.kill, now, new_after=self._stuck_since, waited=now - self._stuck_since)

    def _note_signal(self) -> None:
        if self.stop:
            self._signalled_at = min(self._signalled_at, time.monotonic())

    def _note_open_programs(self, now: float) -> None:
        """Call it once the script has ended."""
        interrupted = self._open.raised_since(self._signalled_at - _SIGNAL_DELAY) if self.stop else {}
        self.open_programs = interrupted | self._open.at(now)
        for process in {start.thread[0] for start in self.open_programs}:
            self.progress.output(self._open.forget(process))

    def _with_xla_steps(self, stages: list[Unfinished]) -> list[Unfinished]:
        steps = {(one.name, str(one.stage)): one.xla_step() for one in self.open_programs.values()}
        return [stage.model_copy(update={"xla": steps.get((stage.name, stage.stage))}) for stage in stages]

    def _report(self, now: float, exit_code: int | None) -> WatchReport:
        seen, quiet = self.activity, self._quiet_since is not None
        unfinished = seen.unfinished(now)
        if exit_code and not unfinished:
            interrupted = self.open_programs.items()
            unfinished = [activity.unfinished(start, program.seconds) for start, program in interrupted]
        if exit_code and not unfinished and seen.aborted:
            unfinished = [activity.unfinished(seen.aborted.start, seen.aborted.wall)]
        found = seen.environment
        ended_well = exit_code == 0 and not quiet
        has_crash = seen.has_crashed_child(self.script.pid) or self.script.crashed_before_jax
        crashed: list[LooseChild] = ["crashed"] if ended_well and has_crash else []
        return report_of(
            seen,
            now,
            self._notes(),
            created=self._start.created,
            complete=exit_code is not None and not (self.stop or self.timed_out or self.out_of_memory),
            environments=[seen.environment_with(found, self._start.load, self._git)] if found else [],
            script=self.request.name,
            exit_code=None if quiet else exit_code,
            ended_quiet=quiet,
            timed_out=self.timed_out,
            events_lost=self._events_lost,
            unfinished=self._with_xla_steps(unfinished),
            loose_children=[*self._children, *crashed],
        )

    def _notes(self) -> list[str]:
        notes = ["The script passed its --timeout and was killed."] if self.timed_out else []
        if self.out_of_memory:
            notes.append(self.memory_message)
        if cut := self._cut.cut_files:
            notes.append(f"It still had {shorten(cut[0], os.getcwd())} open for writing, which may be incomplete.")
        elif self._cut.was_writing:
            notes.append("It was still writing one file after another, so the last of them may not belong together.")
        if self._quiet_since is not None:
            notes.append(
                f"The script was ended with SIGTERM, after {format_seconds(self.request.until_quiet or 0.0)} without a "
                "trace or a compile. Whatever it compiles later is not here."
            )
        if self.activity.environment is None and not self._events_lost:
            notes.append("Nothing in this run imported JAX. If JAX is in another environment, add --python PATH.")
        if self._events_lost:
            notes.append("Events were lost, so these figures are too low. Is the temporary disk (TMPDIR) full?")
        return notes


def defined_among(names: Collection[str], files: Iterable[str]) -> set[str]:
    """Returns those of `names` that one of the files defines as a function."""
    found = _JAXS_OWN.intersection(names)
    definition = re.compile(rb"\bdef\s+(%s)\s*[(\[]" % b"|".join(re.escape(name.encode()) for name in names))
    for file in files:
        if len(found) == len(set(names)):
            break
        with contextlib.suppress(OSError):
            if not file.endswith(".so"):
                found.update(name.decode() for name in definition.findall(Path(file).read_bytes()))
    return found
