"""Saving a capture, and using it without the script."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from jaxlat.protocol.jobs import FromCapture
from support import fakes

SHARDED = """
import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2 --xla_dump_to=dumped"
import jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

mesh = Mesh(np.array(jax.devices()), ("a",))
x = jax.device_put(np.ones((4, 4), np.float32), NamedSharding(mesh, PartitionSpec("a")))
def total(x):
    return x.sum()
compiled = jax.jit(total, compiler_options={"xla_backend_optimization_level": 0}).lower(x).compile()
print(len(compiled.as_text().split(" all-reduce(")) - 1)
"""


def index():
    return json.loads(Path("saved/capture.json").read_text())


@pytest.mark.slow
def test_a_capture_holds_every_program_and_no_argument(cli, training):
    done = cli("watch --json --capture saved training.py 3 --token hunter2hunter2")
    assert (done.status, done.json["capture"]["programs"]) == (0, done.json["totals"]["compiles"])
    assert set(os.listdir("saved/programs")) == set(index()["files"])
    runnable = {p["id"]: (p["runnable"], p["own_jit"]) for p in index()["programs"] if not p["eager"]}
    assert runnable == {"step": (True, True), "step#2": (True, True), "scan": (True, False), "<lambda>": (False, True)}
    held = b"".join(path.read_bytes() for path in Path("saved/programs").glob("*.[mv]*"))
    assert b"\x80\xd2\xf4\x46" not in held and b"hunter2" not in Path("saved/capture.json").read_bytes()
    assert cli("show saved --json").json["programs"] == done.json["programs"]

    Path("saved/notes.txt").write_text("mine")
    small = cli("watch --json --capture saved --max-capture 20kB training.py 200").json["capture"]
    assert "step" in [p["id"] for p in small["refused"]] and Path("saved/notes.txt").exists()
    assert set(os.listdir("saved/programs")) == set(index()["files"])
    assert sum(path.stat().st_size for path in Path("saved/programs").iterdir()) <= 20_000
    row = cli("sweep saved --program step --json")
    assert row.status == 3 and "size limit" in row.points[0]["error"]["message"]


def test_a_sharded_program_is_replayed_on_its_devices_and_touches_no_file(cli, write, tmp_path):
    write("s.py", SHARDED)
    assert cli("watch --capture saved s.py").out == "1\n"
    os.rename("dumped", "the-scripts")
    done = cli("explain saved --program total --dump text --json")
    assert (done.status, done.json["environments"][0]["device_count"]) == (0, 2)
    assert Path("text/optimized.hlo").read_text().count(" all-reduce(") == 1 and not Path("dumped").exists()


def test_a_compile_that_never_ends_is_captured(cli, write):
    write(
        "s.py",
        """
        import os, jax
        jax._src.compiler.compile_or_get_cached = lambda *_: os._exit(9)
        def stuck(x):
            return x + 1
        jax.jit(stuck)(1.0)
        """,
    )
    assert cli("watch --capture saved s.py").status == 9
    assert [(p["id"], p["finished"], p["refusal"]) for p in index()["programs"]] == [("stuck", False, None)]


def test_the_released_capture_opens_without_its_script(cli, sample):
    done = cli("explain saved --json")
    report = done.json
    assert (done.status, report["program"]["id"], report["points"][0]["counts"]["equations"]) == (0, "step", 180)
    lines = {entry["line"]: entry for entry in report["lines"]}
    assert lines[20]["equations"] == 60 and lines[14]["compile_seconds"] > 0
    assert report["sources"]["training.py"]["14"].strip() == "return jnp.tanh(h * TABLE)"


def test_a_capture_is_swept_over_settings_and_a_host_callback_is_never_run(cli, sample):
    done = cli("sweep saved --program <lambda> --xla xla_backend_optimization_level=0,default --samples 1 --json")
    assert [point["id"] for point in done.points] == [
        "training.py:<lambda> replay --xla_backend_optimization_level=0",
        "training.py:<lambda> replay",
    ]
    assert all(
        p["seconds"]["compile"] > 0 and p["seconds"]["trace"] is p["seconds"]["run"] is None for p in done.points
    )


def test_a_program_for_another_platform_is_a_row_that_says_so(cli, sample):
    saved = index()
    name = next(p["stem"] for p in saved["programs"] if p["id"] == "step") + ".json"
    path = Path("saved/programs", name)
    path.write_text(path.read_text().replace('"platform":"cpu"', '"platform":"gpu"'))
    saved["files"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
    Path("saved/capture.json").write_text(json.dumps(saved))
    done = cli("sweep saved --program step --samples 1 --json")
    assert done.status == 3 and "lowered for a gpu" in done.points[0]["error"]["message"]
    assert cli("explain saved --program step --json").json["lines"][0]["equations"]


def test_bisect_replays_the_chosen_program(cli, sample, monkeypatch):
    monkeypatch.setattr("jaxlat.measure.launcher.Launcher.python", lambda *_: "python")
    jobs = []
    fakes.install(monkeypatch, lambda job: jobs.append(job) or fakes.failure(job))
    cli("bisect saved --program scan --good 0.6.2 --bad 0.10.2")
    stem = next(p["stem"] for p in index()["programs"] if p["id"] == "scan")
    assert {(type(job.source), job.source.stems, job.jax) for job in jobs} == {
        (FromCapture, (stem,), version) for version in ("0.6.2", "0.10.2")
    }


def edit_index(change):
    Path("saved/capture.json").write_text(json.dumps(change(index())))


def a_file():
    return min(Path("saved/programs").glob("*.mlirbc"))


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        (lambda: edit_index(lambda saved: saved | {"capture": 2}), "Upgrade jaxlat"),
        (lambda: edit_index(lambda saved: saved | {"files": {"../../x.json": ""}}), "damaged"),
        (lambda: edit_index(lambda saved: [saved]), "not the index"),
        (lambda: os.truncate("saved/capture.json", 500), "not valid JSON"),
        (lambda: os.remove("saved/capture.json"), "no capture.json"),
        (lambda: a_file().unlink(), "is missing"),
        (lambda: os.truncate(a_file(), 10), "not the file that was saved"),
    ],
)
@pytest.mark.parametrize("command", ["explain", "sweep"])
def test_a_damaged_or_newer_capture_is_refused(cli, sample, command, harm, complaint):
    harm()
    done = cli(command, "saved")
    assert done.status == 2 and complaint in done.err


def test_an_unknown_program_is_refused_with_those_that_there_are(cli, sample):
    done = cli("explain saved --program stap")
    assert done.status == 2 and "Did you mean step?" in done.err
