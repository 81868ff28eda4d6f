"""Print the seconds of recurrent's first gradient, as it is or with the line that `fix` gives."""

import sys
import time

import jax
from flax import nnx

import jaxlat
from jaxlat.models import recurrent

jax.jit(jax.grad(lambda x: x * x))(1.0)
built = recurrent.build()
loss = jaxlat.roll(built["fn"]) if sys.argv[1] == "rolled" else built["fn"]
started = time.perf_counter()
jax.block_until_ready(nnx.jit(nnx.value_and_grad(loss))(*built["args"]))
print(time.perf_counter() - started)
