"""Take a sample with every profiler on."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING

from jaxlat.host.places import ownership
from jaxlat.protocol.entry import LOG_KERNELS, WORKERS_LOG
from jaxlat.protocol.errors import UsageError
from jaxlat.protocol.jobs import Job, TakeProfile
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.process.xla_log import XlaLog, level_in_environment
from jaxlat.worker.program.lowered import Lowered
from jaxlat.worker.tasks import take_sample

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.stages import Stages


class _LogSettings:
    """Finds no module, but sets XLA's log levels just before XLA loads. The user's file may have set its own."""

    def __init__(self, log: XlaLog) -> None:
        self._log = log

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "jaxlib" and os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":
            self._log.level = level_in_environment()
        if name == "jaxlib":
            os.environ.update(LOG_KERNELS)


def run(task: TakeProfile, job: Job, channel: Channel) -> None:
    log = XlaLog(os.path.join(task.scratch, WORKERS_LOG))
    sys.meta_path.insert(0, _LogSettings(log))
    with log.diverting():
        sources.serve(job, channel, functools.partial(_measure, task, log))


def _measure(task: TakeProfile, log: XlaLog, program: Program | Lowered, plain: Stages) -> None:
    from jaxlat.worker.profiling.profiler import ProfiledStages

    for name in task.into:
        if name not in sys.modules or not ownership.adopt(name):
            raise UsageError(f"--into {name}: the target imports no package of that name.")
    stages = ProfiledStages(plain, task.scratch, log)
    if isinstance(program, Lowered):
        stages.adopt(program)
    elif not task.compile:
        stages.trace(program)
        return
    compiled = take_sample.measure(task, program, stages) if task.compile else None
    stages.price_constants()
    if compiled is not None:
        stages.profile_a_slow_run(compiled)
