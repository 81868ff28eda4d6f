"""Print a capture's costs: seconds in the script, jaxlat's own CPU seconds and MB, and the script's MB."""

import json
import resource
import sys
import time
from pathlib import Path

from jaxlat.cli.app import run
from jaxlat.host import system

run(["watch", "--capture", *sys.argv[1:], "0"])
own = time.process_time(), (system.peak_rss() or 0) / 1e6
overhead = json.loads(Path(sys.argv[1], "capture.json").read_text())["overhead_seconds"]
print(overhead, *own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
