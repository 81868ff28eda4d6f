from types import SimpleNamespace

from jaxlat.host import system
from jaxlat.jax_compat import internals


def test_driver_and_cuda_versions_are_read(monkeypatch):
    cuda = SimpleNamespace(cuda_driver_get_version=lambda: 13010, cuda_runtime_get_version=lambda: 12090)
    monkeypatch.setattr("jax._src.lib.cuda_versions", cuda)
    monkeypatch.setattr(system, "_read", lambda _: "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun\n")
    device = SimpleNamespace(platform="gpu", client=SimpleNamespace(platform_version="PJRT C API\ncuda 12090"))
    assert internals.runtime_versions(device) == {
        "backend": "PJRT C API cuda 12090",
        "cuda_driver": "13.1",
        "cuda_runtime": "12.9",
        "nvidia_driver": "580.65.06",
    }
