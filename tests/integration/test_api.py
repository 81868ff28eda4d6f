"""The layer beneath the command line."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxlat.commands import bisect, check, compare, explain, show, sweep, tune, watch
from jaxlat.errors import InputError
from jaxlat.jax_compat import tracing
from jaxlat.live import probed
from jaxlat.measure.progress import Control, Progress
from jaxlat.protocol.script_events import StageEnded
from jaxlat.schema.config import SweepRequest
from jaxlat.targets.script import ScriptRequest
from jaxlat.worker.watching import hooks
from support import fakes
from support.commands import SAMPLES


def test_it_works_off_the_main_thread_in_silence_and_takes_no_signal(write, capfd, monkeypatch):
    write("t.py", "import jax\nprint('noise')\ndef build(): return jax.numpy.sin, (1.0,)")
    write("s.py", "pass")
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("a signal handler was installed"))
    with ThreadPoolExecutor(1) as thread:
        swept = thread.submit(sweep.run, [SweepRequest(target="t.py", samples=1)]).result()
        watched = thread.submit(watch.run, ScriptRequest(("s.py",))).result()
    assert (swept.points[0].counts.equations, watched.exit_code) == (1, 0)
    assert capfd.readouterr() == ("", "")


def test_a_caller_follows_a_run_and_stops_it(monkeypatch):
    class Impatient(Progress):
        def end(self, outcome):
            control.stop.request()

    jobs, control = fakes.install(monkeypatch), Control(Impatient())
    report = sweep.run([SweepRequest(target="drift", params={"layers": "1..3"})], control=control)
    assert (len(jobs), report.complete, report.points[0].status) == (1, False, "ok")


def test_every_other_call_returns_its_report_and_prints_nothing(monkeypatch, capfd):
    fakes.install(monkeypatch)
    request, saved = SweepRequest(target="drift"), str(SAMPLES / "sweep.json")
    reports = explain.run(request), tune.run(request), check.run([request], Path("c.toml")), compare.run(saved, saved)
    assert [report.kind for report in (*reports, show.load(saved))] == ["explain", "tune", "check", "compare", "sweep"]
    with pytest.raises(InputError, match="the same release"):
        bisect.run(request, "0.9.0", "0.9.0")
    assert capfd.readouterr() == ("", "")


def test_a_recorder_writes_to_any_sink_and_leaves_no_hook():
    def hooked():
        monitoring = sys.modules["jax._src.monitoring"]
        listeners = [
            list(value) for name, value in vars(monitoring).items() if name.endswith("_listeners") and name[0] == "_"
        ]
        return listeners, jax.monitoring.clear_event_listeners, getattr(*tracing.tracing_without_event())

    def double(x):
        return 2 * x

    before, events = hooked(), []
    probed.learn()
    with hooks.install(events.append):
        jax.jit(double)(np.ones(2))
    jax.jit(double)(np.ones(3))
    ended = [event.start for event in events if isinstance(event, StageEnded)]
    assert [start.stage for start in ended if start.owner.name == "double"] == ["trace", "lower", "compile"]
    assert hooked() == before
