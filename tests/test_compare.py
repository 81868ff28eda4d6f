"""`compare`, `check` and shards, on stand-in workers."""

import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import fakes
import pytest
from conftest import SAMPLES


def wobbling(compile=1.5, equations=100, **more):
    wobble = itertools.cycle([1, 1.01, 1.02, 0.99, 0.98, 1.005, 0.995])
    return lambda job: fakes.outcome(job, equations, compile=compile * next(wobble), **more)


@pytest.fixture
def save(cli, monkeypatch):
    def save_sweep(name, answer, options="--layers 1,2"):
        fakes.install(monkeypatch, answer)
        cli(f"sweep drift -q -o {name} {options}")

    return save_sweep


def verdicts(done):
    return {(c["metric"], c["verdict"]) for c in done.json["comparisons"] if c["verdict"] != "unchanged"}


def test_a_slower_stage_is_named_and_exits_1(cli, save):
    save("a.json", wobbling())
    save("b.json", wobbling(2.0), "--layers 2,3")
    done = cli("compare a.json b.json --json")
    assert (done.status, verdicts(done)) == (1, {("compile", "regressed"), ("first_call", "regressed")})
    assert done.json["findings"][0]["message"].startswith("The compile stage is responsible")
    assert ["layers=3" in name for name in done.json["added"] + done.json["missing"]] == [True, False]
    assert cli("compare a.json b.json --fail-over 50%").status == 0
    assert (back := cli("compare b.json a.json --json")).status == 0 and ("compile", "improved") in verdicts(back)


def test_a_count_regresses_by_itself_and_one_sample_decides_no_time(cli, save):
    save("a.json", wobbling(), "--samples 1")
    save("b.json", wobbling(9.0, equations=120), "--samples 1")
    done = cli("compare a.json b.json --json")
    assert done.status == 1 and {("equations", "regressed"), ("compile", "inconclusive")} <= verdicts(done)


def test_a_point_that_newly_fails_and_another_environment(cli, save):
    def failing(job):
        outcome = fakes.failure(job)
        outcome.facts["environment"] |= {"packages": {"jax": "0.12.1"}}
        return outcome

    save("a.json", wobbling(), "")
    save("b.json", failing, "")
    done = cli("compare a.json b.json --json")
    assert (done.status, len(done.json["newly_failing"])) == (1, 1)
    assert {"name": "jax", "before": "0.10.2", "after": "0.12.1"} in done.json["environment_changes"]


def test_nothing_in_common_is_an_error_and_inputs_are_never_replaced(cli, save):
    save("a.json", wobbling(), "--layers 1")
    save("b.json", wobbling(), "--layers 2")
    done = cli("compare a.json b.json")
    assert (done.status, done.out) == (2, "") and "no measured point in common" in done.err
    assert cli("compare a.json a.json -o a.json").status == 2
    assert json.loads(Path("a.json").read_text())["kind"] == "sweep"


def config(write, budget, more=""):
    write("c.toml", f'[[sweep]]\ntarget = "drift"\nparams = {{ layers = "1..5" }}\nbudget = {{ {budget} }}\n{more}')


@pytest.mark.parametrize(
    ("budget", "more", "status"),
    [
        ('compile = "2s", equations = 2500', "", 0),
        ('compile = "1s"', "", 1),
        ("equations = 2499", "", 1),
        ('run = "1h"', "no_run = true", 1),
        ('peak_device = "1GiB"', "", 1),
        ('growth = "linear"', "", 1),
        ('growth = "superlinear"', "", 0),
        ('compile_growth = "constant"', "", 0),
        ('compiel = "1s"', "", 2),
        ('compile = "fast"', "", 2),
        ("equations = true", "", 2),
        ('growth = "flat"', "", 2),
    ],
)
def test_budgets(cli, write, monkeypatch, budget, more, status):
    fakes.install(monkeypatch, lambda job: fakes.outcome(job, 100 * job.params["layers"] ** 2))
    config(write, budget, more)
    assert cli("check c.toml").status == status


