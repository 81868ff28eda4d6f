"""Whether a process that has this one's XLA_FLAGS can compile. XLA ends the process on a flag that it does not know."""

import jax

from jaxlat.probes.expecting import X, expect


def compiles() -> None:
    expect("the result", float(jax.jit(lambda x: (x + x).sum())(X)), 6.0)


PROBES = {"flags": compiles}
