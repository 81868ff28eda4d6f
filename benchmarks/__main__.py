"""Run the named benchmarks, or all of them, one at a time."""

import compileall
import importlib
import sys
from pathlib import Path

import jaxlat

NAMES = (
    "accuracy",
    "speed",
    "main_job",
    "overhead",
    "startup",
    "parent",
    "explain",
    "one_run",
    "diagnosis",
    "watch",
    "replay",
    "tune",
    "fix",
    "roll",
    "compare",
    "gate",
    "differences",
    "shrink",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"No benchmark {unknown.pop()}. There are: {', '.join(NAMES)}.")
    compileall.compile_dir(Path(jaxlat.__file__).parent, quiet=1)  # As an installed package is.
    missed = 0
    for name in sys.argv[1:] or NAMES:
        for figure in importlib.import_module(f"benchmarks.{name}").run():
            print(f"{'ok    ' if figure.met else 'MISSED'} {name}: {figure}", flush=True)
            missed += not figure.met
    sys.exit(1 if missed else 0)
