"""`watch`: run a script, and report what it compiles. This imports little, so that the script starts at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxlat.files.folders import scratch_folder
from jaxlat.measure.progress import Control, Progress
from jaxlat.measure.scripts import running
from jaxlat.schema.redacting import redacts
from jaxlat.targets.interpreters import own_jax_warning
from jaxlat.targets.script import ScriptRequest

if TYPE_CHECKING:
    from jaxlat.schema.watch import WatchReport


@redacts
def run(request: ScriptRequest, *, control: Control | None = None, focusing: Progress | None = None) -> WatchReport:
    """Runs the script on this process's streams. `focusing` follows the workers that explain `request.focus`."""
    control = control or Control()
    request.command_line()  # It refuses a script that is not there.
    if request.runs_own_python and (warning := own_jax_warning()):
        control.progress.warn(warning)
    with scratch_folder() as scratch:
        if request.capture is None and request.focus is None:
            return running.watch(request, scratch, control.progress, control.stop)
        from jaxlat.commands.watch_capture import watch_and_capture

        return watch_and_capture(request, scratch, control.progress, control.stop, focusing or Progress())
