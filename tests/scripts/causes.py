"""One recompile of every kind. A comment after a call gives its program, cause and argument."""

import dataclasses
import functools
import gc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

x, y = np.ones(3, np.float32), np.ones(4, np.float32)
device = jax.devices()[0]


class Hostile:
    def __repr__(self):
        raise SystemExit("repr was called")

    __str__ = __repr__


@dataclasses.dataclass(frozen=True)
class Config:
    depth: int
    name: str = "long " * 1000

    __repr__ = Hostile.__repr__


class Layer(eqx.Module):
    w: np.ndarray
    scale: int = eqx.field(static=True)


def plain_jit():
    @jax.jit
    def step(batch):
        return jax.tree.map(jnp.sin, batch)

    step({"a": x})
    step({"a": y})  # step shape batch['a']
    step({"a": y.astype(np.int32)})  # step dtype batch['a']
    step({"a": x, "b": x})  # step structure batch
    step({"a": jax.device_put(x, device)})  # step placement batch['a']
    with jax.default_matmul_precision("highest"):
        step({"a": x})  # step context jax_default_matmul_precision
    step.clear_cache()
    step({"a": y})  # step cache-cleared None

    @jax.jit
    def scale(rate):
        return 2 * rate

    scale(1.0)
    scale(np.float32(1))  # scale weak-type rate

    @functools.partial(jax.jit, static_argnums=1, static_argnames="tag")
    def configured(x, config, tag=None):
        return x * config.depth

    configured(x, Config(1), tag=Hostile())
    configured(x, Config(1), tag=Hostile())  # configured static-value tag
    configured(x, Config(1))  # configured structure (arguments)
    configured(x, Config(2))  # configured static-value config.depth

    for _ in range(2):
        jax.jit(lambda x: -x)(x)  # <lambda> new-function None


def staged():
    @jax.jit
    def ahead(x):
        return x + 1

    ahead.lower(x).compile()
    ahead.lower(y).compile()  # ahead shape x


def transformed():
    @jax.jit
    def energy(x):
        return jnp.sum(x**2)

    energy(x)
    jax.grad(energy)(x)
    jax.vmap(energy)(np.ones((2, 3), np.float32))
    jax.vmap(energy)(np.ones((5, 3), np.float32))  # energy shape x
    jax.grad(energy)(y)  # energy shape x


def under_nnx():
    try:
        from flax import nnx
    except ImportError:
        return

    class Net(nnx.Module):
        def __init__(self, scale):
            self.w, self.scale = nnx.Param(x), scale

    @nnx.jit
    def apply(net, x):
        return net.w[...].sum() * net.scale * x

    apply(Net(2), x)
    apply(Net(2), y)  # apply shape x
    apply(Net(3), y)  # apply static-value net.scale
    apply(Net(3), 1.0)  # apply shape x
    apply(Net(3), np.float32(1))  # apply weak-type x
    nnx.jit(apply.fun)(Net(2), x)  # apply new-function None
    jax.clear_caches()
    apply(Net(2), y)  # apply cache-cleared None


def under_equinox():
    @eqx.filter_jit
    def forward(layer, count, activation):
        return activation(layer.w * layer.scale * count)

    forward(Layer(x, 1), 1, jnp.sin)
    forward(Layer(y, 1), 1, jnp.sin)  # forward shape layer.w
    forward(Layer(y, 2), 1, jnp.sin)  # forward static-value layer.scale
    forward(Layer(y, 2), 5, jnp.sin)  # forward static-value count
    first, second = (lambda x: x for _ in range(2))
    forward(Layer(y, 2), 5, first)  # forward static-value activation
    forward(Layer(y, 2), 5, second)  # forward new-function activation
    for _ in range(2):
        eqx.filter_jit(lambda x: x)(x)  # <lambda> new-function None


def eager_control_flow():
    def body(carry, item):
        return carry + item, None

    jax.lax.scan(body, 0.0, x)
    jax.lax.scan(body, 0.0, y)  # scan shape xs
    jax.lax.scan(body, 0.0, y, reverse=True)  # scan static-value reverse
    for _ in range(2):
        jax.lax.scan(lambda c, i: (c * i, None), 1.0, x)  # scan new-function None
    for _ in range(2):
        jax.lax.cond(True, lambda x: x, lambda x: -x, x)  # cond new-function None

    def going(value):
        return value.sum() < 9

    def grow(value):
        return value + 1

    jax.lax.while_loop(going, grow, x)
    jax.lax.while_loop(going, grow, x.astype(np.int32))  # while dtype init_val

    def count(i, total):
        return total + i

    jax.lax.fori_loop(0, 3, count, 0)
    jax.lax.fori_loop(0, 4, count, 0)  # scan static-value upper


def mapped():
    def double(x):
        return 2 * x

    spread = jax.pmap(double)
    spread(x[None])
    spread(y[None])  # _fun shape x


for part in (plain_jit, staged, transformed, under_nnx, under_equinox, eager_control_flow, mapped):
    part()


class Trainer:
    def update(self, x):
        return x + 1


trainer = Trainer()
for _ in range(2):
    jax.jit(trainer.update)(1.0)  # update new-function None
    gc.collect()
