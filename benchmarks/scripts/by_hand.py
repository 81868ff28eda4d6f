"""One point of the main job as a user would measure it: eager initialisation and a stopwatch."""

import sys
import time

import jax
from flax import nnx

from jaxlat.models import srgan

blocks, executions = map(int, sys.argv[1:])
srgan.SHAPE_ONLY = nnx.initializers.lecun_normal()  # Flax's default.
rngs = nnx.Rngs(0)
models = srgan.Generator(blocks, 64, False, rngs), srgan.Discriminator(False, rngs)
images = jax.random.normal(rngs(), (32, 22, 22, 3))
graph, params, state = nnx.split(models, lambda path, v: path[0] == 0 and isinstance(v, nnx.Param), ...)


def loss(params, state, images):
    models = nnx.merge(graph, params, state, copy=True)
    return srgan.loss(*models, images), nnx.state(models, nnx.BatchStat)


def stopwatch(name, action):
    started = time.perf_counter()
    result = action()
    print(name, time.perf_counter() - started)
    return result


traced = stopwatch("trace", lambda: jax.jit(jax.value_and_grad(loss, has_aux=True)).trace(params, state, images))
compiled = stopwatch("compile", stopwatch("lower", traced.lower).compile)
for _ in range(executions):
    stopwatch("run", lambda: jax.block_until_ready(compiled(params, state, images)))
