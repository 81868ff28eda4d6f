"""Make users' text fit for a report, which people post in public: no secret, and no byte that is not text.

Text is hidden first by where it comes from: see `source_code` for quoted code, and `error_text` for errors. The
patterns here are a second line of defence, for what a report must show, such as parameters and paths.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping

HIDDEN = "<hidden>"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS_SECRET = re.compile("secret|passw|passphrase|credential|api_?key|(access|private|account|license|signing)_?key")
_SECRET_AS_LAST_WORD = ("token", "auth", "authorization", "pwd", "pw", "pass", "creds", "login", "cookie", "dsn")
# In a language model these are entries of a vocabulary, and `forward_pass` is no password.
_HARMLESS = re.compile(r"(pad|eos|bos|unk|sep|cls|mask|start|end|stop|special|next|class)_token|(?<!db)(?<!user)_pass$")
_NOT_A_SECRET = re.compile(r"[-+]?[\d.e-]{0,9}|true|false|none|null", re.IGNORECASE)

_LOGIN = re.compile(r"(?<=://)(?:[^\s/:@]{0,200}:(?!\d+/)[^\s]{1,500}|[^\s/]{1,500})(?=@)")
"""The `user:password` in `https://user:password@host`."""
_QUERY = re.compile(r"(://[^\s?'\"]{0,2000}\?)([^\s'\"#)>]+)")
_SIGNED = re.compile(r"(?:^|[&;])[\w.-]*(?:sig|token|key|secret|credential|passw|auth|code)[\w.-]*=", re.IGNORECASE)
"""A URL's query that holds a secret, such as `X-Amz-Signature=…`."""
_ASSIGNED = re.compile(
    r"""(?<![\w-])(?P<head>(?P<name>[\w-]{3,60})['"]?\]?"""
    r"""(?:(?:\s?:\s?str(?:\s?\|\s?None)?)?\s?[=:]\s?(?P<quote>['"])|=|:\s(?=\S+\s*$)))"""
    r"""(?P<value>(?(quote)[^'"\n]*|[^\s'"&;,()<]*))""",
    re.MULTILINE,
)
"""A name with its value, as in `--token=abc`, `password = "abc"` or `{"api_key": "abc"}`."""
_KNOWN_TOKEN = re.compile(
    r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abprs]-|AKIA|ASIA|AIza|eyJ)(?=[\w.-]*[A-Z\d])[A-Za-z\d][\w.-]{15,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
)
"""Tokens that services issue with a fixed prefix, such as Hugging Face's `hf_…` and GitHub's `ghp_…`."""
_WORD = re.compile(r"[A-Za-z\d]+")
_PLAIN_WORD = re.compile(
    r"\d{1,12}([a-zA-Z]{1,5}|e\d+)?|(\d+x)+(\d+|[a-z]+\d*)|0x[\da-f]{1,16}|float8|e\dm\d[a-z]*"
    r"|([a-z]{1,20}|[A-Z]{1,16}|[A-Z]{0,5}([A-Z][a-z]{1,14}){1,6}[A-Z]{0,4})(\d{1,4}[A-Za-z]?)?"
)
"""A word that cannot be a key, such as `128`, `3x3`, `float32`, `ValueError` or `Conv2D`."""
_SURROGATE = re.compile("[\ud800-\udfff]")

_known: set[str] = set()
"""Secrets whose names gave them away, to be hidden wherever else they turn up."""


def _looks_random(text: str) -> bool:
    return len(text) >= 8 and " " not in text and bool(re.search(r"\d", text) and re.search("[A-Za-z]", text))


def is_secret(name: str, value: object) -> bool:
    """Says whether a value's name marks it as a secret. Only text can be one, since `max_tokens=512` is a size."""
    if not isinstance(value, str) or _NOT_A_SECRET.fullmatch(value):
        return False
    words = [word.lower() for word in _WORDS.findall(name)]
    written = "_".join(words)
    if not words or _HARMLESS.search(written):
        return False
    if words[-1] == "key" and not re.fullmatch(r"[a-z_.]{1,15}", value):  # Such as a sort key.
        return True
    return bool(_ALWAYS_SECRET.search(written)) or any(
        word in _SECRET_AS_LAST_WORD for word in (words if name.isupper() else words[-1:])
    )


def learn(values: Mapping[str, object]) -> None:
    """Remembers the secret values, to hide them anywhere.

    Short, plain ones are left out: they may be ordinary words.
    """
    for name, value in values.items():
        text = str(value)
        is_distinctive = _looks_random(text) or len(text) >= 12
        if is_distinctive and text not in _known and is_secret(name, value) and not os.path.isabs(text):
            _known.add(text)
            public.cache_clear()


def _hide_assigned(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    # Unquoted, `token=word` is more likely to be code.
    plain = found["quote"] or name.isupper() or name[0] == "-" or _looks_random(value) or _ALWAYS_SECRET.search(name)
    if plain and is_secret(name, value):
        return found["head"] + HIDDEN
    return found["head"] + (_ASSIGNED.sub(_hide_assigned, value) if len(value) < 500 else value)


def _escape_byte(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


@functools.lru_cache(maxsize=1 << 14)
def public(text: str) -> str:
    """Returns the text with every secret that can be recognised in it hidden."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    if "://" in text:
        text = _LOGIN.sub(HIDDEN, text)
        text = _QUERY.sub(lambda found: found[1] + HIDDEN if _SIGNED.search(found[2]) else found[0], text)
    text = _ASSIGNED.sub(_hide_assigned, _KNOWN_TOKEN.sub(HIDDEN, text))
    return _SURROGATE.sub(_escape_byte, text)


def public_value(name: str, text: str) -> str:
    return HIDDEN if is_secret(name, text) else public(text)


def is_plain(text: str) -> bool:
    """Whether every word of it reads as a word or a name, like `float32` or `ValueError`, and none as a key."""
    return all(map(_PLAIN_WORD.fullmatch, _WORD.findall(text)))


def plain_words(text: str) -> str:
    """Hides each word that reads like a key."""
    return _WORD.sub(lambda found: found[0] if _PLAIN_WORD.fullmatch(found[0]) else HIDDEN, public(text))


def clip(text: str, length: int) -> str:
    """Hides secrets, and then truncates. Truncating first could cut off the part that shows a secret to be one."""
    text = public(text[: length + 2000])
    return text if len(text) <= length else text[: length - 1] + "…"
