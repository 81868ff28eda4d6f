"""Watches a script with the persistent cache on, and prints the share of the run that its outlines and record add.

Usage: outlining_cost.py FOLDER SCRIPT
"""

import os
import sys
import time
from pathlib import Path

from jaxlat.cli import app
from jaxlat.measure.scripts import watch

folder, script = Path(sys.argv[1]), sys.argv[2]
TIMED = f"""
import runpy, time
import jax
from jaxlat.worker.watching import outlines

def add(*args, add=outlines.Outlines.add):
    started = time.perf_counter()
    add(*args)
    print(time.perf_counter() - started, file=open({str(folder / "seconds")!r}, "a"))

outlines.Outlines.add = add
runpy.run_path({script!r}, run_name="__main__")
"""
in_the_parent, with_outline = [], watch.Watch._with_outline


def timed_with_outline(*args):
    started = time.perf_counter()
    report = with_outline(*args)
    in_the_parent.append(time.perf_counter() - started)
    return report


watch.Watch._with_outline = timed_with_outline
(folder / "timed.py").write_text(TIMED)
os.environ |= {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
began = time.perf_counter()
assert app.run(["watch", "-q", str(folder / "timed.py")]) == 0
whole = time.perf_counter() - began
added = sum(map(float, (folder / "seconds").read_text().split())) + sum(in_the_parent)
print(added / (whole - added))
