"""Comment on the long stages of the caller's own process, on standard error."""

import time

from jaxlat.measure.commentary import Commentary
from jaxlat.measure.progress import OnlyNews
from jaxlat.measure.scripts.open_programs import OpenPrograms
from jaxlat.protocol.script_events import ProfileSoFar, Sampled, ScriptEvent
from jaxlat.render.document import say


class Commenting:
    """A sink for the recorder's events."""

    def __init__(self) -> None:
        self.programs = OpenPrograms(Commentary(OnlyNews(say)))

    def __call__(self, event: ScriptEvent) -> None:
        self.programs.add(event)
        if isinstance(event, (Sampled, ProfileSoFar)):  # These come from the sampling thread, which is free to talk.
            self.programs.comment(time.monotonic())
