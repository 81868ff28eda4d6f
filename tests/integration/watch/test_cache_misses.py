"""Why the persistent cache missed. Each script is run twice, and reads what differs from its environment."""

from pathlib import Path

import pytest

from jaxlat.files import earlier_runs
from support.commands import JAX, marked

SCRIPT = """
import os
import jax, jax.numpy as jnp, numpy as np

RATE = float(os.environ["RATE"])
PLANES = np.random.default_rng(int(os.environ["SEED"])).random(64, np.float32)
NAMES = set("abcdefgh")

@jax.jit
def step(parts):
    total = 0.0
    for name in NAMES:  # order
        total = total + jnp.sin(parts[name])
    total = total * PLANES  # constant
    return RATE * total  # number

step({name: np.ones(64, np.float32) for name in "abcdefgh"})  # call
"""
FIRST = {"RATE": "0.123456789", "SEED": "0", "PYTHONHASHSEED": "1"}


@pytest.fixture
def watch(cli, write, monkeypatch, tmp_path):
    write("s.py", SCRIPT)
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def run(options="", **variables):
        for name, value in (FIRST | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")} | variables).items():
            monkeypatch.setenv(name, value)
        findings = cli(f"watch --json {options} s.py").json["findings"]
        return [finding for finding in findings if finding["code"] == "cache-key-changed"]

    return run


@pytest.mark.slow
def test_each_cause_gets_its_line_and_its_cure(watch, cli):
    assert watch("-o first.json") == []
    (rate,) = watch("-o second.json", RATE="0.5")
    assert (rate["line"], "`RATE`" in rate["message"], "No edit" in rate["message"]) == (
        *marked("s.py", "# number"),
        True,
        True,
    )
    assert rate["seconds"] > 0 and "Pass RATE" in rate["advice"]
    (compared,) = cli("compare first.json second.json --json").json["differences"]
    assert (compared["line"], compared["message"] in rate["message"]) == (rate["line"], True)
    assert watch() == []
    (order,) = watch(PYTHONHASHSEED="2")
    assert (order["line"], "sorted" in order["advice"]) == (*marked("s.py", "# order"), True)
    record = earlier_runs.read("s.py")
    assert len(record) == 3 and "123456789" not in repr(record)


@pytest.mark.skipif(JAX >= (0, 12), reason="Later releases pass captured arrays as arguments.")
@pytest.mark.slow
def test_a_constant_that_changes_in_every_run_is_told_from_an_edit(watch):
    watch()
    watch(SEED="1")
    (again,) = watch(SEED="2")
    assert (again["line"], "`PLANES`" in again["message"]) == (*marked("s.py", "# constant"), True)
    assert "in the last run too" in again["message"]
    Path("s.py").write_text("\n" + Path("s.py").read_text().replace("jnp.sin", "jnp.cos"))
    (edited,) = watch(SEED="2")
    assert (edited["line"], edited["seconds"], "an edit" in edited["advice"]) == (13, None, True)


def test_causes_outside_the_program(watch, tmp_path):
    watch()
    (folder,) = watch(JAX_COMPILATION_CACHE_DIR=str(tmp_path / "elsewhere"))
    assert "folder has changed" in folder["message"]
    (flag,) = watch(XLA_FLAGS="--xla_cpu_enable_fast_min_max=true --xla_dump_hlo_as_text=false")
    assert (
        "--xla_cpu_enable_fast_min_max in XLA_FLAGS is now given" in flag["message"] and "dump" not in flag["message"]
    )


def test_the_record_is_bounded_and_may_be_damaged(own_cache, monkeypatch):
    monkeypatch.setattr(earlier_runs, "_MOST_SCRIPTS", 2)
    for number in range(5):
        earlier_runs.add(f"{number % 3}.py", "damaged")
    assert len(list((own_cache / earlier_runs.PART).glob("*.txt"))) == 2 and earlier_runs.read("1.py") == []
