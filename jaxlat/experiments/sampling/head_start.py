"""Start the keeper that a target will most likely need, before its request has been read."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from jaxlat.experiments.planning import leading_imports
from jaxlat.host import system
from jaxlat.models.catalog import WORKLOADS
from jaxlat.protocol.entry import PRELOAD
from jaxlat.runner.executors.launching import Launch, started_early


def towards(target: str) -> AbstractContextManager[None]:
    """With one core, nothing would be gained, and the imports' own time would read too high."""
    if not system.can_fork_after_imports() or system.usable_cores() < 2:
        return nullcontext()
    file = Path(target.rpartition(":")[0] or target)
    if target in WORKLOADS:
        return started_early(Launch(preload=PRELOAD))
    if file.suffix == ".py" and os.path.isfile(file) and (preload := leading_imports.preload_for(file)):
        return started_early(Launch(preload=preload))
    return nullcontext()
