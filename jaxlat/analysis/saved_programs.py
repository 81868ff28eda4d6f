"""List a capturing script's compiles, each with what was saved of it."""

from collections import Counter

from jaxlat.analysis.locations import place_of
from jaxlat.protocol.script_events import ProgramSaved, StageEnded
from jaxlat.schema.script_run import CapturedProgram

_NOT_SEEN = "jaxlat could not take it from this release of JAX"


class SavedPrograms:
    def __init__(self) -> None:
        self.programs: list[CapturedProgram] = []
        self.overhead: dict[int, float] = {}
        """By process."""
        self.not_imported: tuple[str, ...] = ()
        self._saved: dict[tuple[int, int], ProgramSaved] = {}
        self._names: Counter[str] = Counter()

    def saved(self, event: ProgramSaved) -> None:
        self._saved[event.thread], self.overhead[event.thread[0]] = event, event.overhead
        self.not_imported = event.not_imported

    def compiled(self, event: StageEnded, finished: bool) -> None:
        owner, thread = event.start.owner, event.start.thread
        saved, call = self._saved.pop(thread, ProgramSaved(thread, None, _NOT_SEEN)), place_of(owner.call)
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
