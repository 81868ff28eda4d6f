"""An exception as the user should read it: their frames, and what to do."""

from __future__ import annotations

import dataclasses
import os
import sys
import traceback

from jaxlat.host import source_code
from jaxlat.host.places import ownership, shorten
from jaxlat.host.redaction import clip
from jaxlat.protocol.entry import RELEASE_MARKER
from jaxlat.protocol.events import StackFrame, TaskFailed
from jaxlat.worker.errors import Absent, CannotReplay, FeatureUnavailable, NeedsLibrary, OwnFault, UsageError
from jaxlat.worker.process import error_text

_MESSAGE_LIMIT = 4000
_FRAME_LIMIT = 20
_WORKER = os.path.dirname(os.path.dirname(__file__))
_OWN_FOLDERS = tuple(os.path.join(_WORKER, name, "") for name in ("compat", "profiling", "rewriting", "watching"))
"""The rest of the worker calls the user's functions, so an error that is raised there may be the user's."""
_PROGRAMMING_ERRORS = (AssertionError, AttributeError, ImportError, LookupError, NameError, TypeError)


def describe(error: BaseException) -> TaskFailed:
    ownership.note_libraries()
    frames = [f for f in traceback.extract_tb(error.__traceback__) if ownership.is_users(f.filename)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    kept = (
        StackFrame(
            shorten(frame.filename),
            frame.lineno or 0,
            frame.name,
            source_code.quote(frame.filename, frame.lineno or 0).strip(),
        )
        for frame in frames[-_FRAME_LIMIT:]
    )
    return dataclasses.replace(_classify(error), frames=tuple(kept))


def _own_fault(error: BaseException) -> str | None:
    """What to say of an error that jaxlat's own code is to blame for."""
    if isinstance(error, OwnFault):
        error = error.__cause__ or error
    else:
        raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
        if not (isinstance(error, _PROGRAMMING_ERRORS) and raised_in.startswith(_OWN_FOLDERS)):
            return None
    ours = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(_WORKER)]
    where = f"{shorten(ours[-1].filename)}:{ours[-1].lineno}"
    jax = getattr(sys.modules.get("jax"), "__version__", "unknown")
    return f"jaxlat itself failed, at {where}, on JAX {jax}. Please report it.\n{type(error).__name__}: {error}"


def _classify(error: BaseException) -> TaskFailed:
    if isinstance(error, UsageError):
        return TaskFailed("error", str(error), usage=True, absent=isinstance(error, Absent))
    if isinstance(error, FeatureUnavailable):
        return TaskFailed("error", str(error))
    if (fault := _own_fault(error)) is not None:
        return TaskFailed("error", clip(fault, _MESSAGE_LIMIT))
    if isinstance(error, CannotReplay):
        return TaskFailed("error", clip(f"It cannot be replayed: {error}.", _MESSAGE_LIMIT))
    if isinstance(error, NeedsLibrary):
        said = "An operation of this program needs a CUDA library, so it compiles only on a real GPU."
        return TaskFailed("error", clip(f"{said}\n{error}", _MESSAGE_LIMIT))
    try:
        whole = clip(str(error), _MESSAGE_LIMIT)
    except Exception:
        whole = ""
    if (message := error_text.public_part(error, whole)) != whole:
        print(f"jaxlat: the report hides a part of this {type(error).__name__}: {whole}", file=sys.stderr)
    if isinstance(error, SystemExit):
        return TaskFailed("crashed", f"The code called sys.exit({message}).")
    text = f"{type(error).__name__}: {message}".removesuffix(": ")
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in whole or "Out of memory" in whole:
        return TaskFailed("out-of-memory", text)
    if isinstance(error, ModuleNotFoundError):
        hint = f"It is not installed for {sys.executable}. To use your own environment, add --python PATH."
        if os.path.exists(os.path.join(sys.prefix, RELEASE_MARKER)):
            hint = "Add its package to the environments of --jax with --with PACKAGE."
        return TaskFailed("error", f"{text}\n{hint}", usage=True)
    return TaskFailed("error", text)
