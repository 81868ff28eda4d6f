"""`--executor slurm`, on real daemons."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import git, spawn, wait_for

TARGET = """
import os, shlex, time
import jax.numpy as jnp

def build(depth: int = 1):
    # A shell keeps the log, since an earlier revision's Python may not write to the working tree.
    os.system(f"echo {{depth}} $SLURM_JOB_ID $SLURMD_NODENAME >> " + shlex.quote({visits!r}))
    while os.path.exists({visits!r}.replace("visits", f"hold{{depth}}")):
        time.sleep(0.1)

    def apply(x):
        for _ in range(depth * {factor}):
            x = jnp.sin(x)
        return x

    return apply, (1.0,)
"""
SWEEP = "sweep model.py --executor slurm --jobs 2 --no-run --json"


@pytest.fixture(autouse=True)
def target(write, tmp_path):
    def write_target(factor=1):
        write("model.py", TARGET.format(visits=str(tmp_path / "visits"), factor=factor))

    write_target()
    return write_target


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def visits():
    """The jobs and nodes that built each depth."""
    found = {}
    for depth, job, node in map(str.split, Path("visits").read_text().splitlines() if os.path.exists("visits") else ()):
        found.setdefault(int(depth), set()).add((job, node))
    return found


def test_the_parts_make_one_report_and_a_points_samples_share_a_node(cli):
    done = cli(f"{SWEEP} --depth 1..5 --samples 2 --slurm", "comment=it's $(touch injected) #1")
    assert (done.status, done.json["complete"], done.json["shard"]) == (0, True, None)
    assert [(p["counts"]["equations"], len(p["samples"])) for p in done.points] == [(n, 2) for n in range(1, 6)]
    assert {growth["metric"]: growth["shape"] for growth in done.json["growth"]}["equations"] == "linear"
    seen = visits()
    assert seen[1] == seen[3] == seen[5] != seen[2] == seen[4] and len(seen[1]) == len(seen[2]) == 1
    job = slurm("scontrol", "show", "job", min(seen[1])[0])
    assert "OverSubscribe=NO" in job and "NumCPUs=2" in job and "TimeLimit=5" not in job
    assert "it's $(touch injected) #1" in job and not Path("injected").exists()
    assert "[10/10]" in done.err and not list(Path("jaxlat-cache/slurm").iterdir())


def test_a_node_is_shared_only_when_asked(cli):
    assert cli(f"{SWEEP} --samples 1 --slurm exclusive=false --slurm time=7").status == 0
    job = slurm("scontrol", "show", "job", min(visits()[1])[0])
    assert "OverSubscribe=OK" in job and "TimeLimit=00:07:00" in job


@pytest.mark.parametrize("fate", ["was cancelled", "was preempted", "failed"])
def test_a_lost_job_costs_its_own_points_and_only_those_are_resumed(cli, fate):
    line = f"{SWEEP} --depth 1..4 --samples 1 -o r.json"
    Path("hold4").touch()
    with spawn(line) as run:
        wait_for(lambda: 4 in visits())
        ((_, node),) = visits()[4]
        if fate == "was preempted":
            slurm("sbatch", "-p", "urgent", "-w", node, "--exclusive", "-o", os.devnull, "--wrap", "true")
        else:
            task = slurm("squeue", "-h", "-w", node, "-o", "%i").strip()
            slurm("scancel", *(["--batch", "--signal=USR1"] if fate == "failed" else []), task)
        points = json.loads(run.communicate()[0])["points"]
    assert (run.returncode, [point["status"] for point in points]) == (3, ["ok", "crashed", "ok", "crashed"])
    assert fate in points[1]["error"]["message"]
    Path("hold4").unlink(), Path("visits").unlink()
    done = cli(f"{line} --resume")
    assert (done.status, sorted(visits()), done.points[0]["samples"]) == (0, [2, 4], points[0]["samples"])
    assert [point["counts"]["equations"] for point in done.points] == [1, 2, 3, 4]


def test_ctrl_c_cancels_the_running_and_the_waiting_and_keeps_what_is_done():
    Path("hold2").touch(), Path("hold3").touch()
    with spawn(f"{SWEEP} --depth 1..4 --samples 1 --jobs 4") as run:
        next(line for line in run.stderr if "1 done" in line)
        run.send_signal(signal.SIGINT)
        report = json.loads(run.communicate()[0])
    assert (run.returncode, report["complete"]) == (130, False)
    assert [point["status"] for point in report["points"]] == ["ok", *["interrupted"] * 3]
    wait_for(lambda: not slurm("squeue", "-h"))
    assert 4 not in visits()


def test_jobs_that_are_cancelled_before_they_start_end_the_wait():
    with spawn(f"{SWEEP} --depth 1,2 --slurm hold") as run:
        next(line for line in run.stderr if "2 waiting (JobHeld" in line)
        slurm("scancel", "--me")
        points = json.loads(run.communicate()[0])["points"]
    assert run.returncode == 3 and all("was cancelled" in point["error"]["message"] for point in points)


def test_both_sides_of_a_gate_share_a_node_and_a_budget_sees_all_the_parts(cli, write, target):
    write("c.toml", '[[sweep]]\ntarget = "model.py"\nparams.depth = "0..3"\nbudget.equations_growth = "linear"')
    write(".gitignore", "visits\njaxlat-cache")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Start")
    target(factor=2)
    done = cli("check c.toml --against HEAD --executor slurm --jobs 2 --no-run --fail-over 50% --json")
    counts = [(c["before"], c["after"]) for c in done.json["comparisons"] if c["metric"] == "equations"]
    assert (done.status, counts) == (1, [(0, 0), (1, 2), (2, 4), (3, 6)])
    assert [point.get("same_work") for point in done.points] == [True, None, None, None]
    assert [budget["passed"] for budget in done.json["budgets"]] == [True]
    assert all(len(places) == 1 for places in visits().values())


@pytest.mark.parametrize("against", ["", "--against HEAD --fail-over 50%"])
def test_a_check_resumes_only_its_lost_points_and_judges_them_all(cli, write, target, against):
    write("c.toml", '[[sweep]]\ntarget = "model.py"\nparams.depth = "1..2"\nbudget.equations = 3')
    write(".gitignore", "visits\njaxlat-cache\nhold*\nr.json*")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Start")
    target(factor=2)
    line = f"check c.toml {against} --executor slurm --no-run --samples 1 --json -o r.json"
    Path("hold2").touch()
    with spawn(line) as run:
        wait_for(lambda: 2 in visits())
        slurm("scancel", slurm("squeue", "-h", "-w", min(visits()[2])[1], "-o", "%i").strip())
        out, err = run.communicate()
    assert run.returncode == 3 and "--resume submits 1 lost point again" in err and "success" not in out
    Path("hold2").unlink(), Path("visits").unlink()
    target(factor=3)
    assert "the code has changed (model.py)" in cli(f"{line} --resume").err
    target(factor=2)
    assert "other points, options or revisions" in cli(f"{line} --resume --against HEAD --fail-over 70%").err
    done = cli(f"{line} --resume")
    assert (done.status, list(visits()), done.points[0]) == (1, [2], json.loads(out)["points"][0])
    counts = [(c["before"], c["after"]) for c in done.json["comparisons"] if c["metric"] == "equations"]
    assert counts == ([(1, 2), (2, 4)] if against else [])
    assert [budget["passed"] for budget in done.json["budgets"]] == [True, False]
    assert not Path("r.json.journal").exists()


def test_slurms_own_refusal_is_bad_input(cli):
    done = cli(f"{SWEEP} --slurm partition=nowhere")
    assert done.status == 2 and "nvalid partition" in done.err


def test_a_request_that_is_wrong_on_every_node_is_bad_input(cli):
    done = cli(f"{SWEEP} --depth 1,2 --xla xla_no_such_option=1")
    assert done.status == 2 and "refuses an --xla option" in done.err
