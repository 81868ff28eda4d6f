"""The GPU path. What needs a device is skipped without one."""

import shutil
from importlib.util import find_spec

import jax
import pytest

from jaxlat.measure.selection import CANDIDATES

HAS_GPU = shutil.which("nvidia-smi") and (find_spec("jax_cuda12_plugin") or find_spec("jax_cuda13_plugin"))
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU and the cuda extra")


def test_xla_knows_every_gpu_candidate():
    """Every build of XLA has all the backends' options."""
    lowered = jax.jit(lambda x: x + x).lower(1.0)
    assert [float(lowered.compile(options)(1.0)) for options in CANDIDATES["gpu"]] == [2.0] * len(CANDIDATES["gpu"])


@needs_gpu
@pytest.mark.parametrize("workload", ["srgan", "drift", "recurrent", "split"])
def test_a_workload_on_the_gpu(cli, workload):
    done = cli(f"sweep {workload} --device gpu --samples 1 --json")
    (point,), (environment,) = done.points, done.json["environments"]
    assert (point["status"], environment["platform"]) == ("ok", "gpu") and "cuda_driver" in environment["runtime"]
    assert point["memory"]["arguments"] <= point["memory"]["peak_device"] < 8e9  # The pool would be far larger.


@needs_gpu
def test_explain_takes_kernels_and_autotuning_to_lines(cli):
    report = cli("explain split --device gpu --json").json
    assert {"autotuning", "LLVM", "ptxas"} <= {entry["name"] for entry in report["passes"]}
    assert all(report[table][0]["file"] == "jaxlat/models/split.py" for table in ("kernels", "autotuned"))
    assert report["attributed"]["compile_seconds"] > 0
