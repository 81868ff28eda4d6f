"""How each kind of jaxlat's output starts, in this release and every earlier one."""

import re
from pathlib import Path

_HEAD_BYTES = 1 << 16
_TITLE = (
    r"(jaxlat (watch|check) |No points\b"
    r"|.{0,600}?\s·\s((cpu|gpu|tpu|pullback|forward|vjp|backward|step)\s+·|jax\s\d|fails\sover|\w+\sfrom\sJAX)"
    r"|.{0,2000}?\btrace[\s|]+lower[\s|]+compile\b)"
)
_SIGNATURES = {
    # Another tool may have sorted the keys.
    "json": r'\s*\{(?=.*"kind":\s*"(sweep|explain|watch|compare|check|tune|fix|bisect)")'
    r'(?=.*("schema":\s*\d|"jaxlat":))',
    "table": _TITLE,
    "markdown": f"### {_TITLE}",
    "csv": r"id,target,mode,|file,line,function,eq|name,traces,|point,metric,|rewrite,status,|"
    r"(type|setting|version),(metric|point),",
    "html": r"<!doctype html>.*#flame-detail",
    "junit": r'<\?xml [^>]*>\s*<testsuites name="jaxlat ',
    "trace": r'\{"traceEvents": \[(\]|\{"ph": "M", "name": "thread_name", "pid": 1,)',
    "journal": r'\{"jaxlat":',
    "capture": r'\s*\{.*?"capture":\s*\d',
    "backups": r'\{"jaxlat backups":',
    "jaxpr": r"\{ lambda |let \S+ = \{",
    "stablehlo": r"(#[^\n]*\n)*module @",
    "hlo": r"HloModule ",
}


def may_replace(path: Path, kind: str) -> bool:
    """Whether there is nothing at `path` to lose but an earlier output of this kind."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    except FileNotFoundError:
        return True
    return not head.strip() or re.match(_SIGNATURES[kind], head, re.DOTALL) is not None
