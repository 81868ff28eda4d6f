import os

from jaxlat.host import accelerators


def test_autotuning_and_driver_caches_are_switched_off(monkeypatch):
    flags = '--xla_gpu_load_autotune_results_from="/my runs/a" --xla_gpu_ftz=true --xla_gpu_kernel_cache_file=/k'
    monkeypatch.setenv("XLA_FLAGS", flags)
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "0")
    accelerators.forget_compilations()
    assert (os.environ["XLA_FLAGS"], os.environ["CUDA_CACHE_DISABLE"]) == ("--xla_gpu_ftz=true", "1")


def test_later_names_and_a_file_of_flags_are_stripped_too(monkeypatch, write):
    flags = "--xla_autotune_cache_dir=/a\n--xla_fail_on_autotune_cache_miss\n--xla_gpu_ftz=true\n"
    monkeypatch.setenv("XLA_FLAGS", str(write("flags.txt", flags)))
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "0")
    accelerators.forget_compilations()
    assert os.environ["XLA_FLAGS"] == "--xla_gpu_ftz=true"
