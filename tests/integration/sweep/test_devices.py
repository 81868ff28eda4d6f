"""`--devices` on virtual CPUs, and what `--compile-for` does around the compiler. `cuda/` has the compiler."""

import sys
from importlib.util import find_spec

import pytest

from jaxlat.measure.environments.releases import Releases
from jaxlat.protocol.contract import MODES
from jaxlat.protocol.records import Evidence, Memory
from support import fakes, sharded
from support.flax_nnx import needs_nnx

SPLIT = "split --features 8 --sources 4 --targets 2 --batch 8 --mode step --samples 1 --runs 1"


@pytest.fixture
def no_install(monkeypatch):
    monkeypatch.setattr(Releases, "cuda_compiler", lambda *_: None)


@pytest.mark.slow
def test_a_built_in_splits_its_batch_and_keeps_its_loss(cli):
    done = cli(f"sweep {SPLIT} --devices 1..3 --json")
    one, two, three = done.points
    assert [point["settings"]["devices"] for point in done.points] == [1, 2, 3]
    assert [point["counts"]["collectives"] > 0 for point in done.points] == [False, True, True]
    assert two["result"]["loss"] == pytest.approx(one["result"]["loss"], rel=1e-4)
    assert two["evidence"]["mesh"] == {"data": 2} and two["memory"]["arguments"] < one["memory"]["arguments"]
    assert (two["evidence"].get("filled_batch"), three["evidence"]["filled_batch"]) == (None, 9)
    assert {growth["param"] for growth in done.json["growth"]} == {"devices"}


@pytest.mark.parametrize("how", sharded.WAYS)
def test_a_sharded_target_in_every_mode(cli, write, forked, how):
    write("model.py", sharded.TARGET)
    points = cli(f"sweep model.py --how {how} --mode {','.join(MODES)} --devices 2 --samples 1 --runs 1 --json").points
    assert [(point["status"], point["evidence"]["devices_used"]) for point in points] == [("ok", 2)] * len(MODES)
    assert all(point["counts"]["collectives"] for point in points)
    assert [point["result"]["loss"] for point in points] == pytest.approx([points[0]["result"]["loss"]] * len(MODES))


def test_an_nnx_step_runs_again_although_its_updates_are_sharded_otherwise(cli, write):
    text = """
        import jax, numpy as np
        from flax import nnx
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        def build():
            mesh = Mesh(np.array(jax.devices()), ("model",))
            @nnx.jit
            def step(counter, x):
                counter.total[...] += x
            counter = nnx.Dict(total=nnx.Param(jax.device_put(np.zeros(4, "f"), NamedSharding(mesh, P()))))
            return step, (counter, jax.device_put(np.ones(4, "f"), NamedSharding(mesh, P("model"))))
        """
    (point,) = cli("sweep --devices 2 --samples 1 --runs 2 --json", write("model.py", text)).points
    assert (point["status"], point["samples"][0]["runs"]) == ("ok", 2)


def test_explain_times_the_partitioner(cli):
    report = cli(f"explain {SPLIT} --devices 2 --json").json
    assert "partitioner" in {entry["name"] for entry in report["passes"]}


def test_a_file_that_loads_only_with_its_devices_and_a_program_that_leaves_some_idle(cli, write):
    text = """
        import jax
        mesh = jax.make_mesh((2,), ("data",))
        def build():
            return jax.numpy.sin, (1.0,)
        """
    assert cli("sweep --devices 2 --samples 1 --no-run --json", write("model.py", text)).codes == ["unused-devices"]


def test_set_reaches_a_parameter_called_devices(cli, write, in_process):
    write("model.py", "import jax.numpy as jnp\ndef build(devices: int = 1):\n    return jnp.sin, (jnp.ones(devices),)")
    (point,) = cli("sweep model.py --set devices=3 --samples 1 --json").points
    assert point["params"] == {"devices": 3} and "devices" not in point["settings"]


