import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.errors import InputError
from jaxlat.runner.executors.slurm_options import parse_cluster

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
