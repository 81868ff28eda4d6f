"""Quantile regression of a wind farm's output on the weather forecast."""

import sys

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax

STEPS = 600
LEVELS = np.array([0.1, 0.5, 0.9], np.float32)

network = hk.without_apply_rng(hk.transform(lambda weather: hk.nets.MLP([32, 32, 32, LEVELS.size])(weather)))
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(2e-3))


@jax.jit
@jax.value_and_grad
def pinball(params, weather, power):
    miss = power[:, None] - network.apply(params, weather)
    return jnp.mean(jnp.maximum(LEVELS * miss, (LEVELS - 1) * miss))


def train_step(params, opt_state, weather, power):
    loss, grads = pinball(params, weather, power)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    params = optax.apply_updates(params, updates)
    return params, opt_state, loss


def history(rng):
    weather = rng.normal(size=(STEPS, 64, 32)).astype(np.float32)
    speed = np.clip(7 + 2.5 * weather[..., 0] + rng.normal(size=(STEPS, 64)), 0, 12)
    return weather, ((speed / 12) ** 3).astype(np.float32)


def main(fixed):
    weather, power = history(np.random.default_rng(2))
    params = network.init(jax.random.key(0), weather[0])
    opt_state = optimizer.init(params)
    step = jax.jit(train_step) if fixed else train_step
    for i in range(STEPS):
        params, opt_state, loss = step(params, opt_state, weather[i], power[i])
        if (i + 1) % 300 == 0:
            print(f"step {i + 1}: pinball loss {float(loss):.4f}")


if __name__ == "__main__":
    main("--fixed" in sys.argv)
