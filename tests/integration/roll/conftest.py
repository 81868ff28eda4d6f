import jax
import numpy as np
import pytest

import jaxlat
from jaxlat.worker import compat
from jaxlat.worker.program import jaxprs


class Rolling:
    """A function beside its rolled form."""

    def __init__(self, function, *args):
        self.function, self.args, self.rolled = function, args, jaxlat.roll(function)

    def primitives(self):
        found = jaxprs.innermost_first(jax.make_jaxpr(self.rolled)(*self.args))
        return [equation.primitive.name for closed in found for equation in compat.open_jaxpr(closed).eqns]

    @property
    def scans(self):
        return self.primitives().count("scan")

    def agrees(self, transform=lambda function: function):
        expected, actual = transform(self.function)(*self.args), jax.jit(transform(self.rolled))(*self.args)
        assert jax.tree.structure(actual) == jax.tree.structure(expected)
        for found, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
            assert (found.dtype, found.weak_type) == (wanted.dtype, wanted.weak_type)
            np.testing.assert_allclose(np.asarray(found, float), np.asarray(wanted, float), rtol=1e-4, atol=1e-5)
        return True


@pytest.fixture
def rolling():
    return Rolling
