"""Seeded programs with loops: exact repeats, near repeats, and loops that no scan can express."""

import random

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, ROWS = 3, 12


def with_rule(scale, reverse):
    """Functions that have the same equations whatever `scale` is, and other derivatives."""
    if reverse:
        function = jax.custom_vjp(jnp.sin)
        function.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (scale * g * jnp.cos(x),))
    else:
        function = jax.custom_jvp(jnp.sin)
        function.defjvp(lambda xs, ts: (jnp.sin(xs[0]), scale * ts[0] * jnp.cos(xs[0])))
    return function


@jax.custom_vjp
def clip_gradient(x):
    return x


clip_gradient.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -0.1, 0.1),))


@jax.jit
def with_size(a, b):
    """The second output has no finite slope where `a` is zero."""
    return jnp.sin(a + b), b * jnp.tanh(jnp.linalg.norm(a))


def chain(a, b):
    for step in range(5):
        a = jnp.tanh(a + b * step)
    return a


def grid(a, xs, t):
    for column in range(WIDTH * 2):
        a = jnp.sin(a + xs[t, column % WIDTH] * (1 + 0.1 * t - 0.2 * column))
    return a


# Each takes two vectors, a constant, the round and the inputs. All are bounded, so rounding does not grow.
OPERATIONS = {
    "add": lambda a, b, c, t, i: 0.5 * (a + b),
    "subtract": lambda a, b, c, t, i: 0.5 * (a - b),
    "product": lambda a, b, c, t, i: jnp.tanh(a * b),
    "constant": lambda a, b, c, t, i: jnp.sin(a * c),
    "literal": lambda a, b, c, t, i: jnp.cos(a + c * t),
    "table": lambda a, b, c, t, i: jnp.sin(a + np.arange(WIDTH, dtype=np.float32) * c * (t % 3)),
    "row": lambda a, b, c, t, i: jnp.tanh(a + i["xs"][t]),
    "backwards": lambda a, b, c, t, i: jnp.tanh(a * i["xs"][ROWS - 1 - t]),
    "scattered": lambda a, b, c, t, i: jnp.tanh(a - i["xs"][t * 5 % ROWS]),
    "column": lambda a, b, c, t, i: jnp.tanh(a + i["xs"].T[:, t]),
    "window": lambda a, b, c, t, i: jnp.tanh(a + i["flat"][t : t + WIDTH]),
    "chunk": lambda a, b, c, t, i: jnp.tanh(a + i["flat"][WIDTH * t : WIDTH * t + WIDTH]),
    "own slice": lambda a, b, c, t, i: jnp.tanh(b + a[t % WIDTH]),
    "growing": lambda a, b, c, t, i: jnp.tanh(a + i["flat"][: t + 1].mean()),
    "iterated": lambda a, b, c, t, i: jnp.tanh(a + i["rows"][t]),
    "layer": lambda a, b, c, t, i: jnp.tanh(i["layers"][t] @ a),
    "in turn": lambda a, b, c, t, i: jnp.tanh(i["layers"][t % 2] @ a),
    "update": lambda a, b, c, t, i: a.at[t % WIDTH].set(b[0]),
    "pad": lambda a, b, c, t, i: a * 0.5 + jax.lax.pad(b[:1], 0.0, [(t % WIDTH, WIDTH - 1 - t % WIDTH, 0)]) * 0.5,
    "noise": lambda a, b, c, t, i: jnp.sin(a + jax.random.normal(jax.random.fold_in(i["key"], t), (WIDTH,))),
    "keys": lambda a, b, c, t, i: a * jax.random.uniform(i["keys"][t], (WIDTH,)),
    "jvp": lambda a, b, c, t, i: with_rule(c, reverse=False)(a),
    "vjp": lambda a, b, c, t, i: with_rule(c, reverse=True)(a),
    "clipped": lambda a, b, c, t, i: jnp.sin(clip_gradient(i["start"]) * 4 + a),
    "steep": lambda a, b, c, t, i: jnp.sqrt(jnp.square(a) * (t % 4) / 4),
    "steep at first": lambda a, b, c, t, i: jnp.sqrt(jnp.abs(a) + 0.1 * t) / 2,
    "partly used": lambda a, b, c, t, i: with_size(a * (t > 0), b)[t == ROWS - 1],
    "library rule": lambda a, b, c, t, i: jax.nn.softplus(a) - jax.nn.sigmoid(b),
    "stop": lambda a, b, c, t, i: jax.lax.stop_gradient(a) * jnp.cos(b),
    "jit": lambda a, b, c, t, i: jax.jit(lambda a: jnp.sin(a * c + b))(a),
    "loop in jit": lambda a, b, c, t, i: jax.jit(chain)(a, b),
    "loop in cond": lambda a, b, c, t, i: jax.lax.cond(i["xs"][t, 0] > 0, chain, lambda a, b: a * c, a, b),
    "loop in scan": lambda a, b, c, t, i: jax.lax.scan(lambda a, x: (chain(a, x * c), None), a, i["xs"][:2])[0],
    "remat": lambda a, b, c, t, i: jax.checkpoint(chain)(a, b),
    "nested": lambda a, b, c, t, i: grid(a, i["xs"], t),
    "weak": lambda a, b, c, t, i: a * jnp.sin(jnp.asarray(c) + t),
    "integer": lambda a, b, c, t, i: a * ((i["count"] + t) % 3) / 2,
}


