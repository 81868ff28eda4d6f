"""Flax's NNX, which does not import on every release of JAX. Where it does not, a test that uses it is skipped.

So is a test that has `nnx` in its name, for those that use it in another process.
"""

import pytest

REASON = "Flax's NNX does not import on this JAX."


class _Skipping:
    Module = Variable = object

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip(REASON)


try:
    from flax import nnx

    NNX_WORKS = True
except ImportError:
    nnx, NNX_WORKS = _Skipping(), False

needs_nnx = pytest.mark.skipif(not NNX_WORKS, reason=REASON)
