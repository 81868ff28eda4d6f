"""Active learning of alloy hardness: fit a surrogate, test its best guesses, and fit again."""

import os
import sys

import numpy as np

os.environ["KERAS_BACKEND"] = "jax"
import keras

ROUNDS = 8
BATCH = 32


def hardness(recipes):
    return 4 * recipes[:, 0] * recipes[:, 1] + np.sin(5 * recipes[:, 2]) - recipes[:, 3]


def propose(rng, count):
    return rng.dirichlet(np.ones(6), count).astype(np.float32)


def surrogate():
    hidden = [keras.layers.Dense(32, activation="gelu") for _ in range(3)]
    return keras.Sequential([keras.Input((6,)), *hidden, keras.layers.Dense(1)])


def main(fixed):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model = surrogate()
    model.compile(optimizer=keras.optimizers.Adam(1e-2), loss="mse")
    tested = propose(rng, 2 * BATCH)
    for campaign in range(ROUNDS):
        rate = 1e-2 * 0.9**campaign
        model.optimizer.learning_rate.assign(rate)
        if not fixed:
            model.compile(optimizer=model.optimizer, loss="mse")
        model.fit(tested, hardness(tested), batch_size=BATCH, epochs=3, verbose=0)
        candidates = propose(rng, 256)
        predicted = model.predict_on_batch(candidates)[:, 0]
        tested = np.concatenate([tested, candidates[np.argsort(predicted)[-BATCH:]]])
    print(f"hardest alloy found: {hardness(tested).max():.3f}")


if __name__ == "__main__":
    main("--fixed" in sys.argv)
