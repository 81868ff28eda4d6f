"""A sample that replays a kept program is the sample that tracing it again would give."""

import pytest

from jaxlat.protocol.jobs import LoweredFile
from support import fakes
from support import in_process as workers

LEVEL = "xla_backend_optimization_level"
TARGET = """
import functools, importlib
import jax, jax.numpy as jnp, numpy as np

table = np.random.default_rng(0).random((40, 40), np.float32) + 40 * np.eye(40, dtype=np.float32)

@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, x): self.x = x
    def tree_flatten(self): return (self.x,), None
    tree_unflatten = classmethod(lambda cls, _, leaves: cls(*leaves))

def build():
    x = jnp.linspace(0, 1, 40)
    return {}
"""
REPLAYED = {
    "gradient": "dict(fn=lambda p, x: jnp.sum(p['w'] * x) ** 2, args=({'w': x, 'unused': x + 1}, x), mode='pullback')",
    "constant": "(lambda x, scale: jnp.sum(table @ x) * scale), (x, 2.5)",
    "donation": "jax.jit(lambda n, x: x * n, static_argnums=0, donate_argnums=1), (3, x)",
    "key": "(lambda k, x: (jax.random.split(k), jax.random.normal(k, dtype='bfloat16'), x)), (jax.random.key(1), x)",
    "lapack": "(lambda a, x: jnp.linalg.solve(a, x).sum()), (table, x)",
    "shapes": "jnp.cumsum, (jax.ShapeDtypeStruct((40,), 'float32'),)",
}
TRACED_AGAIN = {
    "callback": "(lambda x: jax.pure_callback(np.sin, x, x)), (x,)",
    "class": "(lambda box: box.x * 2), (Box(x),)",
    "nnx": "importlib.import_module('flax.nnx').jit(lambda x: x * 2), (x,)",
}
TUNE = f"tune m.py --samples 1 --runs 2 --try {LEVEL}=3 --json"


@pytest.mark.parametrize("name", [*REPLAYED, *TRACED_AGAIN])
def test_a_replay_gives_the_same_program_and_results(cli, write, in_process, name):
    write("m.py", TARGET.format((REPLAYED | TRACED_AGAIN)[name]))
    default, tuned = cli(TUNE).points
    (sample,) = tuned["samples"]
    assert sample.get("replayed", False) is (name in REPLAYED)
    assert sample["outputs_match"] is (None if name == "shapes" else True)
    assert (tuned["counts"], tuned["result"]) == (default["counts"], pytest.approx(default["result"]))
    assert tuned["memory"] | {"peak_rss": 0} == default["memory"] | {"peak_rss": 0}
    assert (tuned["mode"], tuned["identity"]["program"]) == (default["mode"], default["identity"]["program"])


@pytest.mark.slow
def test_a_fresh_process_replays_with_the_targets_settings_and_without_its_code(cli, write):
    text = """
        import os
        os.environ["JAX_ENABLE_X64"] = "1"
        import jax.numpy as jnp
        def build():
            print("building")
            return (lambda a: jnp.linalg.cholesky(a).sum()), (jnp.eye(4) * 2,)
        """
    write("m.py", text)
    done = cli(TUNE)
    assert [point["result"]["loss"] for point in done.points] == [pytest.approx(4 * 2**0.5, rel=1e-12)] * 2
    assert done.err.count("building") == 1


def test_a_replay_that_fails_is_taken_again_from_the_source(cli, write, monkeypatch):
    write("m.py", TARGET.format(REPLAYED["gradient"]))

    def answer(job):
        return fakes.failure(job, "crashed") if isinstance(job.source, LoweredFile) else workers.run(job)

    jobs = fakes.install(monkeypatch, answer)
    done = cli(TUNE, "--samples", 2)
    assert [(point["status"], len(point["samples"])) for point in done.points] == [("ok", 2)] * 2
    assert sum(isinstance(job.source, LoweredFile) for job in jobs) == 2


def test_an_effort_level_is_tried_in_the_form_that_this_release_takes(cli, write, in_process):
    write("t.py", "import jax\ndef build(): return jax.numpy.sin, (1.0,)")
    (tried,) = cli("tune t.py --try optimization_level=O0 --samples 1 --json").json["candidates"]
    assert tried["status"] == "ok" and tried["settings"]["xla"]["optimization_level"] in ("O0", 9)
