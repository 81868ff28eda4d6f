import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.errors import InputError
from jaxlat.notation import values
from jaxlat.protocol.contract import Parameter


def parse(text, kind="int", **more):
    return values.parse(text, Parameter("n", kind, **more), "--n")


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("0..5", "int", [0, 1, 2, 3, 4, 5]),
        ("0..20:5", "int", [0, 5, 10, 15, 20]),
        ("1..64:x2", "int", [1, 2, 4, 8, 16, 32, 64]),
        ("1, 2,8,2", "int", [1, 2, 8]),
        ("-2..0,1e3", "int", [-2, -1, 0, 1000]),
        ("0.1..0.3:0.1", "float", [0.1, 0.2, 0.3]),
        ("1e-3..1e-1:x10", "float", [0.001, 0.01, 0.1]),
        ("1,0.5", "number", [1, 0.5]),
        ("false,True", "bool", [False, True]),
        ("007,1..2", "str", ["007", "1..2"]),
        ("1,true,none,relu", "any", [1, True, None, "relu"]),
        ("(3,3),[1]", "literal", ["(3, 3)", "[1]"]),
    ],
)
def test_values(text, kind, expected):
    assert repr(parse(text, kind)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((typo, r"Did you mean 0\.\.5\?") for typo in ("0-5", "0...5", "0:5", "0.5", "5..0", "0..=5")),
        ("0..", "not a number or a range"),
        ("1,,2", "empty"),
        ("0..8:0", "step above 0"),
        ("0..8:x2", "never grows"),
        ("nan", "not a number"),
        ("0..99999999999999", "limit is 10,000"),
        ("1..2:x1.0000000000001", "limit is 10,000"),
    ],
)
def test_bad_values(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@given(st.integers(-99, 99), st.integers(0, 200), st.integers(1, 30))
def test_a_stepped_range_is_pythons_with_both_ends(start, length, step):
    assert parse(f"{start}..{start + length}:{step}") == list(range(start, start + length + 1, step))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, unique=True))
def test_spelling_and_parsing_are_inverses(numbers):
    assert parse(",".join(map(values.format_value, numbers)), "float") == numbers


@given(st.text("0123456789.,:x-e()[ ", max_size=12), st.sampled_from(["int", "float", "bool", "any", "literal"]))
def test_any_text_gives_values_or_a_clear_error(text, kind):
    try:
        assert 0 < len(parse(text, kind)) <= values.MOST_POINTS
    except InputError as error:
        assert "--n" in str(error)


def test_a_factor_near_one_is_exact_enough_to_reach_its_end():
    assert parse("1e-9..1:x10", "float")[-1] == 1 and len(parse("1..2:x1.0001", "float")) == 6932
