"""An exception as the user should read it: their frames, and what to do."""

from __future__ import annotations

import dataclasses
import os
import sys
import traceback

from jaxlat.host.places import ownership, shorten
from jaxlat.host.redaction import clip
from jaxlat.protocol.entry import RELEASE_MARKER
from jaxlat.protocol.events import StackFrame, TaskFailed
from jaxlat.worker.errors import CannotReplay, NeedsLibrary, UsageError

_MESSAGE_LIMIT = 4000
_FRAME_LIMIT = 20


def describe(error: BaseException) -> TaskFailed:
    ownership.note_libraries()
    frames = [f for f in traceback.extract_tb(error.__traceback__) if ownership.is_users(f.filename)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    kept = (
        StackFrame(shorten(frame.filename), frame.lineno or 0, frame.name, clip(frame.line or "", 200))
        for frame in frames[-_FRAME_LIMIT:]
    )
    return dataclasses.replace(_classify(error), frames=tuple(kept))


def _classify(error: BaseException) -> TaskFailed:
    if isinstance(error, UsageError):
        return TaskFailed("error", str(error), usage=True)
    if isinstance(error, CannotReplay):
        return TaskFailed("error", clip(f"It cannot be replayed: {error}.", _MESSAGE_LIMIT))
    if isinstance(error, NeedsLibrary):
        said = "An operation of this program needs a CUDA library, so it compiles only on a real GPU."
        return TaskFailed("error", clip(f"{said}\n{error}", _MESSAGE_LIMIT))
    try:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        text = type(error).__name__
    text = clip(text, _MESSAGE_LIMIT)
    if isinstance(error, SystemExit):
        return TaskFailed("crashed", f"The code called sys.exit({error.code!r}).")
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in text or "Out of memory" in text:
        return TaskFailed("out-of-memory", text)
    if isinstance(error, ModuleNotFoundError):
        hint = f"It is not installed for {sys.executable}. To use your own environment, add --python PATH."
        if os.path.exists(os.path.join(sys.prefix, RELEASE_MARKER)):
            hint = "Add its package to the environments of --jax with --with PACKAGE."
        return TaskFailed("error", f"{text}\n{hint}", usage=True)
    return TaskFailed("error", text)
