import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.host import redaction

SECRET = "Zq81xWv7"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cannot reach https://bob:{}@db/train now", "cannot reach https://<hidden>@db/train now"),
        ("pg://bob:a@/{}@db/train", "pg://<hidden>@db/train"),
        ("https://{}@example.invalid/x.git", "https://<hidden>@example.invalid/x.git"),
        ("s3://bucket/cache?v=1&sig={}", "s3://bucket/cache?<hidden>"),
        ("'https://h/a?X-Amz-Signature={}' failed", "'https://h/a?<hidden>' failed"),
        ('password = "{}"', 'password = "<hidden>"'),
        ('def build(hf_token: str = "{}"):', 'def build(hf_token: str = "<hidden>"):'),
        ("{{'apiKey': '{}', 'n': 1}}", "{{'apiKey': '<hidden>', 'n': 1}}"),
        ('os.environ["WANDB_API_KEY"] = "{}"', 'os.environ["WANDB_API_KEY"] = "<hidden>"'),
        ("host=db password={} port=1", "host=db password=<hidden> port=1"),
        ("--flags=--auth-token={}", "--flags=--auth-token=<hidden>"),
        ("Authorization: Bearer {}", "Authorization: Bearer <hidden>"),
        ("bad token hf_{0}{0}{0}.", "bad token <hidden>"),
    ],
)
def test_secrets_are_hidden(text, expected):
    assert redaction.public(text.format(SECRET)) == expected.format()


@pytest.mark.parametrize(
    "text",
    [
        "m.py:build pullback max_tokens=512 secret_size=3 tokenizer=gpt2 author=me",
        'pad_token = "<pad>"; forward_pass="fused"; key="image"',
        "key, token = jax.random.split(key=key), f(token=word)",
        "http://localhost:8080/users/@me?page=2",
        "hf_model_config_loader_name",
        "f32[4,16] → f32[4,17]",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redaction.public(text) == text


def test_a_named_secret_is_hidden_wherever_it_turns_up(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())
    redaction.learn({"MY_TOKEN": "k3Jd9s0aQ", "AUTH_MODE": "disabled", "SSH_AUTH_SOCK": "/tmp/agent.1234"})
    assert redaction.public("k3Jd9s0aQ is disabled at /tmp/agent.1234") == "<hidden> is disabled at /tmp/agent.1234"


@given(st.integers(1, 80))
def test_cutting_never_uncovers_a_secret(length):
    assert SECRET[:2] not in redaction.clip(f"pg://a-long-user-name:{SECRET}{'x' * 40}@db/train", length)


@given(st.binary().map(lambda data: data.decode("utf-8", "surrogateescape")) | st.text("a:/@?=&'\" token\ud800"))
def test_any_bytes_become_text_once_and_for_all(text):
    public = redaction.public(text)
    assert public.encode().decode() == public == redaction.public(public)


@pytest.mark.parametrize(
    "text",
    [
        "TypeError: dot_general requires contracting dimensions to be equal, got f32[4,16] and bfloat16[3].",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 1600000000 bytes (1.49GiB) at 1e-3.",
        "FileNotFoundError: [Errno 2] No such file or directory: 'data/cifar10.npz'",
        "OSError: a 3x3 kernel of tensor<4x8xf32> on x86_64",
    ],
)
def test_an_error_in_plain_words_is_kept(text):
    assert redaction.plain_words(text) == text


def test_an_error_keeps_no_key():
    assert redaction.plain_words(f"refused {SECRET} and 3fa85f6457174562") == "refused <hidden> and <hidden>"
