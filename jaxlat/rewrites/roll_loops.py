"""`jaxlat.roll`, around each function that is differentiated, or else around the whole program."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jaxlat.host.cells import spell_place
from jaxlat.protocol.facts import ChangeMade
from jaxlat.rewrites import Rewrite
from jaxlat.worker.errors import NotApplicable

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace, Tracing
    from jaxlat.worker.rewriting.wrapping import Wrapped


def _paste(wrapped: Wrapped) -> str:
    if wrapped.name is None or wrapped.at is None:
        near = f" and leads to {spell_place(wrapped.at.file, wrapped.at.line)}" if wrapped.at else ""
        return f"# fn stands for the function that is {wrapped.use}{near}\nfn = jaxlat.roll(fn)"
    place = spell_place(wrapped.at.file, wrapped.at.line)
    if wrapped.decorated:
        return f"# As the last decorator of {wrapped.name}, at {place}:\n@jaxlat.roll"
    return f"# Right after its definition at {place}:\n{wrapped.name} = jaxlat.roll({wrapped.name})"


@contextmanager
def _applying() -> Iterator[Tracing]:
    from jaxlat.worker.rewriting import wrapping

    def tracing(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
        traced = trace(program)
        # Once the gradient's loops are rolled, what is left is mostly an optimizer's leaves, and stacking those and
        # unstacking them again costs what it saves.
        found = [*differentiated, *wrapping.roll_in_place(traced.jaxpr, only_sequential=bool(differentiated))]
        if not found:
            raise NotApplicable("no three rounds of a loop have the same operations and shapes")
        found.sort(key=lambda wrapped: -wrapped.spared)
        return traced, ChangeMade("\n".join(["import jaxlat", *dict.fromkeys(map(_paste, found))]), found[0].loop)

    with wrapping.rolling_before_differentiating() as differentiated:
        yield tracing


REWRITE = Rewrite(
    "roll-loops",
    "Rolling the loops",
    ("unrolled-loop", "python-iteration", "indexed-updates", "repeated-block", "repeated-calls"),
    _applying,
    wraps=True,
)
