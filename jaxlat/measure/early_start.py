"""Start the fork server that a target will most likely need, before its request has been read."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from jaxlat.host import system
from jaxlat.measure.processes.launching import Launch, started_early
from jaxlat.models.catalog import WORKLOADS
from jaxlat.protocol.entry import PRELOAD
from jaxlat.targets import leading_imports


def towards(target: str) -> AbstractContextManager[None]:
    """Starts nothing on a single core, where it would gain nothing and the imports' time would read too high."""
    if not system.can_fork_after_imports() or system.usable_cores() < 2:
        return nullcontext()
    file = Path(target.rpartition(":")[0] or target)
    if target in WORKLOADS:
        return started_early(Launch(preload=PRELOAD))
    if file.suffix == ".py" and os.path.isfile(file) and (preload := leading_imports.preload_for(file)):
        return started_early(Launch(preload=preload))
    return nullcontext()
