"""The rewrites that `fix` tries. `jaxlat.worker.rewriting` has the code that applies each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

CONSTANTS_VARIABLE = "JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS"
CONSTANTS_OPTION_SINCE = (0, 8, 1)
"""Earlier releases have the option too, but raise a TypeError under it."""


@dataclass(frozen=True)
class Rewrite:
    doing: str
    """What it does, worded as the subject of a sentence."""
    codes: tuple[str, ...]
    """The findings of `explain` that call for it."""
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that a worker needs to apply it."""
    by_hand: bool = False
    """Whether the user must restructure code, and cannot just paste."""
    includes: tuple[str, ...] = ()


REWRITES = {
    "constants-to-arguments": Rewrite(
        "Passing the captured arrays as arguments",
        ("captured-constants", "folded-constant"),
        variables={CONSTANTS_VARIABLE: "1"},
    ),
    "scan-unroll": Rewrite("Not unrolling the scan", ("scan-unroll",)),
    "roll-loops": Rewrite(
        "Rolling the loops",
        ("unrolled-loop", "python-iteration", "indexed-updates", "repeated-block", "repeated-calls"),
    ),
    "stack-layers": Rewrite(
        "Storing the repeated arrays stacked",
        ("unrolled-loop", "repeated-block", "many-leaves"),
        by_hand=True,
        includes=("roll-loops",),
    ),
}
"""They are applied in this order. Those that work on the whole program come last."""


def combined(names: Iterable[str]) -> list[str] | None:
    """Puts rewrites in the order in which they are applied. Returns `None` if one of them includes another."""
    chosen = sorted(names, key=list(REWRITES).index)
    if any(name in REWRITES[other].includes for name in chosen for other in chosen):
        return None
    return chosen


def every_combination(names: Sequence[str]) -> tuple[str, ...]:
    """Returns the single rewrites first, and then the groups of them, joined by `+`."""
    groups = (group for size in range(len(names)) for group in itertools.combinations(names, size + 1))
    return tuple("+".join(ordered) for ordered in map(combined, groups) if ordered)
