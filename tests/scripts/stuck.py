"""stuck.py trace|scan|compile: a script, and a builder, whose trace or compile never ends.

The compile is a stand-in, so that no release of XLA has to be slow. It logs as XLA does, through C's `stderr`.
"""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jax._src import compiler

libc = ctypes.CDLL(None)


def log(level, file, message):
    line = f"{level}{time.strftime('%m%d %H:%M:%S')}.999999 7 {file}.cc:1] {message}\n"
    libc.fputs(line.encode(), ctypes.c_void_p.in_dll(libc, "stderr"))


def endless(*args, **kwargs):
    log("I", "hlo_pass_pipeline", "  HLO pass simplification")
    log("I", "hlo_pass_pipeline", "  HLO pass tangle")
    log("W", "slow_operation_alarm", "This is slow.")
    with open("compiles", "a") as compiles:
        print(os.getpid(), file=compiles)
    Path("hung").touch()
    libc.sigblock(1 << 1)  # Like XLA, it does not return for SIGINT.
    while True:
        libc.sleep(600)


def settle(x, rounds):
    for _ in range(rounds):  # here
        x = jax.lax.sin(x) * x
    return x


def build(stage: str = "compile"):
    if stage == "compile":
        compiler.compile_or_get_cached = endless
    return jax.jit(settle, static_argnums=1), (np.ones(3, np.float32), 40 if stage == "compile" else 10**12)


if __name__ == "__main__":
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    function, arguments = build(sys.argv[1])
    if sys.argv[1] == "scan":  # JAX has no event for the trace of a scan's body.
        jax.lax.scan(lambda x, _: (settle(x, arguments[1]), None), arguments[0], length=2)
    function(*arguments)
