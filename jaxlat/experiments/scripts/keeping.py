"""`watch --capture` and `watch --focus`: one run, and then what is asked of its programs."""

from pathlib import Path

from jaxlat.errors import InputError, JaxlatError
from jaxlat.experiments.planning.script import ScriptRequest
from jaxlat.experiments.progress import Progress
from jaxlat.experiments.scripts import running
from jaxlat.files.captures import CaptureFolder, OpenCapture
from jaxlat.runner.stop import Stop
from jaxlat.schema.watch import SavedCapture, WatchReport


def watch_and_keep(
    request: ScriptRequest, scratch: Path, progress: Progress, stop: Stop, focusing: Progress
) -> WatchReport:
    folder = None if request.capture is None else CaptureFolder(request.capture)
    try:
        capture = running.capture(request, scratch, progress, stop, portable=folder is not None)
        report = capture.index.run
        if folder is not None:
            report = report.model_copy(update={"capture": _save(folder, request, capture)})
    finally:
        if folder is not None:
            folder.abandon()
    if request.focus is None or stop:
        return report
    from jaxlat.experiments.sampling.lab import open_lab
    from jaxlat.experiments.scripts.explain import focus

    try:
        with open_lab(focusing, stop) as lab:
            return report.model_copy(update={"focus": focus(lab, request, capture)})
    except InputError as refusal:
        return report.model_copy(update={"notes": [*report.notes, f"--focus: {refusal}"]})


def _save(folder: CaptureFolder, request: ScriptRequest, capture: OpenCapture) -> SavedCapture:
    """A capture that cannot be saved does not cost the report."""
    path = str(request.capture)
    if not capture.index.programs:
        return SavedCapture(path=path, error=f"Nothing was compiled, so nothing was saved in {path}.")
    try:
        earlier = folder.keep_earlier() if capture.index.run.problems() else None
        programs = folder.save(capture, request.max_capture).programs
    except JaxlatError as error:
        return SavedCapture(path=path, error=str(error))
    refused = [program for program in programs if program.refusal]
    return SavedCapture(path=path, programs=len(programs) - len(refused), refused=refused, earlier=earlier)
