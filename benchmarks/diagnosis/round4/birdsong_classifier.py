"""One training step of a small convolutional classifier for bird call spectrograms."""

import os

import jax
import jax.numpy as jnp
import optax

SPECIES = 24


def make_model():
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras

    spectrogram = keras.Input((48, 64, 1))
    x = spectrogram
    for width in (16, 32, 64):
        x = keras.layers.Conv2D(width, 3, strides=2, padding="same", use_bias=False)(x)
        x = keras.layers.BatchNormalization()(x)
        x = keras.layers.Activation("relu")(x)
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(spectrogram, keras.layers.Dense(SPECIES)(x))


def build():
    model = make_model()
    optimiser = optax.adamw(1e-3)

    def loss(weights, statistics, clips, species):
        logits, statistics = model.stateless_call(weights, statistics, clips, training=True)
        return optax.softmax_cross_entropy_with_integer_labels(logits, species).mean(), statistics

    def train_step(weights, statistics, opt_state, clips, species):
        (value, statistics), grads = jax.value_and_grad(loss, has_aux=True)(weights, statistics, clips, species)
        updates, opt_state = optimiser.update(grads, opt_state, weights)
        return optax.apply_updates(weights, updates), statistics, opt_state, value

    weights = [v.value for v in model.trainable_variables]
    statistics = [v.value for v in model.non_trainable_variables]
    clips = jax.random.normal(jax.random.key(0), (8, 48, 64, 1))
    return train_step, (weights, statistics, optimiser.init(weights), clips, jnp.arange(8))
