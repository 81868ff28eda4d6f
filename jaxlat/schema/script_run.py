"""A script's one run, as the reports that are made from its capture tell of it."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from jaxlat.protocol.records import XlaStep
from jaxlat.schema.base import Model
from jaxlat.schema.wall_time import WallTime


class CapturedProgram(Model):
    """One compile, or one load from the persistent cache."""

    id: str
    """The program's name. The second of that name is `name#2`, and so on."""
    name: str
    function: str | None = None
    file: str | None = None
    line: int | None = None
    """The line of its row under `watch`."""
    call_file: str | None = None
    call_line: int | None = None
    eager: bool = False
    own_jit: bool = False
    """Whether the user's own `jax.jit` makes it, which can take compiler options."""
    runnable: bool = False
    """Whether it can be run on made-up inputs."""
    rewritable: bool = False
    """Whether `fix` could make it again, with a rewrite."""
    storable: bool = True
    cached: bool = False
    finished: bool = True
    trace_seconds: NonNegativeFloat = 0.0
    lower_seconds: NonNegativeFloat = 0.0
    compile_seconds: NonNegativeFloat = 0.0
    stem: Annotated[str, Field(pattern=r"^[0-9a-f-]{1,64}$")] | None = None
    """The name of its files, without their suffixes."""
    refusal: str | None = None
    """Why it cannot be replayed."""

    @property
    def seconds(self) -> float:
        return self.trace_seconds + self.lower_seconds + self.compile_seconds

    @property
    def is_made_by_a_library(self) -> bool:
        """Whether a library makes this function. It then has no line of its own, and goes by the line that calls it."""
        return not self.own_jit and (self.file, self.line) == (self.call_file, self.call_line)


class Unfinished(Model):
    """A stage that was going on when the script ended."""

    name: str
    stage: str
    seconds: float
    file: str | None = None
    line: int | None = None
    xla: XlaStep | None = None


class ScriptRun(WallTime):
    script: str
    wall_seconds: float
    exit_code: int | None = None
    ended_quiet: bool = False
    compiles: int = 0
    programs: list[CapturedProgram] = []
    """The costliest, and any that cannot be replayed."""
    unfinished: list[Unfinished] = []
    problems: list[str] = []
    notes: list[str] = []
    outline: str | None = None
