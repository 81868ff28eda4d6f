"""The real CUDA compiler, with no GPU. The first test to need it installs it, as a user's first command would."""

import os
from pathlib import Path

import pytest

from jaxlat.analysis.stablehlo import writing
from jaxlat.protocol.contract import MODES
from jaxlat.targets import cards
from support import sharded
from support.commands import git
from support.trials import compiler_for

SPLIT = "split --features 8 --sources 4 --targets 2 --batch 64"
ONE = "--samples 1 --json"


@pytest.fixture(autouse=True)
def _shared_compiler(_scratch_folder, monkeypatch):
    monkeypatch.setenv(
        "JAXLAT_CACHE_DIR", os.environ.get("JAXLAT_TEST_CUDA", str(Path(__file__).parents[3] / ".venv-cuda"))
    )


def test_every_card_and_a_file_compile_and_nothing_runs(cli, write):
    write("mine.txtpb", cards.target_config("a100", Path()).replace("A100-SXM4-80GB", "Mine"))
    done = cli(f"sweep {SPLIT} --compile-for {','.join(cards.CARDS)},mine.txtpb {ONE}")
    environments = [done.json["environments"][point["environment"]] for point in done.points]
    assert [e["device"] for e in environments] == [*(card.name for card in cards.CARDS.values()), "NVIDIA Mine"]
    assert all(e["platform"] == "gpu" and "lower bound" in e["compile_only"] for e in environments)
    for point in done.points:
        seconds = point["seconds"]
        assert seconds["compile"] and [seconds[name] for name in ("first_run", "run", "transfer")] == [None] * 3
        assert point["counts"]["kernels"] and point["memory"]["needed"] < point["evidence"]["usable_memory"]
    assert "cudart" not in done.err


def test_a_damaged_target_config_is_bad_input(cli, write):
    done = cli("sweep drift --compile-for", write("card.txtpb", "gpu_device_info { core_count: many"))
    assert done.status == 2 and "does not take this card" in done.err


@pytest.mark.parametrize("jit", ["jax.jit", "eqx.filter_jit", "nnx.jit"])
def test_the_program_is_lowered_for_cuda(cli, write, jit):
    text = f"""
        import equinox as eqx, jax, jax.numpy as jnp
        from flax import nnx
        def build():
            return {jit}(lambda x: jax.lax.platform_dependent(x, cpu=jnp.sin, cuda=jnp.tanh)), (jnp.ones(3),)
        """
    assert cli("explain --compile-for h100 --dump out", write("model.py", text)).status == 0
    lowered = Path("out/stablehlo.mlir").read_text()
    assert "tanh" in lowered and "sine" not in lowered


def test_a_sharded_step_for_1_8_and_64_cards(cli):
    points = cli(f"sweep {SPLIT} --mode step --compile-for h100 --devices 1,8,64 {ONE}").points
    assert [point["evidence"]["devices_used"] for point in points] == [1, 8, 64]
    assert [point["counts"]["collectives"] > 0 for point in points] == [False, True, True]
    assert points[0]["memory"]["arguments"] > points[1]["memory"]["arguments"] > points[2]["memory"]["arguments"]


@pytest.mark.parametrize("how", sharded.WAYS)
def test_a_sharded_target_in_every_mode(cli, write, how):
    write("model.py", sharded.TARGET)
    points = cli(f"sweep model.py --how {how} --mode {','.join(MODES)} --compile-for h100 --devices 8 {ONE}").points
    assert [(point["status"], point["evidence"].get("mesh")) for point in points] == [("ok", {"data": 8})] * len(MODES)
    assert all(point["counts"]["collectives"] for point in points)


def test_explain_reaches_lines_and_claims_no_autotuning(cli):
    report = cli(f"explain {SPLIT} --compile-for h100 --devices 2 --json").json
    parts = {entry["name"] for entry in report["passes"]}
    assert {"LLVM", "ptxas", "partitioner"} <= parts and "autotuning" not in parts
    assert report["kernels"][0]["file"] == "jaxlat/models/split.py" and report["attributed"]["compile_seconds"]


def test_an_operation_that_needs_a_library_costs_its_own_row(cli, write):
    text = """
        import jax, jax.numpy as jnp
        def build(how: str = "xla"):
            def attend(x):
                jax.debug.print("{}", x.sum())
                return jax.nn.dot_product_attention(x, x, x, implementation=how)
            return attend, (jnp.ones((1, 64, 1, 64), "bfloat16"),)
        """
    plain, cudnn = cli(f"sweep --how xla,cudnn --compile-for h100 {ONE}", write("model.py", text)).points
    assert plain["status"] == "ok" and "needs a CUDA library" in cudnn["error"]["message"]


