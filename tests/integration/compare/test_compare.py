"""`compare`, on stand-in workers."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import fakes
from support.commands import SAMPLES
from support.fakes import wobbling


def verdicts(done):
    return {(c["metric"], c["verdict"]) for c in done.json["comparisons"] if c["verdict"] != "unchanged"}


def test_a_slower_stage_is_named_and_exits_1(cli, save):
    save("a.json", wobbling(), "--layers 1..3")
    save("b.json", wobbling(2.0), "--layers 2,3")
    done = cli("compare a.json b.json --json")
    assert (done.status, verdicts(done)) == (1, {("compile", "regressed"), ("first_call", "regressed")})
    assert done.json["findings"][0]["message"].startswith("The compile stage is responsible")
    assert (done.json["added"], ["layers=1" in name for name in done.json["missing"]]) == ([], [True])
    assert cli("compare a.json b.json --fail-over 50%").status == 0
    save("c.json", wobbling(), "--layers 2,3")
    assert (back := cli("compare b.json c.json --json")).status == 0 and ("compile", "improved") in verdicts(back)


def test_a_count_regresses_by_itself_and_one_sample_decides_no_time(cli, save):
    save("a.json", wobbling(), "--samples 1")
    save("b.json", wobbling(4.0, equations=120), "--samples 1")
    done = cli("compare a.json b.json --json")
    assert done.status == 1 and {("equations", "regressed"), ("compile", "inconclusive")} <= verdicts(done)


def test_a_point_that_newly_fails_and_another_environment(cli, save):
    def failing(job):
        return fakes.elsewhere(fakes.failure(job), packages={"jax": "0.12.1"})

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


@pytest.mark.parametrize("ending", [{"exit_code": 1}, {"complete": False}, {"events_lost": True}])
@pytest.mark.parametrize("order", ["whole.json cut.json", "cut.json whole.json"])
def test_a_script_that_did_not_run_to_its_end_is_a_failure(cli, ending, order):
    report = json.loads((SAMPLES / "watch.json").read_text())
    Path("whole.json").write_text(json.dumps(report))
    report["programs"][0]["compiles"] = 1
    Path("cut.json").write_text(json.dumps(report | ending))
    done = cli(f"compare {order} -o r.xml")
    assert done.status == 1 and "Failed." in done.out and "improved" not in done.out
    assert ElementTree.parse("r.xml").find(".//failure") is not None
    assert ElementTree.fromstring(cli("show cut.json --format junit").out).find(".//error") is not None


def test_a_sweep_that_stopped_before_a_point_is_a_failure(cli, save):
    save("a.json", wobbling())
    save(
        "b.json",
        lambda job: fakes.failure(job, "interrupted") if job.source.params["layers"] > 1 else fakes.outcome(job),
    )
    assert cli("compare a.json b.json").status == 1


def test_a_skipped_test_does_not_hide_another_tests_compiles(cli):
    report = json.loads((SAMPLES / "watch.json").read_text())
    for name, counts in (("old.json", {"a": 1, "b": 5}), ("new.json", {"a": 5, "b": 0})):
        tests = [{"name": test, "compiles": count} for test, count in counts.items()]
        Path(name).write_text(json.dumps(report | {"tests": tests}))
    done = cli("compare old.json new.json --json")
    assert (done.status, [c["point"] for c in done.json["comparisons"] if c["verdict"] == "regressed"]) == (1, ["a"])
