"""How the parent gets jaxlat's code into another interpreter, without importing that code itself."""

import os

_WORKER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "worker")

BOOT = os.path.join(_WORKER, "boot.py")
"""The script that starts a fork server or a worker."""
OWN_PRELOAD = tuple(
    f"jaxlat.worker.{name}"
    for name in ("tasks", "sources.builder", "program.preparation", "program.inspection", "program.stages")
)
"""These are loaded once, by the fork server that forks the workers. This is jaxlat's part of that."""
PRELOAD = ("jax", "flax.nnx", "optax", *OWN_PRELOAD)
REPLAY_PRELOAD = ("jax", "jaxlat.worker.program.replay", *OWN_PRELOAD)
TRIAL_PRELOAD = (*REPLAY_PRELOAD, "jaxlat.worker.sources.module_text", "jaxlat.worker.profiling.profiler")
WATCH_SITE = os.path.join(_WORKER, "watching", "site")
"""With this folder on PYTHONPATH, a script records its compiles in the file that `WATCH_VARIABLE` names."""
WATCH_VARIABLE = "JAXLAT_WATCH"
CAPTURE_VARIABLE = "JAXLAT_WATCH_CAPTURE"
"""This variable holds a `CaptureOrder`."""
TREES_VARIABLE = "JAXLAT_WATCH_TREES"
"""Under `check --against`, this variable holds the two paths of `Trees`, on a line each."""
BEGAN_SUFFIX = ".began"
"""A file beside a revision's copy, whose time is that of the start of the comparison."""
MODULES_VARIABLE = "JAXLAT_WATCH_MODULES"
"""If it is set, a script says which files it has loaded."""
WRITES_VARIABLE = "JAXLAT_WATCH_WRITES"
"""If it is set, a script says when it writes a file."""
PROBES_VARIABLE = "JAXLAT_WATCH_PROBES"
"""The `ProbeResults` for the script's interpreter."""
WHOLE_SUFFIX = ".whole"
"""The suffix of a file beside the events, which a process deletes if it loses one. Deleting needs no disk space."""
CRASHED_SUFFIX = ".crashed"
"""A process that crashes before it has imported JAX makes a file with this suffix beside the events."""

COMMENTARY_VARIABLE = "JAXLAT_WATCH_COMMENTARY"
"""If it is set, a script says what it knows of a long stage while that is going on. It holds `LOGGING_MODULES`."""

LOGGING_MODULES = (
    "hlo_pass_pipeline=1,hlo_constant_folding=5,fusion_compiler=1,cpu_compiler=1,ir_compiler=1,"
    "nvptx_compiler=1,subprocess_compilation=2,config_assigner=1"
)
"""With this in TF_CPP_VMODULE as it loads, XLA can log the lines that `jax_compat.xla_output` describes."""
LOG_KERNELS = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": LOGGING_MODULES}
"""These have it log them all the time. A GPU's plugin has a logger of its own, which nothing else reaches."""
WORKERS_LOG = "xla.log"
"""The name of the file in the run's temporary folder that takes XLA's log from a worker."""


def scripts_log(events: str, process: int) -> str:
    """Returns the file that takes XLA's log from one process of a watched script."""
    return f"{events}.{process}.log"


RELEASE_MARKER = "jaxlat-release"
"""The file that says that an environment is one of `--jax`'s, and is whole."""

DUMP_STACKS, FORK_AHEAD, KILL = b"s\n", b"f\n", b"k\n"
"""Orders to a fork server about its worker. Any other line is a job."""