def test_check_catches_what_one_card_holds_and_another_does_not(cli, write):
    text = """
        import jax, jax.numpy as jnp
        def build():
            return jnp.sin, (jax.ShapeDtypeStruct((2**15, 2**16), jnp.float32),)
        """
    write("model.py", text)
    config = '[[sweep]]\ntarget = "model.py"\nsamples = 1\ncompile_for = ["h100", "rtx3080"]\nbudget.fits = true'
    done = cli("check --json", write("fits.toml", config))
    assert [(budget["value"], budget["passed"]) for budget in done.json["budgets"]] == [(2**34, True), (2**34, False)]
    assert (done.status, done.codes) == (1, ["does-not-fit"])


def test_tune_tries_the_gpus_settings_that_do_not_need_one(cli):
    candidates = cli(f"tune drift --layers 1 --compile-for h100 {ONE}").json["candidates"]
    names = {name for candidate in candidates for name in candidate["settings"]["xla"]}
    assert "xla_gpu_enable_triton_gemm" in names and "xla_gpu_autotune_level" not in names
    assert {(candidate["status"], candidate["outputs_match"]) for candidate in candidates} == {("ok", None)}


def test_fix_compiles_its_rewrites_for_the_card(cli):
    report = cli(f"fix drift --layers 12 --compile-for h100 {ONE}").json
    (rolled,) = (candidate for candidate in report["candidates"] if candidate["rewrite"] == "roll-loops")
    assert (rolled["status"], rolled["outputs_match"]) == ("ok", None)
    assert {environment["platform"] for environment in report["environments"]} == {"gpu"}


def test_captured_arrays_count_towards_the_memory(cli, write):
    text = """
        import jax.numpy as jnp, numpy as np
        def build():
            table = np.random.default_rng(0).random((1024, 1024), np.float32)
            return (lambda x: x @ table), (jnp.ones((1, 1024)),)
        """
    (point,) = cli(f"sweep --compile-for h100 {ONE}", write("model.py", text)).points
    assert 4 * 2**20 < point["memory"]["needed"] < 5 * 2**20


def test_equinox_donates_shapes_as_it_does_arrays(cli, write):
    text = """
        import equinox as eqx, jax, jax.numpy as jnp
        def build(shapes: bool = False, donate: str = "all"):
            x = jax.ShapeDtypeStruct((1024,), jnp.float32) if shapes else jnp.ones(1024)
            return eqx.filter_jit(lambda a, b: (a + 1, b * 2), donate=donate), (x, x if shapes else x + 1)
        """
    line = f"sweep --donate none,all-except-first,all --shapes false,true --compile-for h100 {ONE}"
    needed = [point["memory"]["needed"] // 4096 for point in cli(line, write("model.py", text)).points]
    assert needed == [4, 4, 3, 3, 2, 2]


def test_a_gate_sees_sharding_that_was_lost_and_compiles_an_unchanged_program_once(cli, write):
    text = """
        import jax, jax.numpy as jnp
        def build():
            sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "d"), jax.sharding.PartitionSpec({}))
            return jnp.sin, (jax.ShapeDtypeStruct((2**17, 2**17), jnp.float32, sharding=sharding),)
        """
    write("c.toml", '[[sweep]]\ntarget = "model.py"\ncompile_for = "h100"\ndevices = 8')
    write("model.py", text.format("'d'"))
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Start")
    assert cli("check c.toml --against HEAD -o base.json --json").points[0]["same_work"]
    write("model.py", text.format(""))
    done = cli("check c.toml --baseline base.json --samples 1 --json")
    regressed = [(c["metric"], c["ratio"]) for c in done.json["comparisons"] if c["verdict"] == "regressed"]
    assert done.status == 1 and ("needed", pytest.approx(8)) in regressed and "gpu_hlo_schedule" not in done.err


def test_shrinks_trials_and_reproducer_compile_for_the_card(write):
    config = cards.target_config("h100", Path())
    model = write(
        "model.py", "import jax.numpy as jnp\nbuild = lambda: (lambda x: jnp.sin(x).sum(0), (jnp.ones((8, 8)),))"
    )
    with compiler_for(model, compile_for=str(write("card.txtpb", f"# From acme's cluster\n{config}"))) as (
        compiler,
        program,
    ):
        assert "ptxas" in compiler.profile(program, writing.write(program), limit=600).parts
        assert compiler.check(program, compiler.reprinted.read_text(), limit=600, samples=1).finished
        assert "H100" in compiler.script_for(program) and "acme" not in compiler.script_for(program)
