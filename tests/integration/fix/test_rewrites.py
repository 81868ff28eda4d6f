"""Each rewrite, really applied, beside the original."""

import ast
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from jaxlat.measure.sampling.record import record_of
from jaxlat.protocol.jobs import Builder, Job, OutputCheck, TakeSample
from support import in_process as workers
from support.commands import JAX

MODEL = """
    import equinox as eqx, jax, jax.numpy as jnp, numpy as np, optax
    from support.flax_nnx import nnx

    def loss(layers, x):
        for w in layers:
            x = jnp.tanh(x @ w) + x
        return jnp.mean(x**2)

    def step(layers, state, x, optimizer):
        updates, state = optimizer.update(jax.grad(loss)(layers, x), state, layers)
        return optax.apply_updates(layers, updates), state

    class Tower(nnx.Module):
        def __init__(self, n):
            self.layers = nnx.List([nnx.Linear(3, 3, rngs=nnx.Rngs(k)) for k in range(n)])

    # nnx.jit is applied in build.
    def train(model, optimizer, x):
        def misfit(model):
            h = x
            for layer in model.layers:
                h = jnp.tanh(layer(h)) + h
            return jnp.mean(h**2)
        optimizer.update(model, nnx.grad(misfit)(model))

    def unrolled(layers, x):
        return jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, jnp.stack(layers), unroll=True)[0].sum()

    def build(n: int = 8, how: str = "plain"):
        rng = np.random.default_rng(0)
        layers, x = [rng.normal(size=(3, 3)).astype("f") / 3 for _ in range(n)], np.ones((2, 3), "f")
        if how == "nnx":
            return nnx.jit(train), (model := Tower(n), nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param), x)
        if how == "step":
            jitted = jax.jit(step, static_argnums=3, donate_argnums=(0, 1))
            return jitted, (layers, optax.adam(0.1).init(layers), x, optax.adam(0.1))
        return {"plain": loss, "equinox": eqx.filter_jit(loss), "unrolled": unrolled}[how], (layers, x)
    """


@pytest.fixture
def sample(write):
    path = write("model.py", MODEL)

    def take(*rewrites, mode=None, **params):
        task = TakeSample(runs=1, check=OutputCheck(str(Path("outputs.npz").absolute()), 1e-3, True, not rewrites))
        outcome = workers.run(Job(task, Builder(str(path), params=params), mode, execute=True, rewrites=rewrites))
        assert outcome.error is None, outcome.error.with_traceback()
        return record_of(0, outcome)

    return take


@pytest.mark.parametrize(
    ("mode", "how", "name"),
    [
        *((mode, "plain", "loss") for mode in ("forward", "pullback", "vjp", "backward", "step")),
        (None, "equinox", "loss"),
        (None, "step", "loss"),
        (None, "nnx", "misfit"),
    ],
)
def test_rolling_keeps_the_outputs_and_names_the_function(sample, mode, how, name):
    original, rolled = sample(mode=mode, how=how), sample("roll-loops", mode=mode, how=how)
    assert rolled.sample.outputs_match and rolled.program != original.program
    change = rolled.evidence.changes["roll-loops"]
    assert change.paste.startswith("import jaxlat\n# Right after its definition at model.py:")
    assert change.paste.endswith(f":\n{name} = jaxlat.roll({name})")
    assert (change.file, change.line) == ("model.py", 21 if how == "nnx" else 5)


@pytest.mark.parametrize(("mode", "how"), [("step", "plain"), (None, "step"), (None, "nnx")])
def test_stacked_layers_and_their_optimizer_do_not_grow(sample, mode, how):
    sample(mode=mode, how=how)
    stacked, deeper = (sample("stack-layers", mode=mode, how=how, n=n) for n in (8, 16))
    assert (stacked.sample.outputs_match, deeper.sample.outputs_match) == (True, False)
    assert stacked.counts.equations == deeper.counts.equations
    assert "the 8 layers" in stacked.evidence.changes["stack-layers"].paste


def test_the_loop_is_named_and_not_a_line_of_the_layer_that_it_calls(write):
    text = """
        import jax.numpy as jnp
        def layer(w, x):
            x = jnp.tanh(x @ w)
            return x + jnp.sin(x)
        def fn(layers, x):
            for w in layers:
                x = layer(w, x)
            return x.sum()
        def build():
            return fn, ([jnp.eye(3) * k for k in range(8)], jnp.ones(3))
        """
    outcome = workers.run(Job(TakeSample(), Builder(str(write("deep.py", text))), "step", rewrites=("stack-layers",)))
    change = record_of(0, outcome).evidence.changes["stack-layers"]
    assert Path("deep.py").read_text().splitlines()[change.line - 1].strip() == "for w in layers:"
    assert max(map(len, change.paste.splitlines())) <= 80


def test_an_unrolled_scan_gets_one_body(sample):
    original, lowered = (sample(*names, mode="pullback", how="unrolled", n=12) for names in ((), ["scan-unroll"]))
    assert lowered.sample.outputs_match and lowered.counts.kernels < original.counts.kernels
    assert lowered.evidence.changes["scan-unroll"].line == 27


