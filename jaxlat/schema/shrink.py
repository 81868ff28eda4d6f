"""The report of `shrink`. Unlike the folder that it describes, it names the user's files and lines."""

from typing import Literal

from pydantic import Field

from jaxlat.protocol.features import Feature
from jaxlat.schema.base import Model
from jaxlat.schema.report import Report
from jaxlat.schema.script_run import ScriptRun

Outcome = Literal["written", "nothing-to-report", "needs-constants", "not-reproduced", "not-measured", "script-failed"]
Ending = Literal["smallest", "time-limit", "usual-limit", "stopped"]


class Measured(Model):
    """One program's size and compile time."""

    operations: int | None = None
    """These are StableHLO's. A function's count once, however often it is called."""
    compile_seconds: float | None = None
    finished: bool = True
    """If it is false, the compile was ended, and the seconds are a lower bound."""
    slow_part_seconds: float | None = None
    """For `shrunk` this is an estimate: the part's share of the profiled trial, applied to the final check."""
    good_compile_seconds: float | None = None
    """The same module's compile on the release of `--good`."""


class LineLeft(Model):
    file: str
    line: int
    operations: int


class NeededConstant(Model):
    type: str
    file: str | None = None
    line: int | None = None
    """These two give a line that uses it."""


class ShrinkReport(Report):
    """Its one point is the original program. Under `--good`, the second environment is that release's."""

    kind: Literal["shrink"] = "shrink"
    outcome: Outcome = "not-measured"
    message: str = ""
    folder: str | None = None
    """It is `None` if nothing was written."""
    good: str | None = None
    slow_part: str | None = None
    """The pass or the kernels that stay slow, in words."""
    original: Measured = Field(default_factory=Measured)
    shrunk: Measured | None = None
    checked: bool = False
    """Whether the seconds of `shrunk` are those of `repro.py` in a fresh process, and not those of a trial."""
    lines: list[LineLeft] = []
    jax_functions: list[str] = []
    """These functions of JAX's each made at least a quarter of what is left."""
    constants: list[NeededConstant] = []
    """The constants without whose own values the program is not slow."""
    trials: int = 0
    ending: Ending | None = None
    seconds: float = 0.0
    """How long the whole command took."""
    notes: list[str] = []
    script: ScriptRun | None = None

    def lacks(self, *features: Feature) -> list[str]:
        """The release of `--good` is only timed, so what it lacks does not matter."""
        return self.environments[0].lacks(*features) if self.environments else []
