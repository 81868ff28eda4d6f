"""Print the seconds of a plain first call of a workload's pullback, in a process that has compiled before."""

import gc
import importlib
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

jax.jit(jax.grad(lambda x: jnp.sum(x * x)))(np.ones(3, np.float32)).block_until_ready()
built = importlib.import_module(f"jaxlat.models.{sys.argv[1]}").build()
model, *others = built["args"]
graph, params, state = nnx.split(model, nnx.Param, ...)


def loss(params, state, others):
    model = nnx.merge(graph, params, state, copy=True)
    others = jax.tree.map(lambda x: x, others)  # Copies that this trace may update.
    value = built["fn"](model, *others)
    modules = [x for x in (model, *others) if isinstance(x, nnx.Module)]
    return value, nnx.state(modules, nnx.BatchStat)


arguments = jax.block_until_ready(jax.device_put((params, state, others)))
jax.clear_caches()
gc.collect()
started = time.perf_counter()
jax.block_until_ready(jax.jit(jax.value_and_grad(loss, has_aux=True))(*arguments))
print(time.perf_counter() - started)
