"""Trials and the final check in real processes."""

from jaxlat.analysis.stablehlo import cuts
from jaxlat.analysis.stablehlo.writing import write as text_of
from support.generated_modules import reprinted
from support.trials import compiler_for

SHARDED = """
import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2 --xla_cpu_enable_fast_math=true --xla_dump_to=acme"
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
jax.config.update("jax_disable_most_optimizations", True)

def build():
    mesh = Mesh(np.array(jax.devices()), ("acme_axis",))
    specs = {"mesh": mesh, "in_specs": P("acme_axis"), "out_specs": P()}
    summed = jax.shard_map(lambda x: jax.lax.psum(jnp.sin(x), "acme_axis"), **specs)
    step = jax.jit(lambda x: jnp.cos(summed(x * 3)), compiler_options={"xla_backend_optimization_level": 1})
    return step, (jax.device_put(jnp.ones((8, 4)), NamedSharding(mesh, P("acme_axis"))),)
"""
SCRIPT = """
import jax

def second(x):
    return jax.lax.sin(jax.lax.cos(x))

jax.jit(abs)(1.0), jax.jit(second)(1.0)
"""
LONG = """
import jax.numpy as jnp

def build():
    return (lambda x: [jnp.sort(x[:size]).cumsum() for size in range(2, 200)]), (jnp.ones(200),)
"""


def test_a_sharded_program_keeps_its_settings_and_loses_its_names(write):
    with compiler_for(write("m.py", SHARDED)) as (compiler, program):
        profiled = compiler.profile(program, text_of(program), limit=600)
        text, script = compiler.reprinted.read_text(), compiler.script_for(program)
        assert profiled.finished and "partitioner" in profiled.parts
        assert "all_reduce" in text and "acme" not in text + script
        for setting in ("device_count=2", "fast_math=true", "most_optimizations', True", "optimization_level': 1"):
            assert setting in script
        assert compiler.check(program, text, limit=600, samples=1).finished
        alone = cuts.on_one_device(program)
        assert compiler.profile(alone, text_of(alone), limit=600).finished
        assert "sine" in text_of(alone) and "all_reduce" not in text_of(alone)


def test_a_callback_inside_a_shard_map_leaves_a_valid_program(write):
    model = SHARDED.replace("jnp.sin(x)", "jnp.sin(jax.pure_callback(abs, x, x) * x)")
    with compiler_for(write("m.py", model)) as (_, program):
        assert "stablehlo.sine" in reprinted(text_of(program)) and program.devices == 1


def test_a_trial_is_ended_at_its_limit_and_a_bad_one_costs_nothing_more(write):
    with compiler_for(write("m.py", LONG)) as (compiler, program):
        assert not compiler.profile(program, text_of(program), limit=0).finished
        assert compiler.profile(program, "module {", limit=600) is None and compiler.failure
        small = cuts.keeping(program, set(program.operations()[:3]))
        assert compiler.profile(small, text_of(small), limit=600).parts and compiler.failure is None


def test_it_takes_a_script_or_a_capture_whose_cache_is_warm(cli, write, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    assert cli("watch -q --capture saved", write("script.py", SCRIPT)).status == 0
    for target in ("script.py", "saved"):
        report = cli(f"shrink {target} --program second --to out --json -q").json
        assert report["original"]["operations"] == 2 and report["original"]["compile_seconds"]
        assert [program["cached"] for program in report["script"]["programs"]] == [False, False]
