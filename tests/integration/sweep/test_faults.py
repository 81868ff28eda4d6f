"""Whatever the measured code does, it costs one point, and nothing is left running."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from jaxlat.host import system
from support.commands import spawn, wait_for

FAULTY = """
import ctypes, os, subprocess, sys, threading, time
import jax

def build(fault: str = "none"):
    def f(x):
        if fault == "hang": ctypes.PyDLL(None).system(b"touch hung; sleep 600")
        if fault == "segfault": ctypes.string_at(0)
        if fault == "abort": os.abort()
        if fault == "exit": sys.exit(0)
        if fault == "hard-exit": os._exit(0)
        if fault == "memory": keep = [b"x" * 10**9]; time.sleep(600)
        if fault == "flood": os.write(1, b'{"event": "done"}\\n' * 400_000); sys.stdin.read()
        if fault == "thread": threading.Thread(target=time.sleep, args=(600,)).start()
        if fault in ("child", "wait") and not os.path.exists("go"):
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open("pids.tmp", "w") as file: print(os.getppid(), os.getpid(), child.pid, file=file)
            os.rename("pids.tmp", "pids")
        if fault == "wait" and not os.path.exists("go"): ctypes.PyDLL(None).sleep(600)
        return x + 1
    return f, (1.0,)
"""


def all_gone():
    def gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(gone(int(pid)) for pid in Path("pids").read_text().split())


def test_each_fault_costs_its_own_point(cli, write, forked):
    write("t.py", FAULTY)
    faults = "segfault,abort,exit,hard-exit,memory,flood,thread,child,none"
    result = cli(f"sweep t.py:build --fault {faults} --max-memory 800MB --samples 1 --json")
    found = {p["params"]["fault"]: (p["status"], p["error"] and p["error"]["line"]) for p in result.points}
    assert found == {
        "segfault": ("crashed", 7), "abort": ("crashed", 8), "exit": ("crashed", 9), "hard-exit": ("crashed", None),
        "memory": ("out-of-memory", 11), "flood": ("ok", None), "thread": ("ok", None), "child": ("ok", None),
        "none": ("ok", None),
    }  # fmt: skip
    for point in result.points[:5]:
        assert (
            point["error"]["phase"] == "trace" and point["seconds"]["build"] > 0 and point["seconds"]["trace"] is None
        )
    assert "SIGSEGV" in result.points[0]["error"]["message"]
    assert result.status == 3 and len(result.err) < 2_500_000 and all_gone()


def test_a_hang_that_holds_the_interpreter_is_timed_out_at_its_line(cli, write, forked, time_jumps):
    write("t.py", FAULTY)
    hung, fine = cli("sweep t.py:build --fault hang,none --samples 1 --json").points
    error = hung["error"]
    assert (hung["status"], error["phase"], error["file"], error["line"]) == ("timeout", "trace", "t.py", 6)
    assert fine["status"] == "ok"


def test_an_unknown_xla_flag_keeps_xlas_own_message(cli, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_no_such_flag=1")
    (point,) = cli("sweep drift --json").points
    assert point["status"] == "crashed" and "xla_no_such_flag" in point["error"]["output"]


def test_peak_memory_is_the_workers_own_and_by_phase(cli, write, forked):
    write("t.py", "import jax\ndef build():\n    b'x' * 600_000_000\n    return lambda x: x, (1.0,)")
    peaks = cli("sweep t.py:build --samples 1 --json").points[0]["samples"][0]["peak_rss"]
    assert peaks["build"] > 600e6 > peaks["compile"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_a_report_and_no_process(cli, write, forked, number, status):
    source = write("t.py", FAULTY)
    line = "sweep t.py:build --fault none,wait --samples 1 -o r.json"
    with spawn(line) as process:
        wait_for(lambda: Path("pids").exists() and '"ok"' in Path("r.json").read_text())
        assert "another jaxlat" in cli(line).err
        process.send_signal(number)
        _, err = process.communicate()
    assert process.returncode == status and "Traceback" not in err
    wait_for(all_gone)
    assert [p["status"] for p in json.loads(Path("r.json").read_text())["points"]] == ["ok", "interrupted"]
    if number == signal.SIGKILL:
        original = source.read_text()
        source.write_text(original + "# edited")
        assert "the code has changed (t.py)" in cli(line + " --resume").err
        source.write_text(original)
        write("go", "")
        resumed = cli(line + " --resume --json")
        assert [p["status"] for p in resumed.points] == ["ok", "ok"] and "fault=none" not in resumed.err


@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_gets_a_live_table(colour):
    ours, theirs = pty.openpty()
    variables = {"TERM": "xterm", "CI": "", "LINES": "40", "LC_ALL": "C.UTF-8"} | ({} if colour else {"NO_COLOR": "1"})
    process = spawn(
        "sweep drift --layers 1,2 --samples 1",
        stdin=subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | variables,
    )
    os.close(theirs)
    screen = b""
    with pytest.raises(OSError):
        while True:
            screen += os.read(ours, 65536) or os.read(-1, 0)
    os.close(ours)
    assert process.wait() == 0
    assert b"sample 2 of 2" in screen and screen.count(b"2nd call") > 1
    assert (b"\x1b[33m" in screen) == colour


@pytest.mark.slow
def test_off_linux_a_sweep_loses_only_peak_memory(cli, write, monkeypatch, tmp_path):
    write(
        "site/sitecustomize.py",
        "import jaxlat.host.system as system\nsystem.LINUX = False",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setattr(system, "LINUX", False)
    (point,) = cli("sweep drift --layers 1 --samples 1 --json").points
    assert (point["status"], point["memory"]["peak_rss"]) == ("ok", None) and point["seconds"]["compile"] > 0


@pytest.mark.parametrize(("own", "status"), [(False, "ok"), (True, "out-of-memory")])
def test_memory_that_children_share_counts_once(cli, write, forked, own, status):
    write(
        "t.py",
        """
        import os, time, warnings, jax
        warnings.simplefilter("ignore")
        def build(own=False):
            shared = b"x" * 200_000_000
            for _ in range(8):
                if os.fork() == 0:
                    mine = own and b"y" * 200_000_000
                    time.sleep(600)
            time.sleep(600 if own else 1.5)
            return jax.numpy.sin, (1.0,)
        """,
    )
    assert cli(f"sweep t.py --own {own} --max-memory 1GiB --samples 1 --json").points[0]["status"] == status
