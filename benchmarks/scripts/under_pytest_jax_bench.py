"""The main job's six models as that plugin's users would write them, without execution."""

import runpy
from pathlib import Path

import pytest

pullback = runpy.run_path(str(Path(__file__).with_name("plain_call.py")))["pullback"]


@pytest.mark.parametrize("blocks", range(6))
def test_srgan(jax_bench, blocks):
    fn, arguments = pullback("srgan", blocks)
    measured, _ = jax_bench().measure(None, fn, *arguments)
    assert measured.compile_ms > 0
    with open("seconds", "a") as file:
        print(measured.compile_ms / 1000, file=file)
