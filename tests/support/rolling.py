"""Set a function beside its rolled form."""

import jax
import numpy as np

import jaxlat
from jaxlat.jax_compat import binding, internals, jaxprs
from jaxlat.rolling.interpreter import Interpreter


def unchanged(function):
    return function


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    """In structure, types and values. A NaN or an infinity must be one in both."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for found, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (found.shape, found.dtype, found.weak_type) == (wanted.shape, wanted.dtype, wanted.weak_type)
        wanted = np.asarray(wanted, float)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(np.asarray(found, float), wanted, rtol=rtol, atol=atol * scale)


def operations(jitted, *args):
    """The size of the program that XLA is given."""
    return jitted.lower(*args).as_text().count("stablehlo.")


class Rolling:
    def __init__(self, function, *args):
        self.function, self.args, self.rolled = function, args, jaxlat.roll(function)

    def primitives(self, transform=unchanged):
        """Of the program that is lowered."""
        written = binding.jaxpr_to_lower(jax.jit(transform(self.function)).trace(*self.args))
        found = jaxprs.innermost_first(Interpreter().rewrite(written) or written)
        return [equation.primitive.name for closed in found for equation in internals.open_jaxpr(closed).eqns]

    @property
    def scans(self):
        return self.primitives().count("scan")

    def agrees(self, transform=unchanged):
        assert_same(*(jax.jit(transform(function))(*self.args) for function in (self.rolled, self.function)))
        return True

    def shrinks(self, transform=unchanged):
        rolled, plain = (operations(jax.jit(transform(f)), *self.args) for f in (self.rolled, self.function))
        return rolled < plain
