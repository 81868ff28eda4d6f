import json

import jax
import pytest
from jax.experimental import checkify

from jaxlat.worker.entry import error_text

WORD = "sesame"


def raising():
    other = "sesame"
    raise OSError(f"the login {other}-{WORD} failed 3 times")


def shown(action):
    with pytest.raises(BaseException) as raised:
        action()
    return error_text.public_part(raised.value, str(raised.value))


def test_a_raise_keeps_its_own_words_and_not_what_it_fills_in():
    assert shown(raising) == "the login <hidden> failed 3 times"


def test_python_keeps_all_but_the_value():
    value, name = shown(lambda: float(WORD)), shown(lambda: WORD.missing)
    assert (value, name) == ("could not convert string to float: <hidden>", "'str' object has no attribute 'missing'")


def test_jax_keeps_its_shapes():
    message = shown(lambda: jax.eval_shape(lambda: jax.numpy.ones(2) + jax.numpy.ones(3)))
    assert "(2,), (3,)" in message


@pytest.mark.parametrize(
    "action",
    [
        lambda: {}[WORD],
        lambda: open(WORD),  # noqa: SIM115
        lambda: jax.numpy.sum(WORD),
        lambda: __import__("ipaddress").ip_address(WORD),
        lambda: __import__("sys").exit(WORD),
        lambda: jax.devices(WORD),
        lambda: jax.pure_callback(lambda: int(WORD[::-1][::-1].upper().lower()), jax.numpy.ones(1)).block_until_ready(),
        lambda: checkify.checkify(lambda: checkify.check(False, f"bad {WORD}"))()[0].throw(),
        lambda: json.dumps({(WORD,): 1}),
    ],
)
def test_no_value_is_kept(action):
    assert WORD not in shown(action)
