import itertools

import pytest

from jaxlat.errors import Unavailable
from jaxlat.measure.environments.releases import Releases
from jaxlat.protocol.profile import CompileProfile, Profile
from jaxlat.protocol.records import Kernel
from support import fakes

RELEASES = [f"0.{minor}.0" for minor in range(5, 17)]


def install(monkeypatch, first_bad, broken=(), bad=None):
    wobble = itertools.cycle([1, 1.01, 0.99, 1.005, 0.995])

    def python(self, version, device, packages):
        if version in broken:
            raise Unavailable(f"JAX {version} cannot be installed.")
        return f"/{version}/python"

    def answer(job):
        slow = RELEASES.index(job.jax) >= first_bad
        return bad(job) if slow and bad else fakes.outcome(job, compile=(4 if slow else 1) * next(wobble))

    monkeypatch.setattr(Releases, "python", python)
    monkeypatch.setattr(Releases, "between", lambda *_: RELEASES)
    return fakes.install(monkeypatch, answer)


def search(cli, options="--json"):
    return cli(f"bisect drift --layers 2 --good {RELEASES[0]} --bad {RELEASES[-1]} {options}")


@pytest.mark.parametrize("first_bad", range(1, len(RELEASES)))
def test_it_finds_any_release_and_measures_the_pair_again(cli, monkeypatch, first_bad):
    jobs = install(monkeypatch, first_bad)
    done = search(cli)
    pair = RELEASES[first_bad - 1 : first_bad + 1]
    assert (done.status, [done.json["last_good"], done.json["first_bad"]], done.json["confirmed"]) == (0, pair, True)
    assert len(done.json["trials"]) <= 6 and sorted(job.jax for job in jobs[-8:-2]) == sorted(pair * 3)
    assert not any(job.execute for job in jobs)


def test_it_steps_over_broken_releases_and_a_timeout_is_bad(cli, monkeypatch):
    install(monkeypatch, 6, broken=RELEASES[4:6], bad=fakes.failure)
    done = search(cli, "-o r.json")
    report = cli("show r.json --json").json
    assert (done.status, report["last_good"], report["first_bad"]) == (0, RELEASES[3], RELEASES[6])
    assert report["skipped"] == RELEASES[4:6]
    assert f"jaxlat sweep drift --jax {RELEASES[3]},{RELEASES[6]} --set layers=2 --no-run" in done.out
    assert "| jax | compile |" in done.out


@pytest.mark.parametrize(
    ("equations", "slow_part", "said"),
    [
        (100, "fusion", ["the very same program", "The HLO pass fusion takes 3."]),
        (900, "LLVM", ["900 equations, in place of 100", "LLVM takes 3.", "The kernel draw, from m.py:7,"]),
    ],
)
def test_it_ends_by_saying_what_has_changed(cli, monkeypatch, equations, slow_part, said):
    def measured(job, equations, seconds):
        passes = {"fusion": 0.2, "LLVM": 0.2} | {slow_part: seconds - 0.4}
        profile = Profile(compile=CompileProfile(seconds, passes, (Kernel("draw", passes["LLVM"], "m.py", 7),)))
        return fakes.told(fakes.outcome(job, equations, compile=seconds), profile)

    install(monkeypatch, 6)
    fakes.install(monkeypatch, lambda job: measured(job, *((equations, 4) if job.jax in RELEASES[6:] else (100, 1))))
    report = search(cli).json
    assert all(words in report["changed"] for words in said), report["changed"]
    to_shrink = f"jaxlat shrink drift --jax {RELEASES[6]} --set layers=2 --good {RELEASES[5]} --to bug-report"
    assert report["shrink_command"] == (to_shrink if equations == 100 else None)


def test_ends_that_do_not_differ_or_do_not_work(cli, monkeypatch):
    install(monkeypatch, 99)
    same = search(cli)
    assert (same.status, same.json["first_bad"], len(same.json["trials"])) == (1, None, 2)
    install(monkeypatch, 3, broken=RELEASES[:1])
    assert search(cli).status == 3


@pytest.mark.parametrize(
    "options", ["--good 0.6 --bad 0.7.0", "--good 0.7.0 --bad 0.7.0", "--good 0.6.0 --bad 0.7.0 --metric compiel", ""]
)
def test_bad_usage(cli, options):
    assert cli(f"bisect drift {options}").status == 2
