"""List a capturing script's compiles, each with what was saved of it."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from jaxlat.protocol.features import Feature
from jaxlat.protocol.records import Environment, relative_place_of
from jaxlat.protocol.script_events import ProgramSaved, StageEnded
from jaxlat.schema.script_run import CapturedProgram, ScriptRun
from jaxlat.schema.wall_time import WallTime
from jaxlat.schema.watch import CaptureIndex

_MOST_LISTED = 50


def _why_not_saved(environment: Environment | None) -> str:
    if environment is None or Feature.CAPTURE.key not in environment.unavailable:
        return "jaxlat could not take it from this release of JAX"
    return f"{Feature.CAPTURE.title} is unavailable on JAX {environment.packages.get('jax')}"


def program_id(name: str, number: int) -> str:
    """Returns the id of a name's first, second or later program."""
    return name if number == 1 else f"{name}#{number}"


class SavedPrograms:
    def __init__(self) -> None:
        self.programs: list[CapturedProgram] = []
        self.overhead: dict[int, float] = {}
        """The seconds that capturing has cost each process."""
        self.not_imported: tuple[str, ...] = ()
        self.dropped_options: dict[str, None] = {}
        self._saved: dict[tuple[int, int], ProgramSaved] = {}
        self._before: dict[object, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        """The seconds of tracing and lowering that lead up to each thread's next compile of a name."""
        self._names: Counter[str] = Counter()

    def saved(self, event: ProgramSaved) -> None:
        self._saved[event.thread], self.overhead[event.thread[0]] = event, event.overhead
        self.not_imported = event.not_imported
        self.dropped_options |= dict.fromkeys(event.dropped_options)

    def add_stage(self, event: StageEnded, finished: bool, environment: Environment | None) -> None:
        owner, thread = event.start.owner, event.start.thread
        if event.start.stage != "compile":
            self._before[thread, owner.name][event.start.stage] += max(event.own, 0.0)
            return
        before = self._before.pop((thread, owner.name), defaultdict(float))
        unsaved = ProgramSaved(thread, None, _why_not_saved(environment), before["trace"], before["lower"])
        saved = self._saved.pop(thread, unsaved)
        call = relative_place_of(owner.call)
        self._names[owner.name] += 1
        self.programs.append(
            CapturedProgram(
                id=program_id(owner.name, self._names[owner.name]),
                name=owner.name,
                function=owner.function,
                **relative_place_of(owner.place),
                call_file=call.get("file"),
                call_line=call.get("line"),
                eager=owner.eager,
                own_jit=saved.own_jit,
                runnable=saved.runnable,
                rewritable=saved.rewritable,
                storable=event.storable,
                cached=event.cache == "hit",
                finished=finished,
                trace_seconds=saved.trace,
                lower_seconds=saved.lower,
                compile_seconds=max(event.own, 0.0),
                stem=saved.stem,
                refusal=saved.refusal,
            )
        )


def summarise_run(index: CaptureIndex, refusals: Mapping[str, str | None] | None = None) -> ScriptRun:
    """Describes a capture's run for another command's report. `refusals` say, by stem, why a replay failed."""
    run = index.run
    ranked = [
        program.model_copy(update={"refusal": program.refusal or (refusals or {}).get(str(program.stem))})
        for program in sorted(index.programs, key=lambda program: -program.seconds)
    ]
    refused = [program for program in ranked[_MOST_LISTED:] if program.refusal]
    # A bug report holds the capture of a run that went wrong, so only a run of this very command fails it.
    problems, notes = ([], run.problems()) if index.files else (run.problems(), [])
    return ScriptRun(
        **{name: getattr(run, name) for name in WallTime.model_fields},
        script=run.script,
        wall_seconds=run.totals.wall_seconds,
        exit_code=run.exit_code,
        ended_quiet=run.ended_quiet,
        compiles=len(ranked),
        programs=[*ranked[:_MOST_LISTED], *refused[:_MOST_LISTED]],
        unfinished=run.unfinished,
        problems=problems,
        notes=[*run.notes, *notes],
        outline=run.outline,
    )
