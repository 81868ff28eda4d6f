"""Number the frames and chains that a profile refers to, so that each is sent once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from jaxlat.protocol.profile import SourceFrame, Step
from jaxlat.protocol.records import Location
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.profiling.steps import CodeLine, Node

_MOST_EXCERPTS = 2000


class Tables:
    def __init__(self, text: Callable[[str], SourceText]) -> None:
        self.frames: list[SourceFrame] = []
        self.steps: list[Step] = []
        self._frames: dict[CodeLine, int] = {}
        self._nodes: dict[Node, int] = {}
        self._text = text

    def number(self, node: Node) -> int:
        """Returns the node's place in `steps`, where it comes after its callers. The root has -1."""
        unknown, outer = [], node
        while outer.parent is not None and outer not in self._nodes:
            unknown.append((outer, outer.parent))
            outer = outer.parent
        for inner, parent in reversed(unknown):
            self._nodes[inner] = len(self.steps)
            self.steps.append(Step(self._nodes.get(parent, -1), self._frame(inner.label.frame), *inner.label[1:]))
        return self._nodes.get(node, -1)

    def _frame(self, frame: CodeLine) -> int:
        if frame not in self._frames:
            self._frames[frame] = len(self.frames)
            text = None if frame.package else self._text(frame.file)
            loops, builtin = (text.loops.get(frame.line, ()), text.builtins.get(frame.line, "")) if text else ((), "")
            self.frames.append(SourceFrame(frame.path, frame.line, frame.function, loops, frame.package, builtin))
        return self._frames[frame]

    def _shown(self) -> dict[CodeLine, list[int]]:
        files = defaultdict(list)
        for frame in [frame for frame in self._frames if not frame.package][:_MOST_EXCERPTS]:
            files[CodeLine(frame.file)].append(frame.line)
        return files

    def excerpts(self) -> dict[str, dict[int, str]]:
        return {file.path: self._text(file.file).excerpt(lines) for file, lines in self._shown().items()}

    def derivative_loops(self) -> tuple[Location, ...]:
        return tuple(Location(file.path, n) for file in self._shown() for n in self._text(file.file).derivative_loops)

    def checkify(self) -> Location | None:
        return next((Location(file.path, n) for file in self._shown() if (n := self._text(file.file).checkify)), None)
