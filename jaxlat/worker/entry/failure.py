"""An exception as the user should read it: their frames, and what to do."""

from __future__ import annotations

import os
import re
import sys
import traceback

from jaxlat.host import source_code
from jaxlat.host.places import INSTRUMENT_FOLDERS, ownership, shorten
from jaxlat.host.redaction import clip
from jaxlat.protocol.entry import RELEASE_MARKER
from jaxlat.protocol.errors import Absent, CannotReplay, FeatureUnavailable, NeedsLibrary, OwnFault, UsageError
from jaxlat.protocol.events import TaskFailed
from jaxlat.protocol.records import Failure, Frame
from jaxlat.worker.entry import error_text

_MESSAGE_LIMIT = 4000
_FRAME_LIMIT = 20
_OWN_CODE = re.compile(r"/jaxlat/(jax_compat|rolling|worker/(profiling|rewriting|watching))/[^/]+$")
"""The rest of the worker calls the user's functions, so an error that is raised there may be the user's."""
_PROGRAMMING_ERRORS = (AssertionError, AttributeError, ImportError, LookupError, NameError, TypeError)


def describe(error: BaseException) -> TaskFailed:
    ownership.note_libraries()
    frames = [f for f in traceback.extract_tb(error.__traceback__) if ownership.is_users(f.filename)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    kept = (
        Frame(
            shorten(frame.filename),
            frame.lineno or 0,
            frame.name,
            source_code.quote(frame.filename, frame.lineno or 0).strip(),
        )
        for frame in frames[-_FRAME_LIMIT:]
    )
    failed = _classify(error)
    return TaskFailed(failed.status, failed.failure.raised_in(list(kept)))


def _own_fault(error: BaseException) -> str | None:
    """Returns the message for an error that jaxlat's own code is to blame for. For any other, it returns `None`."""
    if isinstance(error, OwnFault):
        error = error.__cause__ or error
    else:
        raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
        if not (isinstance(error, _PROGRAMMING_ERRORS) and _OWN_CODE.search(raised_in)):
            return None
    ours = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(INSTRUMENT_FOLDERS)
    ]
    where = f"{shorten(ours[-1].filename)}:{ours[-1].lineno}"
    jax = getattr(sys.modules.get("jax"), "__version__", "unknown")
    return f"jaxlat itself failed, at {where}, on JAX {jax}. Please report it.\n{type(error).__name__}: {error}"


def _classify(error: BaseException) -> TaskFailed:
    if isinstance(error, UsageError):
        return TaskFailed("error", Failure(message=str(error), usage=True, absent=isinstance(error, Absent) or None))
    if isinstance(error, FeatureUnavailable):
        return TaskFailed("error", Failure(message=str(error)))
    if (fault := _own_fault(error)) is not None:
        return TaskFailed("error", Failure(message=clip(fault, _MESSAGE_LIMIT)))
    if isinstance(error, CannotReplay):
        return TaskFailed("error", Failure(message=clip(f"It cannot be replayed: {error}.", _MESSAGE_LIMIT)))
    if isinstance(error, NeedsLibrary):
        message = "An operation of this program needs a CUDA library, so it compiles only on a real GPU."
        return TaskFailed("error", Failure(message=clip(f"{message}\n{error}", _MESSAGE_LIMIT)))
    try:
        whole = clip(str(error), _MESSAGE_LIMIT)
    except Exception:
        whole = ""
    if (message := error_text.public_part(error, whole)) != whole:
        print(f"jaxlat: the report hides a part of this {type(error).__name__}: {whole}", file=sys.stderr)
    if isinstance(error, SystemExit):
        return TaskFailed("crashed", Failure(message=f"The code called sys.exit({message})."))
    text = f"{type(error).__name__}: {message}".removesuffix(": ")
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in whole or "Out of memory" in whole:
        return TaskFailed("out-of-memory", Failure(message=text))
    if isinstance(error, ModuleNotFoundError):
        hint = f"It is not installed for {sys.executable}. To use your own environment, add --python PATH."
        if os.path.exists(os.path.join(sys.prefix, RELEASE_MARKER)):
            hint = "Add its package to the environments of --jax with --with PACKAGE."
        return TaskFailed("error", Failure(message=f"{text}\n{hint}", usage=True))
    return TaskFailed("error", Failure(message=text))
