"""Store the arrays that a loop goes over as one, with their optimizer's state, as a scan over layers does."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from jaxlat.host.cells import spell_place
from jaxlat.protocol.facts import ChangeMade
from jaxlat.rewrites import Rewrite

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace

_PATTERNS = {
    "flax.nnx": (
        "keys = jax.random.split(rngs.params(), {count})\n"
        "layers = nnx.vmap(lambda key: Layer(rngs=nnx.Rngs(key)))(keys)",
        "x = nnx.scan(\n    lambda x, layer: layer(x), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry\n)(x, layers)",
    ),
    "flax.linen": (
        'Layers = nn.scan(\n    Layer, variable_axes={{"params": 0}}, split_rngs={{"params": True}}, length={count}\n)',
        "x, _ = Layers()(x, None)  # Layer takes (x, _) and returns (x, None)",
    ),
    "jax": (
        "layers = jax.tree.map(lambda *leaves: jnp.stack(leaves), *layers)",
        "x, _ = jax.lax.scan(lambda x, layer: (apply(layer, x), None), x, layers)",
    ),
}
"""For the first of these that the target has imported."""


def _tracing(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    from jaxlat.worker.rewriting import stacking, wrapping

    stacked = stacking.Stacked(program, trace)
    loops = [loop for loop in stacked.rolled if loop.sequential]
    if not loops:
        paste = f"# A pattern to adapt. Keep these {stacked.layers} arrays as one from the start, and index it:"
        return stacked.traced, ChangeMade(f"{paste}\nstacked = jnp.stack(arrays)", None)
    line = wrapping.loop_line(max(loops, key=lambda loop: loop.spared))
    making, using = next(lines for module, lines in _PATTERNS.items() if module in sys.modules)
    where = f" at {spell_place(line.file, line.line)}" if line else ""
    lines = [
        f"# A pattern to adapt. Where the {stacked.layers} layers are made:",
        making.format(count=stacked.layers),
        f"# In place of the loop{where}:",
        using,
        "# If your optimizer uses each leaf's norm, like LAMB, vmap it over the layers.",
    ]
    return stacked.traced, ChangeMade("\n".join(lines), line)


REWRITE = Rewrite(
    "stack-layers",
    "Storing the repeated arrays stacked",
    ("unrolled-loop", "repeated-block", "many-leaves"),
    _tracing,
    by_hand=True,
    wraps=True,
    includes=("roll-loops",),
)
