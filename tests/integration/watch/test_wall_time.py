"""The whole wall time of a watched script, and ending one that has gone quiet."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import marked


def test_the_breakdown_adds_up_and_names_the_lines_behind_it(cli, write):
    write("slow_module.py", "import time; time.sleep(0.3)")
    write(
        "s.py",
        """
        import time
        import slow_module
        import jax, jax.numpy as jnp

        slope, until = jax.grad(lambda x: jnp.tanh(x * x).sum()), None
        while until is None or time.monotonic() < until:
            slope(1.0)  # here
            until = until or time.monotonic() + 1
        time.sleep(0.5)  # here
        """,
    )
    report = cli("watch --json -o page.html s.py").json
    parts = {part["name"]: part["seconds"] for part in report["breakdown"]}
    assert list(parts) == ["imports", "trace", "lower", "compile", "dispatch", "waiting", "python", "unknown"]
    assert sum(parts.values()) == pytest.approx(report["totals"]["wall_seconds"])
    assert parts["compile"] == pytest.approx(report["totals"]["compile_seconds"])
    assert {("slow_module", 2), ("jax", 3)} <= {(entry["module"], entry["line"]) for entry in report["imports"]}
    lines = {(line["name"], line["line"], line["how"]) for line in report["busy_lines"]}
    assert {("dispatch", marked("s.py")[0], "derivative"), ("python", marked("s.py")[1], None)} <= lines
    assert {"import jax", "dispatch", "python"} <= {gap["name"] for gap in report["gaps"]}
    assert 'class="partdispatch"' in Path("page.html").read_text()


@pytest.mark.parametrize("options", ["", "--capture saved"])
def test_the_script_keeps_its_signals_timers_profilers_and_tracebacks(cli, write, options):
    write("broken.py", "raise ValueError")
    write(
        "s.py",
        """
        import cProfile, pstats, signal, sys, threading, time, traceback
        import jax

        def handler(*_): pass
        def f(x):
            time.sleep(0.1)
            print(signal.getsignal(signal.SIGALRM) is handler, signal.getitimer(signal.ITIMER_REAL)[1])
            return x

        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 500, 500)
        sys.setswitchinterval(0.002)
        jax.jit(f)(1.0)
        with cProfile.Profile() as profile:
            time.sleep(0.1)
        print(sorted(name for *_, name in pstats.Stats(profile).stats), threading.active_count())
        print(sys.getswitchinterval(), signal.getsignal(signal.SIGPROF), sys.gettrace())
        try:
            import broken
        except ValueError as error:
            print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
        """,
    )
    plain = subprocess.run([sys.executable, "s.py"], capture_output=True, text=True, check=True).stdout
    assert plain.startswith("True 500.0") and cli(f"watch {options} s.py").out == plain


def test_a_quiet_script_is_ended_without_unwinding_and_not_before_it_compiles(cli, write):
    write(
        "s.py",
        """
        import time
        time.sleep(1)
        import jax
        try:
            jax.jit(lambda x: x)(1.0)
            time.sleep(600)
        finally:
            open("checkpoint", "w")
        """,
    )
    done = cli("watch --json --until-quiet 0.5s --max-programs 1 s.py")
    report = done.json
    assert (done.status, report["ended_quiet"], report["exit_code"], report["complete"]) == (0, True, None, True)
    assert report["totals"]["compiles"] == 1 and "SIGTERM" in report["notes"][0] and not Path("checkpoint").exists()
