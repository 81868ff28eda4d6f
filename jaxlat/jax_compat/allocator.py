"""How much of a GPU's memory this release of JAX lets a program use."""

import importlib
import os
import re

_XLA_DEFAULT_SHARE = "0.75"
_POLICY = re.compile(r"--xla_gpu_memory_fraction_policy=(\S+)")
_FIXED_POOL = re.compile(r"--xla_gpu_enable_nccl_user_buffers_in_default_space(=true|=1)?(?!\S)")


def usable_share() -> float:
    """Read from the options that JAX would give a GPU's client under this process's variables.

    XLA writes a policy as `START`, `START+` or `START-CAP`. Only the preallocated default pool grows past its start.
    """
    options = importlib.import_module("jaxlib.xla_client").generate_pjrt_gpu_plugin_options()
    allocator = options["allocator"]
    flags = os.environ.get("XLA_FLAGS", "")
    if allocator == "platform":
        return 1.0
    policies = [options.get("memory_fraction", _XLA_DEFAULT_SHARE)]
    policies += [value for name, value in options.items() if name.startswith("memory_fraction")]
    start, _, cap = str([*policies, *_POLICY.findall(flags)][-1]).replace("+", "-1").partition("-")
    grows = allocator in ("default", "bfc") and options.get("preallocate", True) and not _FIXED_POOL.search(flags)
    return min(float(cap if cap and grows else start), 1.0)