def test_growth_in_devices_is_said(cli, monkeypatch):
    fakes.install(monkeypatch, lambda job: fakes.outcome(job, compile=float(job.devices)))
    assert "Compile time is linear in devices: +1.0 s for each one more." in cli("sweep srgan --devices 1..8").out


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--compile-for H100", "Did you mean h100?"),
        ("--compile-for notes.txt", "not an XLA target config"),
        ("--compile-for h100 --device gpu", "Give one of them"),
        ("--compile-for h100 --runs 2", "Nothing runs"),
        ("--compile-for h100 --cache warm", "no --cache warm"),
        ("--devices 0", "--devices"),
        ("--devices 2000", "at most 1,024"),
        ("--devices 2 --device gpu", "not real accelerators"),
        ("--devices 2 --xla xla_force_host_platform_device_count=2", "Give one of them"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(cli, write, monkeypatch, options, said):
    write("notes.txt", "An H100.")
    jobs = fakes.install(monkeypatch)
    done = cli(f"sweep drift {options}")
    assert (done.status, jobs) == (2, []) and said in done.err


def test_a_script_is_refused_before_it_runs(cli, write, tmp_path):
    done = cli("explain --compile-for h100", write("train.py", "open('ran', 'w').close()"))
    assert done.status == 2 and "takes no --compile-for" in done.err and not (tmp_path / "ran").exists()


@pytest.mark.skipif(any(find_spec(f"jax_cuda{n}_plugin") for n in (12, 13)), reason="this Python has the compiler")
@needs_nnx
def test_your_own_interpreter_is_told_what_to_install(cli):
    done = cli("sweep drift --compile-for h100 --python", sys.executable)
    assert done.status == 2 and "pip install jax-cuda12-plugin==" in done.err


def absent(job, needed=7e9):
    result = fakes.elsewhere(fakes.outcome(job), platform="gpu", device="A card", compile_only="Nothing ran.")
    return fakes.told(
        result,
        Evidence(usable_memory=8 * 10**9, device_memory=10**10),
        Memory(arguments=10**9, outputs=10**9, temporaries=int(needed - 2e9), needed=int(needed)),
    )


@pytest.mark.parametrize("form", ["table", "markdown", "html"])
@pytest.mark.parametrize("command", ["sweep", "explain", "tune", "fix"])
def test_every_report_says_that_nothing_ran(cli, monkeypatch, no_install, command, form):
    jobs = fakes.install(monkeypatch, absent)
    assert (
        "Compiled for A card, without the card. Nothing ran."
        in cli(f"{command} drift --compile-for h100 --format {form}").out
    )
    assert not any(job.execute or job.cache_dir for job in jobs) and all("H100" in job.card for job in jobs)


def test_a_real_gpu_is_no_baseline_for_an_absent_one(cli, save, no_install):
    save("real.json", lambda job: fakes.elsewhere(fakes.outcome(job), platform="gpu", device="A card"), "")
    save("absent.json", absent, "--compile-for h100")
    done = cli("compare real.json absent.json")
    assert done.status == 2 and "nothing was compared" in done.err


@pytest.mark.parametrize(
    ("needed", "status", "advice"), [(8e9, 0, None), (9e9, 1, "XLA_CLIENT_MEM_FRACTION"), (2e10, 1, "smaller batch")]
)
def test_a_step_that_does_not_fit_fails_its_budget(cli, write, monkeypatch, no_install, needed, status, advice):
    fakes.install(monkeypatch, lambda job: absent(job, needed))
    done = cli("check --json", write("c.toml", '[[sweep]]\ntarget = "drift"\ncompile_for = "h100"\nbudget.fits = true'))
    (budget,) = done.json["budgets"]
    assert (done.status, budget["value"], budget["limit"]) == (status, needed, 8e9)
    assert [advice in finding["advice"] for finding in done.json["findings"]] == [True] * status


def test_a_sweep_says_whether_its_points_fit(cli, monkeypatch, no_install):
    fakes.install(monkeypatch, lambda job: absent(job, job.source.params["layers"] * 3e9))
    assert "The tightest needs 6.00 GB of the 8.00 GB" in cli("sweep drift --layers 1,2 --compile-for h100").out
    rows = [line.split() for line in cli("sweep drift --layers 2,3 --compile-for h100").out.splitlines()]
    assert ["2", "6.00GB", "8.00GB", "yes"] in rows and ["3", "9.00GB", "8.00GB", "no"] in rows


def test_whether_it_fits_is_unknown_on_a_cpu(cli, write, monkeypatch):
    fakes.install(monkeypatch)
    done = cli("check", write("c.toml", '[[sweep]]\ntarget = "drift"\nbudget.fits = true'))
    assert done.status == 1 and "was not measured" in done.out
