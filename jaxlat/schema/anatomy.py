"""What a diagnostic worker reports, in its own seconds. It is not saved: a report holds what is made of it."""

from dataclasses import dataclass, field

from jaxlat.schema.base import Model
from jaxlat.schema.explain import Kernel
from jaxlat.schema.report import Span


@dataclass(frozen=True)
class SourceFrame:
    file: str
    line: int
    function: str
    loops: tuple[int, ...] = ()


@dataclass
class Site:
    """See `jaxlat.worker.anatomy` for the fields."""

    chain: list[int]
    module: str = ""
    backward: bool = False
    derivatives: int = 0
    equations: int = 0
    repeats: int = 0
    calls: int = 0
    updates: int = 0
    convolution: bool = False
    foldable: float = 0.0
    trace: float = 0.0
    python_seconds: float = 0.0
    import_seconds: float = 0.0
    kernels: float = 0.0
    run: float = 0.0
    compile: float = 0.0
    frames: list[SourceFrame] = field(default_factory=list)


class Anatomy(Model):
    frames: list[SourceFrame] = []
    sites: list[Site] = []
    sources: dict[str, dict[int, str]] = {}
    derivative_loops: list[tuple[str, int]] = []
    timeline: list[Span] = []
    compile_wall: float | None = None
    passes: dict[str, float] = {}
    kernels: list[Kernel] = []
    run_kernels: list[Kernel] = []
    run_total: float | None = None