@pytest.mark.parametrize("name", ["roll-loops", "stack-layers", "scan-unroll", "constants-to-arguments"])
def test_a_rewrite_with_nothing_to_change_says_why_and_compiles_nothing(sample, name):
    refused = sample(name, n=2)
    assert refused.evidence.not_applicable and "compile" not in refused.sample.wall


@pytest.fixture
def every_rewrite(monkeypatch):
    """No clock decides what is tried."""
    monkeypatch.setattr("jaxlat.commands.fix.QUICK_SECONDS", 0)
    monkeypatch.setattr("jaxlat.commands.fix._WORTH_TUNING", 1e9)


@pytest.mark.slow
def test_captured_arrays_become_arguments(cli, write, every_rewrite):
    text = """
        import jax.numpy as jnp
        def build():
            table = jnp.arange(50_000.0)
            return lambda x: x @ table, (jnp.ones(50_000),)
        """
    write("lookup.py", text)
    done = cli("fix lookup.py --samples 1 --json")
    (found,) = (one for one in done.json["candidates"] if one["rewrite"] == "constants-to-arguments")
    if jax.__version_info__ >= (0, 12):
        assert "already" in found["reason"]
    elif jax.__version_info__ < (0, 8, 1):
        assert "pass the arrays yourself" in found["reason"]
    else:
        assert (found["outputs_match"], found["file"], found["line"]) == (True, "lookup.py", 4)
        assert [point["memory"]["arguments"] for point in done.points] == [200_000, 400_000]


SCRIPT = """
    import sys, jax, jax.numpy as jnp, numpy as np

    open("starts", "a").write("x")
    table = np.linspace(0, 1, 9000, dtype="f")

    @jax.jit
    def settle(layers, x):
        for w in layers:
            x = jnp.tanh(w @ x) + x
        inner = jax.jit(lambda x: jax.lax.scan(lambda x, _: (jnp.cos(x), None), x, length=4, unroll=4)[0])
        return inner(x) + (x[0] * table).sum()

    with open("results", "w") as results:
        print("result", settle([np.eye(3, dtype="f") / k for k in range(1, int(sys.argv[1]))], np.ones(3, "f")))
        results.write("whole")
    """


@pytest.mark.slow
def test_a_script_runs_once_and_every_rewrite_is_checked_on_its_arguments(cli, write, every_rewrite, forked):
    write("train.py", SCRIPT)
    done = cli("fix train.py --samples 1 --json -- 12")
    found = {one["rewrite"]: one for one in done.json["candidates"] if one["status"] == "ok"}
    assert (done.status, done.json["program"]["name"], done.json["script"]["compiles"]) == (0, "settle", 1)
    assert (Path("starts").read_text(), Path("results").read_text(), done.err.count("result [")) == ("x", "whole", 1)
    wanted = {"roll-loops", "stack-layers", "scan-unroll"} | ({"constants-to-arguments"} if JAX < (0, 12) else set())
    assert {name for name, one in found.items() if one["outputs_match"]} >= wanted
    assert len({point["identity"]["program"] for point in done.points}) == len(done.points)
    assert {point["counts"]["parameters"] for point in done.points} == {None}
    assert "empty-gradient" not in done.out
    assert "decorator of settle, at train.py:6:\n@jaxlat.roll" in found["roll-loops"]["paste"]


def test_a_script_that_fails_before_its_first_jit_gives_its_error(cli, write):
    done = cli("fix", write("s.py", "import jax\njax.numpy.ones(2)\nraise OSError('no data')"))
    assert done.status == 3 and "OSError: no data" in done.err and "op by op" not in done.err


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_nnx_model_may_sow_at_each_call(write):
    text = """
        from flax import nnx
        def call(model, x):
            model.sow(nnx.Intermediate, "seen", x)
            return model(x)
        def build():
            return nnx.jit(call), (nnx.Linear(2, 2, rngs=nnx.Rngs(0)), nnx.Rngs(0).normal((2,)))
        """
    outcome = workers.run(Job(TakeSample(runs=2), Builder(str(write("sowing.py", text))), execute=True))
    assert (outcome.error, record_of(0, outcome).sample.runs) == (None, 2)


def test_a_files_name_stays_inside_the_comment_of_a_paste(write):
    path = write("a\nplanted = 1 #.py", MODEL)
    outcome = workers.run(Job(TakeSample(), Builder(str(path)), rewrites=("roll-loops",)))
    paste = record_of(0, outcome).evidence.changes["roll-loops"].paste
    assert ast.unparse(ast.parse(paste)) == "import jaxlat\nloss = jaxlat.roll(loss)"


def test_a_capture_is_refused(cli):
    done = cli("fix", Path(__file__).parents[2] / "formats/captures/1")
    assert done.status == 2 and "script itself" in done.err


def test_listing_the_rewrites_imports_no_jax():
    code = "import sys; from jaxlat.protocol.rewrites import REWRITES; sys.exit(not REWRITES or 'jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
