"""A `Compiler` of `shrink`'s, with real workers."""

import contextlib

from jaxlat.analysis.stablehlo import reading
from jaxlat.analysis.stablehlo.anonymous import anonymous
from jaxlat.measure.runner import open_runner
from jaxlat.measure.trials import Compiler
from jaxlat.protocol import wire
from jaxlat.protocol.jobs import SaveModule
from jaxlat.protocol.saved import DETAILS, CompileSettings
from jaxlat.schema.config import SweepRequest


@contextlib.contextmanager
def compiler_for(target, **settings):
    """Yields the compiler, and the target's anonymous program."""
    with open_runner() as runner:
        (point,) = runner.plan([SweepRequest(target=str(target), **settings)])
        module = runner.scratch / "module"
        assert runner.run(point, SaveModule(str(module))).error is None
        saved = wire.loads(CompileSettings, module.with_name(f"module{DETAILS}").read_bytes())
        yield Compiler(runner, point, saved), anonymous(reading.read(module.read_text()))[0]
