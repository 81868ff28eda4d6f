"""Print the CPU seconds and peak bytes of the command line for a sweep of N points, saved with -o.

One real worker's outcome is replayed for every sample, so that only the command line's own work is left.
"""

import contextlib
import os
import sys
import tempfile
import time

from jaxlat.cli.app import run
from jaxlat.host import system
from jaxlat.measure.processes.local import LocalExecutor

real, outcomes = LocalExecutor.run, []


def replay(executor, job, launch, limits, observer):
    if not outcomes:
        outcomes.append(real(executor, job, launch, limits, observer))
    observer.tick()
    return outcomes[0]


LocalExecutor.run = replay
with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
    with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
        grid = ["--layers", "1..10", "--particles", f"1..{int(sys.argv[1]) // 10}"]
        status = run(["sweep", "drift", *grid, "-o", f"{folder}/r.json"])
    assert status == 0
print(time.process_time(), system.peak_rss())
