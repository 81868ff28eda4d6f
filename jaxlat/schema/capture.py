"""The index of a capture's folder."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from jaxlat import __version__
from jaxlat.schema.base import Model
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.watch import WatchReport

CAPTURE_VERSION = 1


class CaptureIndex(Model):
    capture: Literal[1] = 1
    jaxlat: str = __version__
    run: WatchReport
    programs: list[CapturedProgram]
    """In the order of their compiles."""
    files: dict[Annotated[str, Field(pattern=r"^[0-9a-f-]{1,64}\.[a-z]{1,8}$")], str] = {}
    """The SHA-256 of each file in `programs/`."""
    overhead_seconds: NonNegativeFloat = 0.0
    """What capturing added to the run."""
    startup_waiting_seconds: NonNegativeFloat = 0.0
    """The part of the start-up that was spent waiting for results."""
