"""Find the loop that a long trace is in, by looking at its stack again and again."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

import jax

from jaxlat.host.libraries import BUILT_ON_JAX
from jaxlat.host.places import ownership, shorten
from jaxlat.jax_compat import provenance
from jaxlat.protocol.profile import OpenLoop
from jaxlat.protocol.records import Location
from jaxlat.worker.profiling.source_text import SourceText

_LEAST_LOOKS = 5
_IN_JAX = 0.25
"""A loop counts as one that calls JAX if JAX is on its stack in this share of the looks."""


@dataclass
class _InLoop:
    """A frame of the user's that has been in one loop at every look since `since`."""

    loop: int
    since: float
    offset: int
    callee: FrameType | None
    looks: int = 1
    looks_in_jax: int = 0
    rounds: int = 0
    """How often it was seen to have begun the loop's body again. The true number may be far higher."""


class LoopFinder:
    """It holds frames, so that no new frame can pass for one of them. Drop it when the trace ends."""

    def __init__(self, text: Callable[[str], SourceText]) -> None:
        self._text = text
        self._frames: dict[FrameType, _InLoop] = {}

    def look(self, innermost: FrameType) -> None:
        if jax.config.values["jax_check_tracer_leaks"]:  # It would take the tracers of held frames for leaks.
            return
        frames, callee, in_jax = {}, None, False
        for frame in _being_traced(innermost):
            package = ownership.package_of(frame.f_code.co_filename)
            in_jax = in_jax or package in BUILT_ON_JAX
            if package == "" and (loops := self._text(frame.f_code.co_filename).loops.get(frame.f_lineno)):
                frames[frame] = self._updated(frame, loops[0], callee, in_jax)
            callee = frame
        self._frames = frames

    def _updated(self, frame: FrameType, loop: int, callee: FrameType | None, in_jax: bool) -> _InLoop:
        seen = self._frames.get(frame)
        if seen is None or seen.loop != loop:
            return _InLoop(loop, time.monotonic(), frame.f_lasti, callee)
        seen.looks += 1
        seen.looks_in_jax += in_jax
        seen.rounds += frame.f_lasti < seen.offset or (frame.f_lasti == seen.offset and callee is not seen.callee)
        seen.offset, seen.callee = frame.f_lasti, callee
        return seen

    def found(self) -> OpenLoop | None:
        """Returns the loop that has gone round most often, or else the innermost, among those that have lasted."""
        lasting = {frame: seen for frame, seen in self._frames.items() if seen.looks >= _LEAST_LOOKS}
        if not lasting:
            return None
        frame, seen = max(lasting.items(), key=lambda entry: entry[1].rounds)
        at = Location(shorten(frame.f_code.co_filename), seen.loop)
        return OpenLoop(at, time.monotonic() - seen.since, seen.rounds, seen.looks_in_jax >= _IN_JAX * seen.looks)


def _being_traced(frame: FrameType | None) -> list[FrameType]:
    """Returns the frames inside the outermost trace, innermost first. A loop around the jitted call is left out."""
    frames: list[FrameType] = []
    inside = 0
    while frame is not None:
        if provenance.starts_jaxpr(frame.f_code):
            inside = len(frames)
        frames.append(frame)
        frame = frame.f_back
    return frames[:inside]
