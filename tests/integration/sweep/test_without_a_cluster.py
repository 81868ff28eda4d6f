"""What `--executor slurm` does when Slurm is missing, or says nothing. `make test-slurm` has the real daemons."""

import json
import os
import subprocess
import sys

import pytest


def test_with_no_slurm_the_error_says_so(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("sweep drift --executor slurm")
    assert done.status == 2 and "no sbatch on PATH" in done.err


@pytest.mark.parametrize("line", ["check c.toml", "check train.py --executor slurm"])
def test_check_says_what_it_cannot_resume(cli, write, line):
    write("c.toml", '[[sweep]]\ntarget = "drift"'), write("train.py", "")
    done = cli(f"{line} -o r.json --resume")
    assert done.status == 2 and "resumes only under --executor slurm" in done.err


def test_a_silent_controller_is_waited_for_and_a_forgotten_job_is_lost(write, monkeypatch, tmp_path):
    squeue = """
        echo >> polls
        [ "$(wc -l < polls)" -lt 3 ] && echo "Unable to contact slurm controller" >&2 || echo "Invalid job id" >&2
        exit 1
        """
    for name, body in {"sbatch": "echo Submitted batch job 7", "squeue": squeue, "scancel": "", "srun": ""}.items():
        write(f"bin/{name}", f"#!/bin/sh\n{body}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    # In a process of its own, because importing submitit closes every logging handler.
    hasty = "from jaxlat.measure.cluster import slurm; slurm._FILE_DELAY = slurm._SOONEST_POLL = 0"
    command = [sys.executable, "-c", f"{hasty}; from jaxlat.cli.main import main; main()"]
    line = "sweep drift --layers 1,2 --executor slurm --json"
    done = subprocess.run([*command, *line.split()], capture_output=True)
    assert (done.returncode, (tmp_path / "polls").read_text()) == (3, "\n" * 3)
    said = [point["error"]["message"] for point in json.loads(done.stdout)["points"]]
    assert said == [f"Slurm job 7_{n} vanished from the queue." for n in "01"]