def inputs(seed):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return jnp.asarray(rng.normal(size=shape) * 0.7, jnp.float32)

    layers = [normal(WIDTH, WIDTH) for _ in range(ROWS)]
    return {"start": normal(WIDTH), "xs": normal(ROWS, WIDTH), "flat": normal(ROWS * WIDTH), "layers": layers}


def _statement(rng, reach):
    """An operation, a constant, and its operands: how many values back each is, or `None` for the first input."""
    operands = [None if rng.random() < 0.2 else rng.randint(1, reach) for _ in range(2)]
    return rng.choice(list(OPERATIONS)), rng.choice([0.5, -0.75, 1.0]), *operands


def _rounds(rng):
    length = rng.randint(1, 4)
    reach = rng.choice([1, length, 2 * length, 7 * length])
    body = [_statement(rng, reach) for _ in range(length)]
    rounds = [list(body) for _ in range(rng.randint(2, ROWS))]
    for _ in range(rng.choice([0, 0, 1, 2])):  # A round that differs in one thing alone.
        odd, place, part = (
            rng.choice([rounds[0], rounds[-1], rng.choice(rounds)]),
            rng.randrange(length),
            rng.randrange(4),
        )
        odd[place] = (*odd[place][:part], _statement(rng, reach + 1)[part], *odd[place][part + 1 :])
    return rounds


def program(seed, reverse_rules=True):
    """A function from `inputs` to a loss and other outputs."""
    rng = random.Random(seed)
    loops = [
        (_rounds(rng), rng.choice(["none", "stack", "columns", "join", "pairs", "sum", "list", "some"]))
        for _ in range(rng.choice([1, 1, 2]))
    ]
    from_zero = rng.random() < 0.3

    def function(given):
        known = given | {"key": jax.random.key(seed), "count": jnp.int32(seed % 5), "rows": list(given["xs"])}
        known["keys"] = jax.random.split(known["key"], ROWS)
        values, results = [jnp.zeros(WIDTH) if from_zero else given["start"]], []
        for rounds, collecting in loops:
            outputs = []
            for t, body in enumerate(rounds):
                for name, constant, *backs in body:
                    a, b = (given["start"] if back is None else values[max(len(values) - back, 0)] for back in backs)
                    operation = OPERATIONS[name if reverse_rules or name not in ("vjp", "clipped") else "jvp"]
                    values.append(operation(a, b, constant, t, known))
                outputs.append(values[-1])
            results += _collected(collecting, outputs)
            known["rows"] = [*outputs, *known["rows"]]  # The next loop goes over this one's outputs.
        weighted = (jnp.sum(result.ravel() * jnp.cos(jnp.arange(result.size))) for result in [values[-1], *results])
        return sum(weighted), results

    return function


def _collected(how, outputs):
    if how == "pairs":
        joined = outputs[0]
        for output in outputs[1:]:
            joined = jnp.concatenate([joined, output])
        return [joined]
    return {
        "none": list,
        "stack": lambda: [jnp.stack(outputs[::-1])],
        "columns": lambda: [jnp.stack(outputs, axis=1)],
        "join": lambda: [jnp.concatenate(outputs)],
        "sum": lambda: [sum(outputs)],
        "list": lambda: outputs,
        "some": lambda: outputs[1::3],
    }[how]()
