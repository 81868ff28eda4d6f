"""No output harms what jaxlat did not make."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jaxlat.errors import JaxlatError
from jaxlat.files import writing
from jaxlat.files.folders import scratch_folder
from support import fakes
from support.commands import COMMAND, SAMPLES, git, spawn, wait_for

SWEEP = (SAMPLES / "sweep.json").read_text()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "watch --trace train.py config.yaml",
        "watch -o w.json train.py w.json",
        "show w.json --trace w.json",
        "show w.json -o link.json",
        "show w.json -o hard.json",
        "show w.json -o a.json --trace a.json",
        "show w.json -o README.md",
        "show w.json -o package.json",
        "show w.json -o requirements.txt",
        "show w.json -o data.csv",
        "show w.json -o index.html",
        "show w.json -o pytest.xml",
        "show w.json --trace profile.json",
        "explain drift --dump .",
        "sweep drift -o r.json",
    ],
)
def test_an_output_never_replaces_an_input_or_a_strangers_file(cli, write, monkeypatch, line):
    for name, text in {
        "train.py": "open('ran', 'w')",
        "config.yaml": "rate: 1",
        "README.md": "### Results · first try\n",
        "package.json": '{"name": "x", "dependencies": {"jaxlat": "1"}}',
        "requirements.txt": "jaxlat\n",
        "data.csv": "id,name\n1,a\n",
        "index.html": "<!doctype html><p>Mine",
        "pytest.xml": '<?xml version="1.0"?><testsuites name="pytest tests"/>',
        "profile.json": '{"traceEvents": [{"ph": "X"}]}',
        "jaxpr.txt": "My notes on jaxprs",
        "r.json.journal": "Dear diary",
    }.items():
        write(name, text)
    shutil.copy(SAMPLES / "watch.json", "w.json")
    os.symlink("w.json", "link.json"), os.link("w.json", "hard.json")
    before, jobs = contents(), fakes.install(monkeypatch)
    assert (cli(line).status, contents(), jobs) == (2, before, [])


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_every_output_may_replace_an_earlier_one_or_an_empty_file(cli, path):
    names = ["r.json", "r.txt", "r.md", "r.csv", "r.html"]
    names += ["r.xml"] if path.stem in ("check", "compare", "watch", "sweep") else []
    options = [f"-o {name}" for name in names] + (["--trace t.json"] if path.stem in ("explain", "watch") else [])
    Path("r.md").touch()
    assert [cli(f"show {' '.join(options)}", path).status for _ in range(2)] == [0, 0]
    assert len(os.listdir()) == len(options)


def test_a_file_that_the_script_wrote_meanwhile_is_kept(cli, write):
    write("s.py", "open('out.json', 'w').write('[1, 2]')")
    done = cli("watch -o out.json -o r.md s.py")
    assert (done.status, Path("out.json").read_text(), Path("r.md").exists()) == (3, "[1, 2]", True)


def test_only_a_backup_that_jaxlat_made_is_deleted(cli, write, monkeypatch):
    theirs = {"r.json.previous": SWEEP, "r.json.previous-2025": "mine", "r.json.previous.7": "mine"}
    for name, text in {"r.json": SWEEP, **theirs}.items():
        write(name, text)
    fakes.install(monkeypatch, fakes.failure)
    assert [cli("sweep drift -o r.json").status for _ in range(2)] == [3, 3]
    assert Path("r.json.previous.2").read_text() == SWEEP
    theirs["r.json.previous.3"] = write("r.json.previous.3", "edited since").read_text()
    fakes.install(monkeypatch)
    assert cli("sweep drift -o r.json").status == 0
    assert {path.name: path.read_text() for path in Path().iterdir() if path.name != "r.json"} == theirs


def test_writers_at_once_always_leave_one_whole_report():
    texts = [SWEEP.replace("drift", name) for name in ("a", "b" * 500)]

    def save(text):
        writing.ReportFile(Path("x.json"), "json").save(text, succeeded=True)
        return Path("x.json").read_text()

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(save, texts * 40)) <= set(texts)
    assert os.listdir() == ["x.json"]


@pytest.mark.parametrize("line", ["sweep drift", f"show {SAMPLES}/sweep.json"], ids=["sweep", "show"])
def test_each_output_is_tried_by_itself(cli, monkeypatch, line):
    def write_synced(path, data, original=writing._write_synced):
        if path.parent.name == "full":
            raise OSError(28, "No space left on device")
        original(path, data)

    os.mkdir("full"), fakes.install(monkeypatch)
    monkeypatch.setattr(writing, "_write_synced", write_synced)
    done = cli(f"{line} -o full/r.json -o ok.md")
    assert (done.status, os.listdir("full")) == (3, []) and "No space left" in done.err
    assert "did not finish" not in Path("ok.md").read_text()
    assert cli(f"{line} -o full/r.json").status == 2


def test_a_dump_replaces_an_earlier_one_and_leaves_no_stale_stage(cli, write, in_process, monkeypatch):
    write("t.py", "import jax\ndef build(): return jax.numpy.sin, (1.0,)")
    assert cli("explain t.py --dump d").status == 0 and len(os.listdir("d")) == 3
    assert cli("explain t.py --dump d --xla xla_cpu_prefer_vector_width=text").status == 2
    monkeypatch.setattr("jaxlat.worker.program.stages.Stages.compile", lambda *_: 1 / 0)
    assert cli("explain t.py --dump d").status == 3 and sorted(os.listdir("d")) == ["jaxpr.txt", "stablehlo.mlir"]


def test_a_killed_check_keeps_its_samples_and_the_next_run_clears_its_folder(write, tmp_path, monkeypatch):
    write("repo/t.py", "import jax\ndef build(): return jax.numpy.sin, (1.0,)")
    write("repo/c.toml", '[[sweep]]\ntarget = "t.py"')
    write("tmp/jaxlat-mine/notes", "not jaxlat's")
    git("init", "-q", cwd="repo"), git("add", ".", cwd="repo"), git("commit", "-qm", "Start", cwd="repo")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with spawn("check repo/c.toml --against HEAD -o r.json -o r.xml") as process:
        wait_for(Path("r.xml").exists)
        with scratch_folder():
            assert len(os.listdir("tmp")) == 3  # A running one's stays.
        process.kill()
    report = json.loads(Path("r.json").read_text())
    assert (report["kind"], report["complete"], report["points"][0]["status"]) == ("check", False, "ok")
    assert "did not finish" in Path("r.xml").read_text() and len(os.listdir("tmp")) == 2
    with scratch_folder():
        pass
    assert os.listdir("tmp") == ["jaxlat-mine"]


def test_lost_events_are_never_silent(write):
    write(
        "s.py",
        """
        import resource, jax, numpy as np
        step = jax.jit(lambda x: x + 1)
        step(np.ones(1))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        for size in range(2, 6): step(np.ones(size))
        """,
    )
    done = subprocess.run([*COMMAND, "watch", "--json", "--max-compiles", "3", "s.py"], capture_output=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["events_lost"], report["budgets"][0]["passed"]) == (3, True, False)


def test_an_output_that_was_edited_is_kept_beside_the_new_one(cli):
    line = f"show {SAMPLES}/sweep.json -o r.md -o r.json"
    cli(line)
    edited = {name: Path(name).read_text().replace("drift", "my note", 1) for name in ("r.md", "r.json")}
    for name, text in edited.items():
        Path(name).write_text(text)
    assert "kept as" in cli(line).err and cli(line).err == ""
    assert {path.name[:-9]: path.read_text() for path in Path().glob("*.previous*")} == edited


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "My notes: trace lower compile, in that order."),
        ("r.csv", "point,metric,value\n1,loss,2\n"),
        ("r.json", '{"runs": [{"kind": "sweep", "schema": 1}]}'),
    ],
)
def test_a_file_that_only_resembles_an_output_is_refused(cli, write, name, text):
    assert cli(f"show {SAMPLES}/sweep.json -o", write(name, text)).status == 2 and Path(name).read_text() == text


def test_a_dump_does_not_replace_the_users_own_text_of_a_stage(cli, write):
    assert cli("explain drift --dump", write("d/optimized.hlo", "HloModule mine").parent).status == 2


def test_a_file_that_the_script_has_opened_and_not_yet_filled_is_kept():
    report = writing.ReportFile(Path("out.json"), "json")
    report.save(SWEEP)
    with open("out.json", "w") as scripts_own:
        with pytest.raises(JaxlatError, match="there already"):
            report.save(SWEEP)
        scripts_own.write("[1]")
    assert Path("out.json").read_text() == "[1]"


@pytest.mark.parametrize("saved_before", [False, True])
def test_a_file_that_is_written_during_a_save_is_kept(monkeypatch, saved_before):
    file = writing.ReportFile(Path("r.json"), "json")
    if saved_before:
        file.save(SWEEP)
    monkeypatch.setattr(writing, "note_written", lambda *_: Path("r.json").write_text("mine"))
    with pytest.raises(JaxlatError, match="it is there already"):
        file.save(SWEEP)
    assert contents() == {Path("r.json"): b"mine"}