def test_a_failed_measurement_wins_over_a_budget_and_junit_says_both(cli, write, monkeypatch):
    fakes.install(
        monkeypatch,
        lambda job: fakes.outcome(job) if job.params["layers"] < 4 else fakes.failure(job, message="<&\x1b"),
    )
    config(write, 'compile = "1s"')
    assert cli("check c.toml -o r.xml").status == 3
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["10", "5", "1", "1"]
    assert suite.find("testcase/error").get("message") == "timeout: <&\\x1b"


@pytest.mark.parametrize(("compile", "equations", "status"), [(2.0, 100, 0), (2.6, 100, 1), (1.5, 115, 1)])
def test_a_baseline_gates_on_counts_and_loosely_on_time(cli, write, save, monkeypatch, compile, equations, status):
    save("base.json", wobbling())
    config(write, "")
    fakes.install(monkeypatch, wobbling(compile, equations))
    assert cli("check c.toml --baseline base.json").status == status


def test_a_foreign_baseline_is_refused_before_measuring(cli, write, save, monkeypatch):
    save("base.json", wobbling(), "--layers 9")
    config(write, "")
    jobs = fakes.install(monkeypatch)
    assert (cli("check c.toml --baseline base.json").status, jobs) == (2, [])


def test_shards_merge_into_the_whole_in_order(cli, save):
    for part in (1, 2, 3):
        save(
            f"{part}.json", lambda job: fakes.outcome(job, 7 * job.params["layers"]), f"--layers 1..7 --shard {part}/3"
        )
    whole = cli("show 3.json 1.json 2.json --json")
    assert [point["params"]["layers"] for point in whole.points] == [1, 2, 3, 4, 5, 6, 7]
    assert (whole.status, whole.json["complete"], whole.json["growth"][-1]["slope"]) == (0, True, pytest.approx(7))
    short = cli("show 1.json 3.json --json")
    assert (short.status, short.codes, len(short.points)) == (2, ["missing-shard"], 5) and "2/3" in short.err
    assert "repeated" in cli("show 1.json 2.json 3.json 2.json").err
    Path("2.json").write_text(Path("2.json").read_text().replace("Test CPU", "Other CPU"))
    mixed = cli("show 1.json 2.json 3.json --json")
    assert mixed.codes == ["unlike-machines"] and [g["metric"] for g in mixed.json["growth"]] == ["equations"]


def test_an_empty_shard_is_a_report_and_a_wrong_one_is_refused(cli, monkeypatch):
    fakes.install(monkeypatch)
    assert cli("sweep drift --shard 2/2 --json -o r.json").points == []
    assert cli("show r.json").status == 0
    assert [cli("sweep drift --shard", text).status for text in ("0/2", "3/2", "half")] == [2, 2, 2]


def test_explain_reports_name_the_line_even_when_it_has_moved(cli):
    report = json.loads((SAMPLES / "explain.json").read_text())
    grown = report["lines"][1]
    for line in report["lines"]:
        line["line"] += 3
    grown.update(equations=grown["equations"] + 500, compile_seconds=grown["compile_seconds"] + 5)
    report["sources"] = {file: {int(n) + 3: text for n, text in x.items()} for file, x in report["sources"].items()}
    report["points"][0]["counts"]["equations"] += 500
    Path("new.json").write_text(json.dumps(report))
    done = cli("compare --json", SAMPLES / "explain.json", "new.json")
    first, *rest = done.json["lines"]
    assert (done.status, first["line"], first["equations_after"] - first["equations_before"]) == (1, grown["line"], 500)
    assert all(line["equations_before"] == line["equations_after"] for line in rest)


def test_watch_reports_compare_each_programs_compiles(cli):
    report = json.loads((SAMPLES / "watch.json").read_text())
    report["programs"][0]["compiles"] += 3
    Path("new.json").write_text(json.dumps(report))
    done = cli("compare --json", SAMPLES / "watch.json", "new.json")
    assert [c["point"] for c in done.json["comparisons"] if c["verdict"] == "regressed"] == ["score", "all programs"]
