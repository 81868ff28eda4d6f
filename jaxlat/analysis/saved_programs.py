"""List a capturing script's compiles, each with what was saved of it."""

from collections import Counter, defaultdict

from jaxlat.analysis.locations import place_of
from jaxlat.protocol.common import Surroundings
from jaxlat.protocol.features import Feature
from jaxlat.protocol.script_events import ProgramSaved, StageEnded
from jaxlat.schema.script_run import CapturedProgram


def _why_not_saved(surroundings: Surroundings | None) -> str:
    if surroundings is None or Feature.CAPTURE.key not in surroundings.unavailable:
        return "jaxlat could not take it from this release of JAX"
    return f"{Feature.CAPTURE.title} is unavailable on JAX {surroundings.packages.get('jax')}"


class SavedPrograms:
    def __init__(self) -> None:
        self.programs: list[CapturedProgram] = []
        self.overhead: dict[int, float] = {}
        """By process."""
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

    def add_stage(self, event: StageEnded, finished: bool, surroundings: Surroundings | None) -> None:
        owner, thread = event.start.owner, event.start.thread
        if event.start.stage != "compile":
            self._before[thread, owner.name][event.start.stage] += max(event.own, 0.0)
            return
        before = self._before.pop((thread, owner.name), defaultdict(float))
        unsaved = ProgramSaved(thread, None, _why_not_saved(surroundings), before["trace"], before["lower"])
        saved, call = self._saved.pop(thread, unsaved), place_of(owner.call)
        self._names[owner.name] += 1
        self.programs.append(
            CapturedProgram(
                id=owner.name + (f"#{self._names[owner.name]}" if self._names[owner.name] > 1 else ""),
                name=owner.name,
                function=owner.function,
                **place_of(owner.place),
                call_file=call.get("file"),
                call_line=call.get("line"),
                eager=owner.eager,
                own_jit=saved.own_jit,
                runnable=saved.runnable,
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
