"""A target whose compile can be stretched by a known share, with every count the same."""

import time

import jax.numpy as jnp
import numpy as np
from jax._src import compiler

RISE = 0.0
_compile = compiler.compile_or_get_cached


def _stretched(*args, **kwargs):
    started = time.perf_counter()
    executable = _compile(*args, **kwargs)
    time.sleep(RISE * (time.perf_counter() - started))
    return executable


compiler.compile_or_get_cached = _stretched


def build():
    def layers(x):
        for width in range(3, 15):
            x = jnp.tanh(x @ jnp.ones((x.shape[1], width))) / jnp.sum(x)
        return x

    return layers, (np.ones((4, 4), np.float32),)
