import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.errors import InputError
from jaxlat.measure.cluster.options import parse_cluster, variables_for_sbatch

USUAL = {"job-name": "jaxlat", "no-requeue": True}


@pytest.mark.parametrize(
    ("asked", "options"),
    [
        ([], USUAL | {"exclusive": True, "mem": "0"}),
        (["mem_per_cpu=2G", "--gres=gpu:1"], USUAL | {"exclusive": True, "mem-per-cpu": "2G", "gres": "gpu:1"}),
        (["exclusive=false"], USUAL),
        (["exclusive=user"], USUAL | {"exclusive": "user"}),
        (["oversubscribe", "requeue"], {"job-name": "jaxlat", "oversubscribe": True, "requeue": True}),
    ],
)
def test_a_whole_node_unless_told_otherwise(asked, options):
    assert parse_cluster("slurm", None, asked).options == options


@pytest.mark.parametrize(
    ("executor", "jobs", "asked"),
    [("slrum", None, []), ("local", 2, []), ("local", None, ["time=5"]), ("slurm", 0, []), ("slurm", 1, ["out=x"])],
)
def test_bad_requests(executor, jobs, asked):
    with pytest.raises(InputError):
        parse_cluster(executor, jobs, asked)


@given(st.text("ab=-\n\r #'\u2028", max_size=8))
def test_no_option_adds_a_line_to_the_job_script(text):
    try:
        options = parse_cluster("slurm", None, [f"comment{text}"]).options
    except InputError:
        return
    assert all(len(f"{name}={value}.".splitlines()) == 1 and " " not in name for name, value in options.items())


def test_sbatchs_variables_are_kept_unless_they_would_override_an_option():
    given = {f"SBATCH_{name}": "x" for name in ("ACCOUNT", "PARTITION", "TIMELIMIT", "OUTPUT", "MEM_PER_NODE")}
    options = parse_cluster("slurm", None, ["partition=short", "time=5"]).options
    kept = variables_for_sbatch(given | {"SLURM_JOB_ID": "7", "SLURM_CONF": "c"}, options)
    assert set(kept) == {"SBATCH_ACCOUNT", "SBATCH_MEM_PER_NODE", "SLURM_CONF"}
