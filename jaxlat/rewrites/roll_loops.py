"""`jaxlat.roll`. Whichever function it is given, the whole program is rolled, so the paste makes what is measured."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxlat.host.cells import spell_place
from jaxlat.protocol.common import Location
from jaxlat.protocol.facts import ChangeMade
from jaxlat.rewrites import Rewrite
from jaxlat.worker.errors import NotApplicable

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace


def _paste(function: tuple[str, Location] | None) -> str:
    if function is None:
        return "import jaxlat\n# fn stands for the function that is jitted\nfn = jaxlat.roll(fn)"
    name, at = function
    return f"import jaxlat\n# As the last decorator of {name}, at {spell_place(at.file, at.line)}:\n@jaxlat.roll"


def _tracing(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    from jaxlat.worker import compat
    from jaxlat.worker.compat import binding
    from jaxlat.worker.rewriting import roll, wrapping

    traced = trace(program)
    rolled = roll.mark(binding.jaxpr_to_lower(compat.jax_stage(traced.stage)))
    if rolled.jaxpr is None:
        raise NotApplicable(rolled.why_not)
    loops = sorted(rolled.loops, key=lambda loop: -loop.spared)
    function = next(filter(None, map(wrapping.function_around, loops)), None)
    return traced, ChangeMade(_paste(function), wrapping.loop_line(loops[0]))


def _in_script(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    traced, change = _tracing(program, trace)
    if change.at is None:
        raise NotApplicable("no code of yours runs inside this jit, so you have nothing to decorate")
    return traced, change


REWRITE = Rewrite(
    "roll-loops",
    "Rolling the loops",
    ("unrolled-loop", "python-iteration", "indexed-updates", "repeated-block", "repeated-calls"),
    _tracing,
    in_script=_in_script,
    wraps=True,
)
