"""Watch a stretch of this process."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.reports.watch import report_of
from jaxlat.analysis.script.activity import Activity
from jaxlat.analysis.unfinished.open_program import OpenProgram
from jaxlat.errors import InputError
from jaxlat.files.folders import scratch_folder
from jaxlat.host import redaction
from jaxlat.live import probed
from jaxlat.live.commenting import Commenting
from jaxlat.measure.control import Start
from jaxlat.measure.environments import git
from jaxlat.measure.processes.script_children import UnwatchedChildren
from jaxlat.protocol import wire
from jaxlat.protocol.entry import PROBES_VARIABLE, WATCH_SITE, WATCH_VARIABLE
from jaxlat.protocol.records import Environment, place_of
from jaxlat.protocol.script_events import CannotCount, ScriptEvent, StageEnded
from jaxlat.schema.redacting import redacted
from jaxlat.schema.script_run import Unfinished
from jaxlat.schema.watch import WatchReport
from jaxlat.worker.boot import when_jax_arrives
from jaxlat.worker.watching.import_clock import ImportClock

_UNWINDING = 1.0
"""A stage that an exception has ended this many seconds before the block counts as the one that was interrupted."""


class Watcher:
    """A context manager that sees every trace, lowering and compile of this process, in any thread."""

    def __init__(
        self, name: str = "block", sampling: bool = True, remembering: bool = False, with_children: bool = False
    ) -> None:
        """Only `jaxlat.watch()` is a public way to make one."""
        self._name, self._sampling, self._remembering = name, sampling, remembering
        self._with_children = with_children
        self._open: list[_Stretch] = []
        self._shown: _Stretch | None = None

    def __enter__(self) -> Self:
        self._shown = _Stretch(self._sampling, self._remembering, self._with_children)
        self._open.append(self._shown)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._shown = self._open.pop()
        self._shown.end(was_interrupted=error_type is KeyboardInterrupt)

    @property
    def report(self) -> WatchReport:
        """The report of the latest `with` block. Inside the block, it is the report so far."""
        if self._shown is None:
            raise InputError("this watcher has watched nothing yet. Use it as: with jaxlat.watch() as watcher:")
        return self._shown.report(self._name)


class _Stretch:
    def __init__(self, sampling: bool, remembering: bool, with_children: bool) -> None:
        redaction.learn(os.environ)
        probed.results()  # Probing is no part of the caller's time.
        if "jax" in sys.modules:  # Loading the recorder is no part of the caller's time.
            import jaxlat.worker.watching.sharing  # noqa: F401
        self._start = Start.now()
        self._hooks = ExitStack()
        self._remembering = remembering
        self._events: list[ScriptEvent] = []
        self._commenting = Commenting() if sampling else None
        self._imports = ImportClock() if sampling else None
        self._began = self._imports.began if self._imports else time.monotonic()
        self._ended: float | None = None
        self._interrupted: OpenProgram | None = None
        self._final: WatchReport | None = None
        if self._imports:
            self._imports.install()
            self._hooks.callback(self._imports.remove)
        self._children: UnwatchedChildren | None = None
        if with_children:
            self._hooks.enter_context(_watching_children(self._events.append))
            self._children = self._hooks.enter_context(UnwatchedChildren())
        # The block may set JAX's variables before it imports JAX.
        self._hooks.callback(when_jax_arrives(self._attach))

    def _attach(self) -> None:
        from jaxlat.worker.watching import sharing

        probed.learn()
        self._hooks.enter_context(sharing.recording(self._receive, self._imports, self._remembering))

    def _receive(self, event: ScriptEvent) -> None:
        self._events.append(event)
        if self._commenting is not None:
            self._commenting(event)

    def end(self, was_interrupted: bool) -> None:
        if was_interrupted and self._commenting is not None:
            self._interrupted = next(
                iter(self._commenting.programs.raised_since(time.monotonic() - _UNWINDING).values()), None
            )
        self._ended = time.monotonic()
        self._hooks.close()

    def report(self, name: str) -> WatchReport:
        if self._final is not None:
            return self._final
        seen = Activity(self._began, os.getpid())
        now = self._ended or time.monotonic()
        for event in list(self._events):
            if not isinstance(event, Environment):
                seen.add(event)
        unfinished = seen.unfinished(now)
        seen.close(now)
        report = report_of(
            seen,
            now,
            [],
            created=self._start.created,
            complete=self._ended is not None,
            environments=self._environments(seen),
            script=name,
            events_lost=seen.lost,
            unfinished=unfinished,
            loose_children=["unwatched"] if self._children and self._children.found else [],
        )
        if (program := self._interrupted) is not None:
            stage = Unfinished(
                name=program.name, stage=program.stage, seconds=program.seconds, **place_of(program.call)
            )
            findings = ranked([*report.findings, *program.findings()])
            report = report.model_copy(update={"complete": False, "unfinished": [stage], "findings": findings})
        report = redacted(report)
        self._final = report if self._ended is not None else None
        return report

    def _environments(self, seen: Activity) -> list[Environment]:
        if "jax" not in sys.modules:
            return []
        from jaxlat.worker.watching import sharing

        return [seen.environment_with(sharing.current_environment(), load=self._start.load, git=git.state(Path.cwd()))]


@contextmanager
def _watching_children(receive: Callable[[ScriptEvent], None]) -> Iterator[None]:
    """Gives `receive` their finished stages when the block ends. A `jaxlat watch` around it still gets them too."""
    before = {name: os.environ.get(name) for name in ("PYTHONPATH", WATCH_VARIABLE, PROBES_VARIABLE)}
    with scratch_folder() as scratch, open(before[WATCH_VARIABLE] or scratch / "events", "a+b") as events:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [WATCH_SITE, before["PYTHONPATH"]]))
        os.environ.update({WATCH_VARIABLE: str(events.name), PROBES_VARIABLE: wire.dumps(probed.results())})
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            for event in wire.Reader[ScriptEvent](ScriptEvent).feed(events.read()):
                is_a_childs = isinstance(event, StageEnded) and event.start.thread[0] != os.getpid()
                if is_a_childs or isinstance(event, CannotCount):
                    receive(event)
