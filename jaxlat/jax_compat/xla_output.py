"""The spans in XLA's profiles, the lines in its log, and the text of its optimised HLO.

XLA logs these lines only for the modules of `jaxlat.protocol.entry.LOGGING_MODULES`. The parent reads them too, so
this file imports nothing of JAX's.
"""

import re
import time

from jaxlat.protocol.entry import LOGGING_MODULES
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
LINE = re.compile(LOGGED + r"(.*)", re.MULTILINE)
PASS_BEGINS = re.compile(r" *HLO pass (.+)")
PASS_ENDS = re.compile(r"HLO pass: (.+?) time: ")
FOLD_BEGINS = re.compile(r'Constant folding: (?:.*op_name="([^"]*)")?')
FOLD_ENDS = re.compile(r"Constant folded: ")
KERNEL_BEGINS = re.compile(r"Compiling MLIR module: (\S+),")
"""This one has no probe. Without it, an unfinished emission is still reported, but with no kernel's name."""
KERNEL_ENDS = re.compile(r"Compiled (MLIR|LLVM) module: (\S+) ")
LLVM_BEGINS = re.compile(r"CpuCompiler - Running LLVM verifier")
MESSAGE = re.compile(LOGGED + r"(.*(?:\n(?![IWEF]\d{4} ).*)*)", re.MULTILINE)
CUDA_TIMED = re.compile(r"(?:(CompileToPtx)|PtxToCubin) for .*?\((\d+) us\)")
"""Its first group matches for LLVM, and not for ptxas."""
CUDA_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
CUDA_TUNED = re.compile(r'Getting config for HLO: %(\S+) = (?:.*?op_name="([^"]*)")?')

# Optimised HLO

OP_NAME = re.compile(r'op_name="([^"]*)"')
SMALL_LOOP = "xla_cpu_small_call"
"""It marks a small loop that XLA's CPU backend compiles whole, as one kernel."""

# jaxlat's own lines in a log. They have the form of XLA's, so that they carry the same clock.
COMPILE_BEGINS, COMPILES_OVERLAP, PASSED_ON = "a compile begins", "another compile begins", "passed on up to byte "
_PASSED_ON = re.compile(rb"(?m)^I.* jaxlat:0\] %s(\d+)$" % PASSED_ON.encode())
_MESSAGE_START = re.compile(rb"(?:([IWEF])\d{4} [\d:.]+ +\d+|[\d-]+ [\d:.]+: ([IWEF])) (?:\S*/)?(\w+)(?:\.\w+)?:\d+\] ")
_ASKED_FOR = {
    b"jaxlat",
    b"profiler_session",
    *(entry.partition("=")[0].encode() for entry in LOGGING_MODULES.split(",")),
}
_PROFILERS_HOOKS = b"python_hooks"
"""In older releases, this logs an error about TensorFlow whenever jaxlat starts or stops the profiler."""
_SEVERAL_LINES = {b"nvptx_compiler", b"subprocess_compilation", b"config_assigner"}
_ANOTHER_LINE = re.compile(rb"\n(?!I\d{4} [\d:.]+ +\d+ (?:%s)[.:]|\Z)" % b"|".join(_ASKED_FOR))


def own_line(message: str) -> bytes:
    now = time.time()
    clock = time.strftime("%m%d %H:%M:%S", time.localtime(now))
    return f"I{clock}.{int(now % 1 * 1e6):06} 0 jaxlat:0] {message}\n".encode()


def moment(found: re.Match[str]) -> float:
    """Returns the time of a line that `LOGGED` has matched, in seconds since the epoch."""
    month, day, hour, minute, second = map(int, found.groups()[:5])
    return time.mktime((time.localtime().tm_year, month, day, hour, minute, second, 0, 0, -1)) + float(found[6])


def kernel_name(module: str) -> str:
    found = KERNEL_MODULE.fullmatch(module)
    assert found is not None
    return found[1]


def meant_for_the_user(log: bytes, least_level: int) -> bytes:
    """Returns what would have been on standard error without jaxlat, under this TF_CPP_MIN_LOG_LEVEL."""
    if not _ANOTHER_LINE.search(b"\n" + log):  # This is the usual case, and is far quicker.
        return b""
    kept, keeps_next = [], True
    for line in log.splitlines(keepends=True):
        if start := _MESSAGE_START.match(line):
            level = b"IWEF".index(start[1] or start[2])
            is_jaxlats = (level == 0 and start[3] in _ASKED_FOR) or start[3] == _PROFILERS_HOOKS
            keeps = level >= least_level and not is_jaxlats
            # A line without a prefix may be a C library's. It is dropped only if it is likely to be part of a message.
            keeps_next = keeps or ((level == 0 or is_jaxlats) and start[3] not in _SEVERAL_LINES)
        else:
            keeps = keeps_next
        if keeps:
            kept.append(line)
    return b"".join(kept)


def never_passed_on(log: bytes) -> bytes:
    """Returns the warnings and errors in the log of a process that died before it could pass them on."""
    return meant_for_the_user(log[max(map(int, _PASSED_ON.findall(log)), default=0) :], 1)
