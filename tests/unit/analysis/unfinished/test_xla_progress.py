import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.analysis.unfinished import wording
from jaxlat.analysis.unfinished.open_program import OpenProgram
from jaxlat.analysis.unfinished.xla_progress import XlaProgress
from jaxlat.protocol.profile import Profile, SiteFigures, SourceFrame, Step

LINES = [
    (0, "a compile begins"),
    (1, "  HLO pass simplification"),
    (2, "  HLO pass constant_folding"),
    (3, 'Constant folding: %sort = s32[9] sort(%c), metadata={op_name="jit(f)/site0_/sort"}'),
    (5, 'Constant folded: %sort = s32[9] sort(%c), metadata={op_name="jit(f)/site0_/sort"}'),
    (6, "Constant folding: %added = s32[9] reduce-window(%c)"),
    (8, "HLO pass: constant_folding time: 6 s (6000000 us)"),
    (9, "HLO pass: simplification time: 8 s (8000000 us)"),
    (11, "Compiling MLIR module: add_fusion_kernel_module, with 9 operations."),
    (12, "Compiled MLIR module: add_fusion_kernel_module time: 1 s (1000000 us)"),
    (13, "Compiled MLIR module: sin_fusion.1_kernel_module time: 1 s (1000000 us)"),
    (14, "CpuCompiler - Running LLVM verifier time: 1 us (1 us)"),
    (16, "Compiled LLVM module: __compute_module_add_fusion_kernel_module time: 1 s (1000000 us)"),
]


def log(lines, thread=7):
    return "".join(f"I0101 12:00:{second:02}.000000 {thread} file.cc:1] {text}\n" for second, text in lines)


def progress_at(now):
    progress = XlaProgress()
    progress.feed(log(line for line in LINES if line[0] <= now))
    return progress


@pytest.mark.parametrize(
    ("now", "doing", "seconds"),
    [
        (1.5, "in the HLO pass simplification", 0.5),
        (4, "folding constants", 2),
        (8.5, "in the HLO pass simplification", 7.5),
        (10, "generating code", 1),
        (11.5, "emitting the kernel add_fusion", 0.5),
        (15, "in LLVM (2 kernels left)", 1),
        (40, "in LLVM (the kernel sin_fusion.1 is left)", 26),
    ],
)
def test_the_step_is_the_last_to_have_begun_and_not_ended(now, doing, seconds):
    progress = progress_at(now)
    step = progress.step(now)
    assert (wording.doing(step), step.seconds) == (doing, seconds)
    assert sum(progress.seconds_by_part(now).values()) == now - 1


@given(st.lists(st.integers(0, len(log(LINES)))))
def test_the_log_may_be_cut_anywhere(cuts):
    text, progress = log(LINES), XlaProgress()
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        progress.feed(text[start:end])
    assert progress.seconds_by_part(20) == {"constant_folding": 6, "simplification": 2, "kernel emission": 5, "LLVM": 6}


def test_nothing_is_claimed_before_the_first_pass_or_of_two_compiles_at_once():
    mixed = progress_at(4)
    mixed.feed(log([(4, "another compile begins")]))
    assert (progress_at(0.5).step(0.5), mixed.step(5), mixed.seconds_by_part(5)) == (None, None, {})


def test_the_passes_of_an_autotuners_threads_are_not_the_programs():
    progress = progress_at(1)
    progress.feed(log([(2, "  HLO pass candidate")], thread=8))
    assert progress.step(3).name == "simplification"


@pytest.mark.parametrize(("now", "other_foldable", "line"), [(4, 1e6, 3), (7, 10, 3), (7, 1e6, None)])
def test_a_fold_has_a_line_if_it_is_named_or_only_one_line_has_constants(now, other_foldable, line):
    profile = Profile(
        frames=(SourceFrame("m.py", 3, "f"), SourceFrame("m.py", 4, "f")),
        steps=(Step(-1, 0), Step(-1, 1)),
        sites=(SiteFigures(0, operations=1, foldable=2e6), SiteFigures(1, operations=1, foldable=other_foldable)),
        routes=((0, 0, 0, 0),),
    )
    program = OpenProgram("f", "compile", now, profile=profile, xla=progress_at(now))
    assert program.xla_step().line == line
    assert [(finding.code, finding.line) for finding in program.findings()] == [("folded-constant", 3)]
