"""Where the user gets packages from, for uv. Their project may say where, but not what: jaxlat chooses that."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlat.errors import Unavailable
from jaxlat.files import text

_WHERE = re.compile(
    r"index|index-url|extra-index-url|no-index|find-links|index-strategy|keyring-provider|allow-insecure-host"
    r"|native-tls|system-certs|offline|https?-proxy|no-proxy|python-downloads|python-install-mirror"
)
_PATHS = ("url", "index-url", "extra-index-url", "find-links")


def project_settings(folder: Path) -> str:
    """Returns the part of the nearest project's uv settings that says where packages are, as a `uv.toml`.

    uv itself cannot be asked for this: a project's `required-version` stops it before it answers.
    """
    for parent in (folder, *folder.parents):
        for path in filter(Path.is_file, (parent / "uv.toml", parent / "pyproject.toml")):
            try:
                data = tomllib.loads(text.decode(path.read_bytes(), str(path)))
            except ValueError as error:
                raise Unavailable(f"{path} is not valid TOML: {error}.") from None
            settings = data if path.name == "uv.toml" else data.get("tool", {}).get("uv")
            if settings is not None:
                kept = {key: value for key, value in settings.items() if _WHERE.fullmatch(key)}
                kept["pip"] = {key: value for key, value in settings.get("pip", {}).items() if _WHERE.fullmatch(key)}
                return "".join(f"{key} = {_toml(key, value, parent)}\n" for key, value in kept.items())
    return ""


def _toml(key: str, value: Any, folder: Path) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(k, v, folder)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(key, item, folder) for item in value) + "]"
    return json.dumps(str(folder / value) if key in _PATHS and "://" not in value else value, ensure_ascii=False)


def _pip_settings() -> dict[str, str]:
    """Reads pip's settings. As in `pip install`, its section wins over the global one, and variables over both."""
    listed = subprocess.run(
        [sys.executable, "-Pm", "pip", "config", "list"], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    pairs = [line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line]
    return {
        key.removeprefix(section): value
        for section in ("global.", "install.", ":env:.")
        for key, written in pairs
        if key.startswith(section) and (value := ast.literal_eval(written))
    }


def from_pip(ask_uv: Callable[[], str]) -> tuple[dict[str, str], list[str]]:
    """Returns variables and options that give uv those of pip's settings that it lacks. Addresses go in variables.

    They may hold passwords, which an option would show. `ask_uv` returns the output of uv's `--show-settings`.
    """
    pip, own = _pip_settings(), ask_uv()
    variables = {
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert"),
        "SSL_CLIENT_CERT": pip.get("client-cert"),
        "HTTP_PROXY": pip.get("proxy"),
        "HTTPS_PROXY": pip.get("proxy"),
    }
    options = []
    if not re.search(r"\b(default|no_index): true", own):
        links = (link for link in pip.get("find-links", "").split() if "://" in link or os.path.exists(link))
        variables |= {
            "UV_DEFAULT_INDEX": pip.get("index-url"),
            "UV_EXTRA_INDEX_URL": " ".join(pip.get("extra-index-url", "").split()),
            "UV_FIND_LINKS": ",".join(links),
        }
        if "index_strategy: FirstIndex" in own and "extra-index-url" in pip:
            # pip takes the best version from all its indexes, where uv stops at the first that has the name.
            variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
        if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            options.append("--no-index")
    taken = {name.upper() for name, value in os.environ.items() if value}
    return {name: value for name, value in variables.items() if value and name not in taken}, options
