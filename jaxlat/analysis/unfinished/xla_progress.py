"""Follow a compile through XLA's log, which says when each pass and each kernel begins."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

from jaxlat.jax_compat import xla_output
from jaxlat.protocol.profile import EMISSION, FOLDING, LLVM
from jaxlat.protocol.records import XlaStep


@dataclass
class _Open:
    name: str
    began: float
    inner: float = 0.0


class XlaProgress:
    """Its times are seconds since the compile began. The log's own clock may be in another time zone."""

    def __init__(self) -> None:
        self._partial = ""
        self._origin: float | None = None
        self._is_mixed = False
        self._thread: str | None = None
        """The thread that runs the program's passes. On a GPU, others run passes on the autotuner's candidates."""
        self._passes: list[_Open] = []
        self._fold: _Open | None = None
        self._seconds: dict[str, float] = defaultdict(float)
        self._folded: dict[str, float] = defaultdict(float)
        self._passes_ended: float | None = None
        self._llvm_began: float | None = None
        self._emitting: dict[str, float] = {}
        self._waiting_for_llvm: set[str] = set()
        self._last_line = 0.0

    def feed(self, text: str) -> None:
        """Reads the next part of the log, which may be cut anywhere."""
        whole_lines, _, self._partial = (self._partial + text).rpartition("\n")
        for line in xla_output.LINE.finditer(whole_lines):
            if line[8] == xla_output.COMPILE_BEGINS and self._origin is None:
                self._origin = xla_output.moment(line)
            elif line[8] in (xla_output.COMPILE_BEGINS, xla_output.COMPILES_OVERLAP):
                self._is_mixed = True
            elif self._origin is not None:
                at = self._last_line = xla_output.moment(line) - self._origin
                self._read_pass(line[8], line[7], at)
                self._read_kernel(line[8], at)

    def _read_pass(self, message: str, thread: str, at: float) -> None:
        if self._thread not in (None, thread):
            return
        if found := xla_output.PASS_BEGINS.match(message):
            self._thread = thread
            self._passes.append(_Open(found[1], at))
        elif xla_output.PASS_ENDS.match(message) and self._passes:
            ended = self._passes.pop()
            self._seconds[ended.name] += at - ended.began - ended.inner
            if self._passes:
                self._passes[-1].inner += at - ended.began
            self._passes_ended, self._fold = at, None
        elif found := xla_output.FOLD_BEGINS.match(message):
            self._fold = _Open(found[1] or "", at)
        elif xla_output.FOLD_ENDS.match(message) and self._fold is not None:
            self._folded[self._fold.name] += at - self._fold.began
            self._fold = None

    def _read_kernel(self, message: str, at: float) -> None:
        if found := xla_output.KERNEL_BEGINS.match(message):
            self._emitting[xla_output.kernel_name(found[1])] = at
        elif found := xla_output.KERNEL_ENDS.match(message):
            name = xla_output.kernel_name(found[2])
            self._emitting.pop(name, None)
            if found[1] == "MLIR":
                self._waiting_for_llvm.add(name)
            else:
                self._waiting_for_llvm.discard(name)
        elif xla_output.LLVM_BEGINS.match(message) and self._llvm_began is None:
            self._llvm_began = at

    def step(self, now: float) -> XlaStep | None:
        """Returns what XLA is doing, or `None` if the log does not tell."""
        if self._is_mixed or self._thread is None:
            return None
        if self._passes:
            name, seconds = self._passes[-1].name, max(now - self._passes[-1].began, 0.0)
            return XlaStep("folding" if name == FOLDING else "pass", seconds, name)
        return dataclasses.replace(self._after_the_passes(now), since_last_kernel=max(now - self._last_line, 0.0))

    def _after_the_passes(self, now: float) -> XlaStep:
        if self._emitting:
            name = min(self._emitting, key=self._emitting.__getitem__)
            return XlaStep("emission", max(now - self._emitting[name], 0.0), name)
        if self._llvm_began is None:
            return XlaStep("emission", max(now - (self._passes_ended or 0.0), 0.0))
        left = self._waiting_for_llvm
        only = min(left) if len(left) == 1 else None
        return XlaStep("llvm", max(now - self._llvm_began, 0.0), only, len(left) or None)

    def seconds_by_part(self, now: float) -> dict[str, float]:
        """Returns the seconds so far of each pass, less its inner passes, and of the steps after the passes."""
        seconds, until = defaultdict(float, self._seconds), now
        for running in reversed(self._passes):
            seconds[running.name] += until - running.began - running.inner
            until = running.began
        if not self._passes and self._passes_ended is not None:
            llvm_began = now if self._llvm_began is None else self._llvm_began
            seconds[EMISSION], seconds[LLVM] = llvm_began - self._passes_ended, now - llvm_began
        return {} if self._is_mixed else {name: spent for name, spent in seconds.items() if spent > 0}

    def seconds_folding(self, now: float) -> dict[str, float]:
        """Returns the seconds so far of folding each instruction, by its `op_name`."""
        seconds = defaultdict(float, self._folded)
        if self._fold is not None:
            seconds[self._fold.name] += max(now - self._fold.began, 0.0)
        return {} if self._is_mixed else dict(seconds)

    @property
    def being_folded(self) -> str:
        """The `op_name` of the instruction that XLA is folding. It is empty if there is none, or it has no name."""
        return self._fold.name if self._fold else ""
