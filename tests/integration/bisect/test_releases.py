"""Environments for other releases, made by the real uv from a folder of stand-in wheels."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from jaxlat.errors import Unavailable
from jaxlat.measure.control import Stop
from jaxlat.measure.environments import pythons, releases
from jaxlat.measure.environments.uv_command import Uv


@pytest.fixture(autouse=True)
def _private_index(tmp_path, monkeypatch, own_cache):
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setattr(pythons, "choose", lambda minors: sys.executable)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "shared"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    Path("pip.conf").write_text(f"[install]\nno-index = true\nfind-links = {tmp_path}/wheels\n")
    Path("wheels").mkdir()
    for name, version in [("extra", "1.0"), *(("jax", v) for v in ("0.4.38", "0.5.0", "0.9.0.1", "0.10.0", "0.11.0"))]:
        stand_in(name, version)


def stand_in(name, version):
    with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", f"__version__ = {version!r}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def manager(notes):
    return releases.Releases(Stop(), lambda: None, notes.append, Path.cwd())


def test_an_environment_is_made_once_measured_and_cleared(cli):
    notes = []
    python = manager(notes).python("0.5.0", "cpu", ["extra"])
    assert subprocess.check_output([python, "-c", "import extra, jax; print(jax.__version__)"], text=True) == "0.5.0\n"
    assert (manager(notes).python("0.5.0", "cpu", ["extra"]), notes) == (python, ["Installing jax==0.5.0 extra."])
    assert "1 environment" in cli("cache").out and releases.cache_bytes() > 0
    (releases.cache_folder() / "mine.txt").touch()
    assert cli("cache --clear").status == 0
    assert os.listdir(releases.cache_folder()) == ["mine.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's compiler is for Linux")
def test_the_cuda_compiler_suits_the_jaxlib_and_is_announced_and_installed_once():
    for name, version in (("jaxlib", "0.5.1"), ("jax_cuda12_plugin", "0.5.1"), ("nvidia_cuda_nvcc_cu12", "12.9")):
        stand_in(name, version)
    stand_in("jax_cuda12_plugin", "0.6.0")
    python, notes = manager([]).python("0.5.0", "cpu", ["jaxlib"]), []
    (folder,) = {manager(notes).cuda_compiler(python) for _ in range(2)}
    assert "0.5.1" in Path(folder, "jax_cuda12_plugin.py").read_text()
    assert len(notes) == 1 and "about 1.1 GB" in notes[0]
    assert manager([]).cuda_compiler(manager([]).python("0.5.0", "cpu", ["jax-cuda12-plugin"])) is None


def test_a_release_that_cannot_import_beside_a_new_nvcc_gets_an_old_one():
    for name, version in (("jax", "0.4.35"), ("nvidia_cuda_nvcc_cu12", "12.8"), ("nvidia_cuda_nvcc_cu12", "12.9")):
        stand_in(name, version)
    environment = Path(manager([]).python("0.4.35", "gpu", [])).parents[1]
    assert "12.8" in next(environment.rglob("nvidia_cuda_nvcc_cu12.py")).read_text()


def test_releases_are_listed_in_order_either_way():
    listed = ["0.4.38", "0.5.0", "0.9.0.1", "0.10.0"]
    assert manager([]).between("0.4.38", "0.10.0") == listed
    assert manager([]).between("0.10.0", "0.4.38") == listed[::-1]


def test_a_release_that_cannot_be_installed_or_run_is_a_row(cli, write):
    write("m.py", "import absent\ndef build(n=1): return absent.f, (1.0,)")
    done = cli("sweep m.py --jax 0.4.1,0.5.0,9.9.9 --json")
    errors = [point["error"] for point in done.points]
    assert (done.status, [error["phase"] for error in errors]) == (3, ["install", "import", "install"])
    assert "from 0.4.30 on" in errors[0]["message"] and "9.9.9" in errors[2]["message"]
    assert "--with PACKAGE" in errors[1]["message"]


@pytest.mark.parametrize(
    "setting",
    [
        'constraint-dependencies = ["jax>0.9"]',
        'override-dependencies = ["jax==0.10.0"]',
        'required-version = "==0.0.1"',
    ],
)
def test_the_users_project_does_not_decide_what_is_installed(write, setting):
    write("pyproject.toml", f'[project]\nname = "mine"\nversion = "1"\n[tool.uv]\n{setting}')
    python = manager([]).python("0.5.0", "cpu", [])
    assert subprocess.check_output([python, "-c", "import jax; print(jax.__version__)"], text=True) == "0.5.0\n"


def test_another_version_than_was_asked_for_is_never_cached(write):
    write("config/uv/uv.toml", 'override-dependencies = ["jax==0.10.0"]')
    with pytest.raises(Unavailable, match=r"installed 0\.10\.0 instead"):
        manager([]).python("0.5.0", "cpu", [])
    assert releases.cached() == []


def test_the_projects_own_index_is_used(write, monkeypatch):
    write("pip.conf", "")
    write("pyproject.toml", '[[tool.uv.index]]\nurl = "wheels"\nformat = "flat"\ndefault = true')
    monkeypatch.chdir(write("src/m.py", "").parent)
    assert manager([]).between("0.4.38", "0.9.0.1") == ["0.4.38", "0.5.0", "0.9.0.1"]


MIRROR = "https://user:secret@mirror.invalid/simple"


@pytest.mark.parametrize(
    ("variables", "uv_toml", "mirror"),
    [
        ({}, "", MIRROR),
        ({"PIP_INDEX_URL": ""}, "", MIRROR),
        ({"PIP_INDEX_URL": "https://other.invalid"}, "", "https://other.invalid"),
        ({"UV_DEFAULT_INDEX": ""}, 'index-strategy = "unsafe-first-match"', MIRROR),
        ({}, '[[index]]\nurl = "https://extra.invalid"', MIRROR),
        ({}, '[[index]]\nurl = "https://own.invalid"\ndefault = true', None),
        ({"UV_DEFAULT_INDEX": "https://own.invalid"}, "", None),
    ],
)
def test_pips_settings_reach_uv_where_it_has_none_of_its_own(write, monkeypatch, variables, uv_toml, mirror):
    write("pip.conf", f"[global]\nindex-url = {MIRROR}\nproxy = http://proxy.invalid:1\nclient-cert = /me.pem")
    write("config/uv/uv.toml", uv_toml)
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    passed, _ = Uv(Stop(), lambda: None, Path("project"), {})._from_pip
    assert passed.get("UV_DEFAULT_INDEX") == mirror
    assert (passed["HTTPS_PROXY"], passed["SSL_CLIENT_CERT"]) == ("http://proxy.invalid:1", "/me.pem")


def test_pythons_and_plugins_suit_the_release():
    assert [sorted(pythons.suitable(version)) for version in ("0.4.30", "0.6.2")] == [[11, 12], [11, 12, 13]]
    assert min(pythons.suitable("0.12.1")) == 12
    assert [releases.cuda_extra("0.6.2", device) for device in ("cpu", "gpu")] == ["", "[cuda12]"]
