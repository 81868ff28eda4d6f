"""`--executor slurm`, `--jobs` and `--slurm`: what to ask `sbatch` for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxlat.errors import InputError, did_you_mean

EXECUTORS = ("local", "slurm")
USUAL_JOBS, MOST_JOBS = 4, 1000
_OUR_OWN = ("array", "output", "error", "chdir", "wrap", "wait", "parsable", "quiet", "test-only", "clusters")
_OPTION_OF_VARIABLE = {"array-inx": "array", "timelimit": "time", "mem-per-node": "mem", "no-requeue": "requeue"}
"""Any other `SBATCH_` variable is named after its option."""
_MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}


@dataclass(frozen=True)
class Cluster:
    jobs: int
    """There are fewer if there are fewer points."""
    options: dict[str, str | bool]


def parse_cluster(executor: str, jobs: int | None, given: Sequence[str]) -> Cluster | None:
    """Reads `--executor`, `--jobs` and `--slurm`. Returns `None` if the samples are to be taken on this machine."""
    if executor not in EXECUTORS:
        raise InputError(f"there is no executor {executor!r}.{did_you_mean(executor, EXECUTORS)} Use local or slurm.")
    if executor == "local":
        if jobs is not None or given:
            raise InputError("--jobs and --slurm need --executor slurm. On one machine, samples run one at a time.")
        return None
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs takes 1 to {MOST_JOBS:,}.")
    asked = dict(map(_option, given))
    defaults: dict[str, str | bool] = {"job-name": "jaxlat", "no-requeue": not asked.get("requeue")}
    if asked.get("exclusive", "oversubscribe" not in asked) is True:
        # An exclusive job gets all of a node's cores, but must ask for its memory.
        defaults["exclusive"] = True
        if not asked.keys() & _MEMORY:
            defaults["mem"] = "0"
    return Cluster(
        jobs or USUAL_JOBS, {name: value for name, value in (defaults | asked).items() if value is not False}
    )


def variables_for_sbatch(environment: Mapping[str, str], options: Mapping[str, object]) -> dict[str, str]:
    """Keeps the user's `SBATCH_` defaults, but not those that would win over `--slurm` or over jaxlat's own needs."""
    taken = {*_OUR_OWN, *(name.removeprefix("no-") for name in options if (name, options[name]) != ("mem", "0"))}
    kept = {}
    for name, value in environment.items():
        option = name.removeprefix("SBATCH_").lower().replace("_", "-")
        is_default = name.startswith("SBATCH_") and _OPTION_OF_VARIABLE.get(option, option) not in taken
        if is_default or name.startswith("SLURM_CONF"):
            kept[name] = value
    return kept


def _option(text: str) -> tuple[str, str | bool]:
    name, equals, value = text.removeprefix("--").partition("=")
    name = name.replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9-]+", name) or not value.isprintable():
        raise InputError(f"--slurm takes one of sbatch's long options, on one line, like partition=gpu; not {text!r}.")
    if any(ours.startswith(name) for ours in _OUR_OWN):  # sbatch takes abbreviations.
        raise InputError(f"--slurm {name} would keep jaxlat from following its jobs. Leave it out.")
    return name, {"true": True, "false": False}.get(value, value) if equals else True
