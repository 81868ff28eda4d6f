"""The sweep command, over a stand-in for its workers."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxlat.files.configs import read_config
from jaxlat.protocol.jobs import TakeSample
from support import fakes
from support.commands import COMMAND, SAMPLES

EARLIER = (SAMPLES / "sweep.json").read_text()
ROOT = SAMPLES.parents[2]


@pytest.fixture
def jobs(monkeypatch):
    return fakes.install(monkeypatch)


def test_samples_go_round_the_points(cli, jobs):
    result = cli("sweep srgan --blocks 0..2 --json")
    assert [job.source.params["blocks"] for job in jobs] == [0, 1, 2] * 3
    point = result.points[1]
    assert point["id"] == "srgan pullback activations=false batch=32 blocks=1 channels=64 loop=unrolled size=22"
    assert point["params"] == {
        "blocks": 1,
        "channels": 64,
        "batch": 32,
        "size": 22,
        "activations": False,
        "loop": "unrolled",
    }
    assert point["seconds"]["first_call"] == pytest.approx(0.25 + 0.08 + 1.5 + 0.02)
    assert point["seconds"]["transfer"] is None
    assert (result.status, len(point["samples"]), result.json["schema"], result.json["kind"]) == (0, 3, 1, "sweep")


def test_a_slow_program_is_executed_once_unless_runs_are_asked_for(cli, monkeypatch):
    jobs = fakes.install(monkeypatch, lambda job: fakes.outcome(job, run=4.0))
    assert "one sample only" in cli("sweep srgan").out
    cli("sweep srgan --runs 2")
    assert [job.execute for job in jobs] == [True, False, False, True, True, True]


def test_no_run_leaves_nulls(cli, jobs):
    seconds = cli("sweep srgan --no-run --json").points[0]["seconds"]
    assert (seconds["first_run"], seconds["first_call"], seconds["run"]) == (None, None, None)


def test_parameters_may_come_anywhere_and_in_any_spelling(cli, jobs):
    cli("sweep --blocks=2 srgan --activations --samples 1 --set size=8")
    assert jobs[0].source.params == {"blocks": 2, "activations": True, "size": 8}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep srgn", "Did you mean srgan?"),
        ("sweep srgan --block 3", "Did you mean --blocks? It takes: blocks, channels, batch, size, activations, loop."),
        ("sweep srgan --sample 3", "Did you mean --samples?"),
        ("sweep srgan --blocks 0-5", "Did you mean 0..5?"),
        ("sweep srgan --blocks -1", "at least 0"),
        ("sweep srgan --blocks", "needs a value"),
        ("sweep srgan --blocks 1 --blocks 2", "twice"),
        ("sweep srgan --loop scna", "Did you mean scan?"),
        ("sweep srgan --mode pulback", "Did you mean pullback?"),
        ("sweep srgan --timeout soon", "not a duration"),
        ("sweep srgan --samples 0", "--samples"),
        ("sweep srgan --format md", "Did you mean markdown?"),
        ("sweep srgan --python nowhere", "not an interpreter"),
        ("sweep srgan --blocks 0..9999 --batch 1..9999 --size 1..9999", "limit is 10,000"),
        ("sweep srgan -o no/such/folder.json", "no folder"),
        ("sweep srgan -o report.docx", "extension"),
        ("sweep srgan --resume", "needs the -o"),
        ("sweep missing.py:build", "def build("),
        ("swep srgan", "Did you mean 'sweep'?"),
    ],
)
def test_bad_usage_exits_2_before_any_worker(cli, jobs, line, message):
    result = cli(line)
    assert (result.status, result.out, jobs) == (2, "", [])
    assert result.err.startswith("error: ") and message in result.err


def test_larger_values_are_skipped_after_a_timeout(cli, monkeypatch):
    def answer(job):
        return (
            fakes.failure(job)
            if (job.source.params["blocks"], job.source.params["loop"]) == (1, "unrolled")
            else fakes.outcome(job)
        )

    fakes.install(monkeypatch, answer)
    result = cli("sweep srgan --loop unrolled,scan --blocks 0..2 --json")
    assert [p["status"] for p in result.points] == ["ok", "timeout", "skipped", "ok", "ok", "ok"]
    assert result.status == 3 and result.points[1]["seconds"]["lower"] == 0.08
    table = cli("sweep srgan --loop unrolled --blocks 0..2 --no-skip").out
    assert "timed out in compile after 60 s" in table and "skipped" not in table


@pytest.mark.parametrize(
    "line",
    [
        "srgan --blocks 0..5",
        "recurrent --loop unrolled,scan,vectorized --mode forward,pullback --details",
        "drift --rule custom,inputs-only --collect stack,pairwise --layers 1..3 --cache cold,warm",
    ],
)
def test_the_table_fits_80_columns_and_show_prints_the_same(cli, jobs, line):
    table = cli(f"sweep {line} -o r.json").out
    assert max(map(len, table.splitlines())) <= 80
    assert "█" in table and "\x1b" not in table
    assert cli("show r.json" + " --details" * ("details" in line)).out == table
    assert os.listdir() == ["r.json"]


def test_modes_get_their_ratios(cli, monkeypatch):
    cost = {"forward": 1.0, "pullback": 3.0, "vjp": 2.0, "backward": 1.0}
    fakes.install(monkeypatch, lambda job: fakes.outcome(job, compile=cost[job.mode], run=cost[job.mode] ** 2 / 100))
    rows = [line.split() for line in cli("sweep drift --mode forward,pullback,vjp,backward").out.splitlines()]
    assert ["pullback", "/", "forward", "3.00×", "9.00×"] in rows
    assert ["backward", "/", "vjp", "0.50×", "0.25×"] in rows


def test_noise_and_a_slow_build_are_findings(cli, monkeypatch):
    compiles = iter([1.0, 1.1, 2.0])
    fakes.install(monkeypatch, lambda job: fakes.outcome(job, build=9.0, compile=next(compiles)))
    assert cli("sweep drift --json").codes == ["slow-build", "noisy"]


def test_users_text_stays_text(cli, monkeypatch):
    nasty = "=f32[batch,8] [/x] \x1b[2J <b>|x"
    fakes.install(monkeypatch, lambda job: fakes.failure(job, "error", message=nasty))
    assert "f32[batch,8] [/x] \\x1b[2J <b>|x" in cli("sweep drift -o r.json").out
    markdown = cli("show r.json --format markdown").out
    assert "&lt;b&gt;\\|x" in markdown and "\x1b" not in markdown
    (row,) = csv.DictReader(io.StringIO(cli("show r.json --format csv").out))
    assert row["error.message"].startswith("'=f32")
    assert cli("show r.json --json").points[0]["error"]["message"] == nasty


def stopping_at(count):
    def answer(job):
        answer.calls += 1
        if answer.calls == count:
            return fakes.failure(job, "interrupted")
        return fakes.outcome(job)

    answer.calls = 0
    return answer


def test_resume_takes_only_the_missing_samples(cli, monkeypatch):
    Path("r.json").write_text(EARLIER)
    fakes.install(monkeypatch, stopping_at(3))
    assert cli("sweep drift --layers 1..3 -o r.json").status == 130
    saved = json.loads(Path("r.json").read_text())
    assert not saved["complete"] and [p["status"] for p in saved["points"]] == ["ok", "ok", "interrupted"]
    assert Path("r.json.previous").read_text() == EARLIER
    with open("r.json.journal", "a") as journal:
        journal.write('{"point": 2, "sam')

    refused = cli("sweep drift --layers 1..4 -o r.json --resume")
    assert refused.status == 2 and "other points" in refused.err
    fakes.install(monkeypatch, lambda job: fakes.elsewhere(fakes.outcome(job), cpu="Another CPU"))
    assert "cpu: Test CPU → Another CPU" in cli("sweep drift --layers 1..3 -o r.json --resume").err
    jobs = fakes.install(monkeypatch)
    assert json.loads(Path("r.json").read_text()) == saved

    result = cli("sweep drift --layers 1..3 -o r.json --resume --json")
    assert [job.source.params["layers"] for job in jobs if isinstance(job.task, TakeSample)] == [3, 1, 2, 3, 1, 2, 3]
    assert [len(point["samples"]) for point in result.points] == [3, 3, 3]
    assert (result.status, os.listdir()) == (0, ["r.json"])


def test_a_full_disk_loses_neither_the_earlier_report_nor_the_new_one(cli, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    def answer(job):
        monkeypatch.setattr(os, "fsync", full)
        return fakes.outcome(job)

    Path("r.json").write_text(EARLIER)
    fakes.install(monkeypatch, answer)
    result = cli("sweep drift -o r.json --json")
    assert result.status == 3 and "No space left" in result.err and result.points[0]["status"] == "ok"
    assert Path("r.json.previous").read_text() == EARLIER
    assert json.loads(Path("r.json").read_text())["kind"] == "sweep"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_config_reads_however_it_was_saved(cli, jobs, encoding):
    text = '[[sweep]]\ntarget = "drift" # µ\nsamples = 2\nparams = { layers = "1..2", rule = ["auto"] }\n'
    path = Path("my configs/a.toml")
    path.parent.mkdir()
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    points = cli("sweep --json --particles 7", path).points
    assert [(p["params"]["layers"], p["params"]["particles"], len(p["samples"])) for p in points] == [
        (1, 7, 2),
        (2, 7, 2),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[sweep]]\ntarget = "drift"\nsample = 2', "unknown key 'sample' in sweep[0]. Did you mean samples?"),
        ('[[sweeps]]\ntarget = "drift"', "Did you mean sweep?"),
        ('[[sweep]]\ntarget = "drift"\nsamples = 0', "sweep[0].samples"),
        ("[[sweep]]\nmode = 'step'", "sweep[0].target is missing"),
        ('target = "drift"', "[[sweep]]"),
        ("[[sweep", "not valid TOML"),
        ("", "empty"),
        ("#" * 1_000_001, "too large"),
        ('[[sweep]]\ntarget = "drift"\nparams.layers = "1..9999"\n' * 2000, "at least 19,998 points"),
        (".".join(["a"] * 20_000) + " = 1", "more than 16 dotted parts"),
        (" . ".join(['"a\\""'] * 9000) + " = 1", "more than 16 dotted parts"),
        ('[[sweep]]\ntarget = "drift"\nsamples = ' + "9" * 5000, "more than 200 characters at line 3"),
        ('[[sweep]]\ntarget = "drift"\nparams.layers = 0x' + "f" * 5000, "more than 200 characters at line 3"),
        (
            '[[sweep]]\ntarget = "drift"\nparams.layers = ' + repr(",".join(f"{i}..9999" for i in range(1, 9999))),
            "limit",
        ),
        ('[[sweep]]\ntarget\xa0= "drift"', "line 2, column 7). That line has a non-breaking space (U+00A0)"),
        ('[[sweep]]\ntarget = "drift"\ntimeout = "90\xa0s"', "non-breaking space (U+00A0)"),
        ("[[sweep]]\ntarget = \u201cdrift\u201d", "left double quotation mark (U+201C)"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_configs(cli, jobs, write, text, message):
    result = cli("sweep", write("c.toml", text))
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_configs_plan(cli, jobs, path):
    result = cli("sweep --json", path)
    assert result.status == 0
    assert {point["sweep"] for point in result.points} == set(range(len(read_config(path).sweep)))


def test_help_and_completion_know_a_workloads_parameters(cli):
    assert all(word in cli("sweep srgan --help").out for word in ("--blocks", "--activations", "rounding"))
    assert all(word in cli("list").out for word in ("--particles", "vectorized", "split"))
    assert cli("--version").out.startswith("jaxlat 0.")
    for words, expected in [("sweep sr", "srgan"), ("sweep srgan --blo", "--blocks"), ("sweep srgan --loop s", "scan")]:
        shell = {
            "_JAXLAT_COMPLETE": "complete_bash",
            "COMP_WORDS": f"jaxlat {words}",
            "COMP_CWORD": str(len(words.split())),
        }
        assert subprocess.check_output(COMMAND, env=os.environ | shell, text=True).split() == [expected]


def test_the_command_line_never_imports_jax(cli, jobs):
    cli("sweep drift -o r.json")
    code = (
        "import sys; from jaxlat.cli.app import run\n"
        "lines = (['--help'], ['list'], ['show', 'r.json'], ['sweep', 'drift', '--x'])\n"
        "assert [run(line) for line in lines] == [0, 0, 0, 2]\n"
        "assert not {'jax', 'numpy', 'scipy', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("line", ["show r.json", "show r.json --json", "list"])
def test_a_closed_pipe_is_quiet(cli, jobs, line):
    cli("sweep drift -o r.json")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *line.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("closed", "line", "status"),
    [("<&-", "show -", 2), (">&-", "show r.json", 0), ("2>&-", "show no.json", 2), ("<&- >&- 2>&-", "watch s.py", 7)],
)
def test_a_closed_stream_leaves_the_status_to_the_work(write, closed, line, status):
    write("r.json", EARLIER), write("s.py", "print(1); raise SystemExit(7)")
    done = subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *COMMAND, *line.split()], capture_output=True)
    assert done.returncode == status and b"itself failed" not in done.stderr and b"Traceback" not in done.stderr


def test_a_signal_is_heard_while_targets_are_being_read(cli, write, monkeypatch):
    for index in range(50):
        write(f"t{index}.py", "def build(): pass")
    config = write("c.toml", "".join(f'[[sweep]]\ntarget = "t{index}.py"\n' for index in range(50)))
    jobs = fakes.install(monkeypatch, lambda job: fakes.failure(job, "interrupted", "import"))
    assert (cli("sweep", config).status, len(jobs)) == (130, 1)
