"""An SRGAN's generator, differentiated through its discriminator."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxlat.models.weights import SHAPE_ONLY, create_all, module_list, normal, stacked

WIDTHS = (3, 64, 64, 128, 128, 256, 256, 512, 512)


def conv(side: int, inputs: int, outputs: int, rngs: nnx.Rngs, stride: int = 1) -> nnx.Conv:
    return nnx.Conv(inputs, outputs, (side, side), stride, padding=side // 2, kernel_init=SHAPE_ONLY, rngs=rngs)


def prelu(activations: bool) -> Any:
    return nnx.PReLU() if activations else identity


def identity(x: jax.Array) -> jax.Array:
    return x


def pixel_shuffle(x: jax.Array) -> jax.Array:
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height, width, 2, 2, channels // 4)
    return x.transpose(0, 1, 3, 2, 4, 5).reshape(batch, 2 * height, 2 * width, channels // 4)


class ResidualBlock(nnx.Module):
    def __init__(self, channels: int, activations: bool, rngs: nnx.Rngs) -> None:
        self.conv1 = conv(3, channels, channels, rngs)
        self.norm1 = nnx.BatchNorm(channels, rngs=rngs)
        self.activation = prelu(activations)
        self.conv2 = conv(3, channels, channels, rngs)
        self.norm2 = nnx.BatchNorm(channels, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        y: jax.Array = self.conv1(x)
        y = self.activation(self.norm1(y))
        y = self.conv2(y)
        y = self.norm2(y)
        return x + y


class Upsample(nnx.Module):
    def __init__(self, channels: int, activations: bool, rngs: nnx.Rngs) -> None:
        self.conv = conv(3, channels, 4 * channels, rngs)
        self.activation = prelu(activations)

    def __call__(self, x: jax.Array) -> Any:
        return self.activation(pixel_shuffle(self.conv(x)))


class Generator(nnx.Module):
    def __init__(self, blocks: int, channels: int, activations: bool, rngs: nnx.Rngs) -> None:
        self.head = conv(9, 3, channels, rngs)
        self.activation = prelu(activations)
        self.blocks = module_list([ResidualBlock(channels, activations, rngs) for _ in range(blocks)])
        self.conv = conv(3, channels, channels, rngs)
        self.norm = nnx.BatchNorm(channels, rngs=rngs)
        self.upsample = module_list([Upsample(channels, activations, rngs) for _ in range(2)])
        self.tail = conv(9, channels, 3, rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        x = skip = self.activation(self.head(x))
        if isinstance(self.blocks, ResidualBlock):
            x = nnx.scan(lambda x, block: block(x), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry)(x, self.blocks)
        else:
            for block in self.blocks:
                x = block(x)
        x = self.conv(x)
        x = skip + self.norm(x)
        for stage in self.upsample:
            x = stage(x)
        return jax.nn.sigmoid(self.tail(x))


class Discriminator(nnx.Module):
    def __init__(self, activations: bool, rngs: nnx.Rngs) -> None:
        self.activations = activations
        self.convs = module_list([conv(3, a, b, rngs, 1 + i % 2) for i, (a, b) in enumerate(pairwise(WIDTHS))])
        self.norms = module_list([nnx.BatchNorm(width, rngs=rngs) for width in WIDTHS[2:]])
        self.hidden = conv(1, WIDTHS[-1], 1024, rngs)
        self.score = conv(1, 1024, 1, rngs)

    def leaky(self, x: jax.Array) -> jax.Array:
        return jax.nn.leaky_relu(x, 0.2) if self.activations else x

    def __call__(self, x: jax.Array) -> jax.Array:
        for i, layer in enumerate(self.convs):
            x = layer(x)
            if i > 0:
                x = self.norms[i - 1](x)
            x = self.leaky(x)
        x = jnp.mean(x, axis=(1, 2), keepdims=True)
        return self.score(self.leaky(self.hidden(x)))


def loss(generator: Generator, discriminator: Discriminator, images: jax.Array) -> jax.Array:
    return jnp.sum(discriminator(generator(images)))


def build(
    blocks: int = 5,
    channels: int = 64,
    batch: int = 32,
    size: int = 22,
    activations: bool = False,
    loop: str = "unrolled",
) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    images = normal(rng, batch, size, size, 3)
    makers = partial(Discriminator, activations), partial(Generator, blocks, channels, activations)
    discriminator, generator = create_all(makers, rng)
    if loop == "scan" and blocks > 0:
        generator.blocks = stacked(list(generator.blocks))
    return {
        "fn": loss,
        "args": (generator, discriminator, images),
        "optimizer": optax.adam(1e-4),
        "mode": "pullback",
        "batch": [2],
    }
