"""Real workers: users' targets, and settings that could silently change what is measured."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.commands import COMMAND, TESTS, git
from support.flax_nnx import needs_nnx

SIMPLE = """
import jax.numpy as jnp

def build(n=3):
    return lambda x: jnp.sum(jnp.sin(x)), (jnp.ones(n),)
"""


def test_a_built_in_fills_the_whole_report(cli, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=false")
    monkeypatch.setenv("JAX_SERVICE_TOKEN", "hunter2")
    monkeypatch.setenv("DATABASE_URL", "hunter2")
    result = cli("sweep drift --rule custom,inputs-only --samples 2 -o r.json --json")
    good, zero = result.points
    assert all(value > 0 for value in good["seconds"].values())
    assert all(good["counts"][name] > 0 for name in ("equations", "hlo_instructions", "kernels", "flops"))
    assert good["memory"]["transfer"] == 2800 and good["memory"]["peak_rss"] > 50e6
    assert good["result"]["loss"] == pytest.approx(11) and zero["result"]["gradient_norm"] == 0
    assert [sample["cache_hits"] for sample in good["samples"]] == [0, 0]
    assert good["samples"][0]["cpu"].keys() == good["samples"][0]["wall"].keys()
    (environment,) = result.json["environments"]
    assert all(environment[name] for name in ("python", "os", "cpu", "cores", "device", "platform"))
    assert all(environment["startup"].values()) and "hunter2" not in result.out
    table = cli("show r.json").out
    assert "The gradient is all zero" in table and "XLA_FLAGS=--xla_cpu_enable_fast_math=false" in table


def test_a_users_file_with_neighbours_and_typed_parameters(cli, write, in_process):
    write("runner/shapes.py", "def side(n): return 2 * n")
    write(
        "runner/model.py",
        """
        from __future__ import annotations
        import dataclasses, enum, os, typing
        import jax.numpy as jnp
        import shapes

        class Norm(enum.Enum):
            L1 = 1
            L2 = 2

        @dataclasses.dataclass
        class Unused:
            x: int = 0

        def build(n: int, scale=1, norm: Norm = Norm.L1, act: typing.Literal["a", "b"] = "a", shape=(1,),
                  samples: int | None = None, name: str = "x", dtype=jnp.float32, odd: Missing = True):
            assert (shape, samples, name) == ((2, 2), 7, "007")
            fn = lambda x: jnp.sum(x * scale) * norm.value
            return {"fn": fn, "args": (jnp.ones(shapes.side(n)),), "mode": "pullback"}
        """,
    )
    git("init", cwd="runner"), git("add", ".", cwd="runner"), git("commit", "-m", "Start", cwd="runner")
    result = cli(
        "sweep runner/model.py:build --n 2 --scale 0.5 --norm L2 --shape (2,2) --set samples=7 --name 007"
        " --samples 1 --json"
    )
    (point,) = result.points
    assert (point["mode"], point["result"]["loss"], point["result"]["gradient_norm"]) == ("pullback", 4, 2)
    assert point["id"].startswith("model.py:build pullback act=a dtype=float32 n=2 ")
    assert result.json["environments"][0]["git"] == {"revision": git("rev-parse", "HEAD", cwd="runner"), "dirty": False}
    assert "It takes: a, b" in cli("sweep runner/model.py:build --n 1 --act c").err
    assert "no default for n" in cli("sweep runner/model.py:build").err


@pytest.mark.parametrize("target", ["pack.model:build", "pack/model.py:build"])
def test_a_module_in_a_package(cli, write, in_process, target):
    write("pack/__init__.py", "")
    write("pack/inner.py", SIMPLE)
    write("pack/model.py", "from .inner import build")
    assert cli(f"sweep {target} --samples 1 --json").points[0]["counts"]["equations"] == 2


@pytest.mark.parametrize(
    ("source", "target", "messages"),
    [
        ("def bild(): pass", "t.py:build", ["Did you mean bild?", "def build("]),
        ("def build(): return 3", "t.py:build", ["returned an int", "def build("]),
        ("from not_installed_here import build", "t.py:build", ["t.py:1", "--python"]),
        ("def build(:", "t.py:build", ["SyntaxError", "t.py:1"]),
        ("", "nowhere.at_all:build", ["no module", "def build("]),
    ],
)
def test_a_target_that_cannot_be_used_exits_2(cli, write, in_process, source, target, messages):
    write("t.py", source)
    result = cli(f"sweep {target}")
    assert (result.status, result.out) == (2, "")
    assert all(message in result.err for message in messages) and "Traceback" not in result.err


def test_an_error_shows_the_users_frames_alone(cli, write, in_process):
    write(
        "t.py", "import jax.numpy as jnp\ndef f(x):\n    return x @ jnp.ones(4)\ndef build(): return f, (jnp.ones(3),)"
    )
    result = cli("sweep t.py:build --json")
    error = result.points[0]["error"]
    assert (result.status, error["phase"], len(result.points[0]["samples"])) == (3, "trace", 1)
    assert error["traceback"] == [{"file": "t.py", "line": 3, "function": "f", "code": "return x @ jnp.ones(4)"}]


def test_workers_run_in_an_environment_without_jaxlat(cli, write, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    (packages,) = Path("env").glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if (
            entry.name.startswith(("jax-", "jaxlib", "numpy", "scipy", "ml_dtypes", "opt_einsum"))
            or entry.name == "jax"
        ):
            (packages / entry.name).symlink_to(entry)
    write("t.py", "import importlib.util\nassert not importlib.util.find_spec('typer')\n" + SIMPLE)
    result = cli("sweep t.py:build --python env --samples 1 --json")
    assert result.points[0]["status"] == "ok" and "flax" not in result.json["environments"][0]["packages"]
    assert "env" not in result.points[0]["id"]


def test_no_sample_touches_or_hits_the_users_cache(cli, write, forked, monkeypatch, tmp_path):
    path = write(
        "t.py",
        """
        import jax
        jax.config.update("jax_enable_compilation_cache", True)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

        def f(x):
            return x * 2

        def build():
            jax.jit(lambda x: x + 5)(1.0)
            return f, (1.0,)

        if __name__ == "__main__":
            jax.jit(f)(1.0)
        """,
    )
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    subprocess.run([sys.executable, path], check=True)
    before = {entry.name: entry.stat().st_mtime_ns for entry in Path("cache").iterdir()}
    cold, warm = cli("sweep t.py:build --samples 1 --cache cold,warm --json").points
    assert (cold["samples"][0]["cache_hits"], warm["samples"][0]["cache_hits"]) == (0, 1)
    assert before and {entry.name: entry.stat().st_mtime_ns for entry in Path("cache").iterdir()} == before


@pytest.mark.parametrize(
    "source",
    [
        "{set}\nimport jax\ndef build():\n    return {returned}",
        "def build():\n    {set}\n    import jax\n    return {returned}",
        "import jax\ndef build():\n    {set}; jax.config.update('jax_enable_x64', True)\n    return {returned}",
    ],
    ids=["before the import", "inside build", "after the import"],
)
def test_settings_take_effect_as_under_plain_python(cli, write, source):
    setting = "import os; os.environ.update(JAX_ENABLE_X64='1', XLA_FLAGS='--xla_force_host_platform_device_count=3')"
    write("t.py", source.format(set=setting, returned="lambda x: x * jax.device_count('cpu'), (jax.numpy.ones(1),)"))
    result = cli("sweep t.py:build --samples 1 --json")
    assert (result.points[0]["result"]["loss"], result.points[0]["memory"]["arguments"]) == (3, 8)
    assert result.json["environments"][0]["config"] == {"jax_enable_x64": "True"}


@needs_nnx
def test_a_forked_worker_has_the_memory_and_counts_of_a_fresh_one(cli):
    forked, fresh = (
        cli(f"sweep {target} --layers 1 --samples 1 --json").points[0]
        for target in ("drift", "jaxlat.models.drift:build")
    )
    assert forked["counts"] == fresh["counts"]
    assert forked["memory"]["peak_rss"] == pytest.approx(fresh["memory"]["peak_rss"], rel=0.05)


def test_a_builder_may_import_ipython(cli, write):
    write("t.py", "from IPython.display import display\n" + SIMPLE)
    assert cli("sweep t.py:build --samples 1 --no-run --json").points[0]["status"] == "ok"


def test_inherited_settings_reach_forked_workers(cli, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_JIT", "1")
    result = cli("sweep drift")
    assert result.status == 2 and "JAX_DISABLE_JIT" in result.err


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="needs a machine without a GPU")
def test_a_missing_device_is_an_error(cli, monkeypatch):
    result = cli("sweep drift --layers 1 --device cpu,gpu --samples 1 --json")
    assert (result.status, [point["status"] for point in result.points]) == (3, ["ok", "error"])
    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu")
    result = cli("sweep drift")
    assert result.status == 2 and "JAX_PLATFORMS=cuda,cpu" in result.err


@needs_nnx
def test_xla_options_reach_the_compiler(cli, in_process):
    points = cli(
        "sweep drift --layers 2 --samples 1 --no-run --xla xla_disable_hlo_passes=default,fusion --json"
    ).points
    assert points[0]["counts"]["kernels"] < points[1]["counts"]["kernels"]
    result = cli("sweep drift --layers 1 --xla xla_no_such_thing=1")
    assert result.status == 2 and "xla_no_such_thing" in result.err


def test_a_quick_edit_is_not_hidden_by_bytecode(cli, write, in_process):
    write("t.py", "import near\ndef build(): return lambda x: x * near.K, (1.0,)")
    path = write("near.py", "K = 2")
    subprocess.run([sys.executable, "-m", "py_compile", path], check=True)
    stat = path.stat()
    path.write_text("K = 3")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert cli("sweep t.py:build --samples 1 --json").points[0]["result"]["loss"] == 3


def test_findings_about_a_users_function(cli, write, in_process):
    write("slow.py", "import time; time.sleep(0.2)")
    write(
        "t.py",
        """
        import jax.numpy as jnp, numpy as np
        TABLE = np.ones((300, 300), np.float32)

        def f(x):
            import slow
            return jnp.sum(jnp.sqrt(x) * TABLE)

        def build(): return f, (0.0,)
        """,
    )
    findings = cli("sweep t.py:build --mode pullback --samples 1 --json").json["findings"]
    assert [(f["code"], f["line"]) for f in findings] == [
        ("import-in-trace", 5), ("non-finite-gradient", None), ("captured-constants", 6),
    ]  # fmt: skip


def test_each_sample_is_a_new_process_that_has_compiled_before_the_clock_starts(cli, write, forked):
    write(
        "t.py",
        """
        import os, jax
        compiles = []
        jax.monitoring.register_event_duration_secs_listener(lambda e, _, **k: compiles.append("backend_compile" in e))

        def build():
            print("pid", os.getpid(), "compiles", sum(compiles))
            return lambda x: x + 1, (1.0,)
        """,
    )
    lines = cli("sweep t.py:build --samples 2 --quiet").err.splitlines()
    assert len(set(lines)) == 2 and all(line.endswith("compiles 1") for line in lines)


@pytest.mark.parametrize("command", ["sweep train.py", "tune train.py:build", "explain train.py:step"])
def test_a_script_is_never_run_to_find_that_it_has_no_builder(cli, write, command):
    write("train.py", "open('ran', 'w')")
    done = cli(command)
    assert (done.status, os.listdir()) == (2, ["train.py"]) and "jaxlat watch train.py" in done.err


def test_a_number_of_host_devices_takes_effect_or_is_refused(cli, write):
    write("t.py", "import jax\ndef build(): return lambda x: x * jax.device_count(), (1.0,)")
    write("own.py", "import os; os.environ['XLA_FLAGS'] = ''\nfrom t import build")
    option = "--samples 1 --json --xla xla_force_host_platform_device_count=4"
    done = cli(f"sweep t.py {option}")
    assert (done.points[0]["result"]["loss"], done.json["environments"][0]["device_count"]) == (4, 4)
    refused = cli(f"sweep own.py {option}")
    assert refused.status == 2 and "did not take effect" in refused.err


def test_arguments_are_placed_before_the_first_run(write):
    write(
        "check.py",
        """
        import jax, jax.numpy as jnp, numpy as np
        from support.flax_nnx import NNX_WORKS, nnx
        from support.in_process import prepared
        jax.config.update("jax_num_cpu_devices", 2)
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        for wrap, mode in [(jax.jit, "forward"), (nnx.jit if NNX_WORKS else jax.jit, "forward"), (jax.jit, "pullback")]:
            fn = wrap(lambda x, y: (x * y).sum(), in_shardings=(rows, rows))
            program, stages, _ = prepared((fn, (np.ones(4, np.float32), jnp.ones(4))), mode)
            compiled = stages.compile(stages.lower(stages.trace(program)))
            with jax.transfer_guard_device_to_device("disallow"):
                loss = compiled.program.loss(stages.first_run(compiled))
            print(float(loss), [len(leaf.devices()) for leaf in compiled.program.leaves])
        """,
    )
    printed = subprocess.check_output(
        [sys.executable, "check.py"], env=os.environ | {"PYTHONPATH": str(TESTS)}, text=True
    )
    assert printed.splitlines() == ["4.0 [2, 2]"] * 3


@pytest.mark.parametrize("mode", ["forward", "pullback"])
def test_a_gradient_of_the_users_own_that_fails_gets_no_advice_about_modes(cli, write, in_process, mode):
    write(
        "t.py",
        """
        import jax
        def grow(x): return jax.lax.while_loop(lambda y: y < 9, lambda y: y * x, x)
        def build(own=True): return jax.grad(grow) if own else grow, (2.0,)
        """,
    )
    done = cli(f"sweep t.py --mode {mode} --json")
    assert done.status == 3 and "--mode" not in done.points[0]["error"]["message"]
    ours = cli("sweep t.py --mode pullback --own false")
    assert ours.status == 2 and "--mode forward" in ours.err and "def build(" in ours.err


def test_the_users_modules_and_pythons_own_do_not_hide_each_other(write):
    imported = {
        name.partition(".")[0]
        for folder in ("worker", "protocol", "host")
        for path in (TESTS.parent / "jaxlat" / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names])
    }
    needed = "import sys, jax; jax.jit(jax.grad(jax.numpy.sin))(1.0); print(*sys.modules)"
    shadowed = (imported & sys.stdlib_module_names) - set(
        subprocess.check_output([sys.executable, "-c", needed], text=True).split()
    )
    shadowed -= {"runpy", *sys.builtin_module_names}
    assert "statistics" in shadowed
    for name in shadowed:
        write(f"{name}.py", "MINE = 2.0")
    write(
        "t.py",
        f"import jax, {', '.join(shadowed)}\nf = jax.jit(lambda x: x * statistics.MINE)\n"
        "def build(): return f, (1.0,)\nif __name__ == '__main__': f(1.0)",
    )
    explained, watched = (
        json.loads(subprocess.check_output([*COMMAND, name, "--json", "t.py"])) for name in ("explain", "watch")
    )
    assert (explained["points"][0]["result"]["loss"], explained["notes"], watched["totals"]["compiles"]) == (2, [], 1)
