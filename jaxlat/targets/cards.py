"""The GPUs that `--compile-for` knows, described as XLA's `GpuTargetConfigProto` wants them."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from jaxlat.errors import InputError, did_you_mean
from jaxlat.files import text

_LARGEST_FILE = 100_000
_KIB, _MIB = 2**10, 2**20


class Card(NamedTuple):
    """The figures are those of the specs in XLA's CUDA plugin. It has none for the RTX 3080, whose are NVIDIA's."""

    name: str
    capability: tuple[int, int]
    multiprocessors: int
    cores_each: int
    threads_each: int
    shared_kib_each: int
    l2_mib: float
    memory: int
    """The bytes that CUDA reports, which are fewer than `nvidia-smi` shows."""
    gigabytes_a_second: int
    boost_ghz: float


CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", (9, 0), 132, 128, 2048, 228, 50, 84_942_979_072, 3352, 1.98),
    "a100": Card("NVIDIA A100-SXM4-80GB", (8, 0), 108, 64, 2048, 164, 40, 85_100_068_864, 2039, 1.41),
    "b200": Card("NVIDIA B200", (10, 0), 148, 128, 2048, 228, 126.5, 191_502_876_672, 7672, 1.965),
    "h200": Card("NVIDIA H200 141GB HBM3e", (9, 0), 132, 128, 2048, 228, 50, 151_397_597_184, 4800, 1.98),
    "gb200": Card("NVIDIA GB200", (10, 0), 152, 128, 2048, 228, 129.25, 197_897_617_408, 7928, 2.062),
    "b300": Card("NVIDIA B300", (10, 3), 148, 128, 2048, 228, 126.5, 287_416_123_392, 7672, 2.032),
    "rtx3080": Card("NVIDIA GeForce RTX 3080", (8, 6), 68, 128, 1536, 100, 5, 10 * 2**30, 760, 1.71),
}


def target_config(given: str, base: Path) -> str:
    """Returns the target config of a card that is given by its name or as a file."""
    if given in CARDS:
        return _as_text(CARDS[given])
    path = base / os.path.expanduser(given)
    if not os.path.exists(path):
        raise InputError(
            f"--compile-for {given} is neither a card nor a file.{did_you_mean(given.lower(), CARDS)} "
            f"Cards: {', '.join(CARDS)}."
        )
    config = text.read(str(path), _LARGEST_FILE)
    if not re.search(r"\bgpu_device_info\b", config):
        raise InputError(f"{given} is not an XLA target config: it has no gpu_device_info.")
    return config


def _as_text(card: Card) -> str:
    """Writes only the fields that every release with this compiler reads. The libraries are those of CUDA 12.9."""
    figures = {
        "core_count": card.multiprocessors,
        "fpus_per_core": card.cores_each,
        "clock_rate_ghz": card.boost_ghz,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "threads_per_core_limit": card.threads_each,
        "registers_per_block_limit": 64 * _KIB,
        "registers_per_core_limit": 64 * _KIB,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
        "shared_memory_per_block": 48 * _KIB,
        "shared_memory_per_block_optin": (card.shared_kib_each - 1) * _KIB,  # The driver keeps one for itself.
        "shared_memory_per_core": card.shared_kib_each * _KIB,
        "l2_cache_size": int(card.l2_mib * _MIB),
        "device_memory_size": card.memory,
        "memory_bandwidth": card.gigabytes_a_second * 10**9,
        "cuda_compute_capability": "{{ major: {} minor: {} }}".format(*card.capability),
    }
    lines = [
        f'device_description_str: "{card.name}"',
        'platform_name: "CUDA"',
        "runtime_version { major: 12 minor: 9 }",
        "dnn_version_info { major: 9 minor: 10 }",
        "gpu_device_info {",
        *(f"  {name}: {value}" for name, value in figures.items()),
        "}",
    ]
    return "\n".join(lines)
