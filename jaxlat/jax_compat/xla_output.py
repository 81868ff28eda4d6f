"""The spans in XLA's profiles, the lines in its log, and the text of its optimised HLO.

XLA logs these lines only under the variables of `jaxlat.protocol.entry.LOG_KERNELS`, which it reads as it loads.
"""

import re

from jaxlat.protocol.profile import AUTOTUNING, EMISSION, LLVM, PARTITIONER

# Spans of a compile, with the part that each stands for

CPU_STAGES = {
    "ThunkEmitter::EmitEntryComputation": EMISSION,
    "ThunkEmitter::ConsumeKernels": EMISSION,
    "Codegen": LLVM,
}
CUDA_STAGES = {
    "config-assigner": AUTOTUNING,
    "autotuner": AUTOTUNING,
    "ScheduleGpuModule": "scheduling",
    "CompileModuleToLlvmIr": EMISSION,
    "CompileSingleModule": EMISSION,
}
PARTITIONING = dict.fromkeys(
    ("shardy-xla", "sharding-propagation", "spmd-partitioning", "spmd-partitioner"), PARTITIONER
)
CUDA_BACKEND = "CompileToBackendResult"
SOURCE_STAT, PIPELINE_SOURCE = "_src", "hlo_pass_pipeline"
"""A span's `SOURCE_STAT` is the file that recorded it."""
OLDER_PIPELINES = "HLO passes "
"""Older releases record no file. The names of their outermost pipelines on a CPU start so."""
CODEGEN_THREAD = "codegen"

# Spans of a run

DEVICE_PLANE = "/device:"
INSTRUCTION_STAT = "hlo_op"
END_PREFIX = "end: "

# The log. A line's first seven groups are its time and its thread.

LOGGED = r"^I(\d\d)(\d\d) (\d\d):(\d\d):(\d\d)(\.\d+) +(\d+) \S+\] "
KERNEL_LINE = re.compile(LOGGED + r"Compiled (MLIR|LLVM) module: (\S+) time: .*?\((\d+) us\)", re.MULTILINE)
KERNEL_MODULE = re.compile(r"(?:__compute_module_)*(.*?)(?:_(?:kernel|elemental_kernel|comparator)_module)?")
FOLDING_LINE = re.compile(LOGGED + r'Constant fold(ing|ed): .*op_name="([^"]*)"', re.MULTILINE)
MESSAGE = re.compile(LOGGED + r"(.*(?:\n(?![IWEF]\d{4} ).*)*)", re.MULTILINE)
CUDA_TIMED = re.compile(r"(?:(CompileToPtx)|PtxToCubin) for .*?\((\d+) us\)")
"""Its first group matches for LLVM, and not for ptxas."""
CUDA_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
CUDA_TUNED = re.compile(r'Getting config for HLO: %(\S+) = (?:.*?op_name="([^"]*)")?')

# Optimised HLO

OP_NAME = re.compile(r'op_name="([^"]*)"')
SMALL_LOOP = "xla_cpu_small_call"
"""It marks a small loop that XLA's CPU backend compiles whole, as one kernel."""
