"""Print the seconds of a plain first call of a workload's pullback, in a process that has compiled before.

With a number of blocks, the clock stops when the call returns, which is before the program has run.
"""

import gc
import importlib
import os
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx


def pullback(workload, *parameters):
    built = importlib.import_module(f"jaxlat.models.{workload}").build(*parameters)
    model, *others = built["args"]
    graph, params, state = nnx.split(model, nnx.Param, ...)

    def loss(params, state, others):
        model = nnx.merge(graph, params, state, copy=True)
        others = jax.tree.map(lambda x: x, others)  # Copies that this trace may update.
        value = built["fn"](model, *others)
        modules = [x for x in (model, *others) if isinstance(x, nnx.Module)]
        return value, nnx.state(modules, nnx.BatchStat)

    arguments = jax.block_until_ready(jax.device_put((params, state, others)))
    return jax.jit(jax.value_and_grad(loss, has_aux=True)), arguments


if __name__ == "__main__":
    jax.jit(jax.grad(lambda x: jnp.sum(x * x)))(np.ones(3, np.float32)).block_until_ready()
    workload, *blocks = sys.argv[1:]
    fn, arguments = pullback(workload, *map(int, blocks))
    jax.clear_caches()
    gc.collect()
    started = time.perf_counter()
    outputs = fn(*arguments)
    if not blocks:
        jax.block_until_ready(outputs)
    print(time.perf_counter() - started, flush=True)
    os._exit(0)
