"""What a worker is asked to do. The command line imports this too."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

MODES = ("pullback", "forward", "vjp", "backward", "step")

RELEASE_MARKER = "jaxlat-release"
"""The file that says that an environment is one of `--jax`'s, and is whole."""

EXAMPLE = """\
A target is a function that takes keyword parameters and returns (fn, args):

    def build(width: int = 64):
        def loss(weights, x):  # one floating-point output
            return jnp.mean(jnp.tanh(x @ weights) ** 2)

        # Gradients are for the first argument.
        return loss, (jnp.ones((width, width)), jnp.ones((8, width)))"""


class UsageError(Exception):
    """The request or the target is wrong, as opposed to the measurement."""


class ContractError(UsageError):
    """The target breaks its contract; the message ends with one that keeps it."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}\n\n{EXAMPLE}")


@dataclass(frozen=True)
class Job:
    task: str
    """The module of `jaxlat.worker.tasks` whose `run` does the job."""
    source: str
    """An absolute path that ends in `.py`, or a module's name."""
    function: str = "build"
    params: dict[str, Any] = field(default_factory=dict)
    mode: str | None = None
    device: str | None = None
    xla: dict[str, Any] = field(default_factory=dict)
    cache_dir: str | None = None
    """A private persistent cache to use; without one the compile is cold."""
    execute: bool = True
    runs: int | None = None
    count: bool = True
    """Counts do not vary, so one sample of a point takes them."""
    build_first: bool = False
    """Call `build` before the backend starts, for a `build` that configures it."""
    script: list[str] | None = None
    """Python's arguments for a script whose first call of `function` is the target, in place of `source`."""
    trees: tuple[str, str] | None = None
    """A repository's root, and the tree whose code this worker must import in its place."""
    jax: str | None = None
    """The release that was installed for this job, and that it must find."""
    options: dict[str, Any] = field(default_factory=dict)
    """Whatever only one task needs."""

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Job:
        return cls(**json.loads(text))
