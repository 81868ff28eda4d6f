"""The logs and spans here have the forms that JAX 0.11.2 gave on an H100."""

from types import SimpleNamespace

import pytest

from jaxlat.compiles import cuda
from jaxlat.compiles import spans as xla
from jaxlat.compiles.spans import Interval
from jaxlat.jax_compat import xla_output


def logged(second, thread, text):
    return f"I0101 12:00:{second:09.6f}     {thread} some_file.cc:1] {text}\n"


ORIGIN = xla_output.moment(xla_output.MESSAGE.match(logged(0, 1, "")))


def span(name, start, end, track="XLA", **stats):
    return Interval(name, ORIGIN + start, ORIGIN + end, track, SimpleNamespace(stats=stats.items()))


def tool(second, thread, name, seconds):
    return logged(
        second, thread, f"NVPTXCompiler::CompileTargetBinary - {name} for jit_f time: 1 s ({seconds}000000 us)"
    )


def entry(second, thread, kernel):
    return logged(
        second, thread, f"ptxas info : 0 bytes gmem\nptxas info : Compiling entry function '{kernel}' for 'sm_90a'\n"
    )


LOG = "".join(
    [
        logged(1, 7, 'Getting config for HLO: %cudnn-conv.3 = f32[8] custom-call(%x), metadata={op_name="f/conv"}'),
        logged(2, 7, "Getting config for HLO: %loop_broadcast_fusion = f32[8] fusion(), kind=kLoop"),
        entry(4, 8, "a_candidate"),
        tool(7, 8, "CompileToPtx", 1),
        tool(8, 9, "CompileToPtx", 2),
        entry(8.5, 9, "gemm_fusion"),
        entry(8.6, 8, "loop_add_fusion_1"),
        tool(9, 9, "PtxToCubin", 1),
        tool(9, 8, "PtxToCubin", 2),
    ]
)
THREADS = [
    [
        span("jaxlat", 0, 10),
        span("config-assigner (jit_f)", 1, 6, _src="hlo_pass_pipeline.cc"),
        span("config-assigner", 1, 6),
        span("CompileToBackendResult", 6, 10),
        span("CompileModuleToLlvmIr", 6, 10),
    ],
    [span("CompileToBackendResult", 2, 5), span("remat-pipeline (cudnn-conv.3)", 2, 3, _src="hlo_pass_pipeline.cc")],
]


def test_without_a_card_what_the_autotuner_compiles_is_not_the_programs_emission():
    calling = [
        span("jaxlat", 0, 10),
        span("autotuner (jit_f)", 1, 6, _src="hlo_pass_pipeline.cc"),
        span("CompileModuleToLlvmIr", 2, 5),
        span("CompileModuleToLlvmIr", 6, 10),
    ]
    assert cuda.compile_parts([calling], [], tuning=False)[0] == {"autotuner": 5, "kernel emission": 4}


def test_each_thread_names_its_own_kernel():
    found = [(x.name, x.track, x.end - x.start) for x in cuda.kernels_in(LOG, ["loop_add_fusion.1", "gemm_fusion"])]
    assert found == [
        ("gemm_fusion", "LLVM 9", 2),
        ("gemm_fusion", "ptxas 9", 1),
        ("loop_add_fusion.1", "LLVM 8", 1),
        ("loop_add_fusion.1", "ptxas 8", 2),
    ]


def test_the_parts_are_wall_time_although_threads_overlap():
    parts, _ = cuda.compile_parts(THREADS, list(cuda.kernels_in(LOG, [])))
    assert parts == pytest.approx({"autotuning": 5, "kernel emission": 1, "LLVM": 1.5, "ptxas": 1.5})
    assert cuda.compiled_here(THREADS) and not cuda.compiled_here([[span("Codegen", 0, 1)]])


def test_autotuning_goes_to_the_instruction_that_the_candidates_are_for():
    seconds, op_names = cuda.autotuned(LOG, THREADS)
    assert (seconds, op_names) == ({"cudnn-conv.3": 4}, {"cudnn-conv.3": "f/conv", "loop_broadcast_fusion": ""})


def test_run_time_is_the_devices_by_kernel_name_or_hlo_op():
    device = [
        span("loop_add_fusion_1", 0, 1, xla.DEVICE, hlo_op="command_buffer_18"),
        span("sm90_xmma_fprop", 1, 3, xla.DEVICE, hlo_op="cudnn-conv.3"),
    ]
    seconds = cuda.run_seconds([device, [span("cudnn-conv.3", 0, 9)]], ["loop_add_fusion.1", "cudnn-conv.3"])
    assert seconds == {"loop_add_fusion.1": 1, "cudnn-conv.3": 2}
