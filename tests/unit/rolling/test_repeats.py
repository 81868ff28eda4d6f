from hypothesis import given
from hypothesis import strategies as st

from jaxlat.rolling.repeats import Tandem, repeats

PIECES = st.lists(st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=7), st.integers(1, 5)), max_size=4)


def by_brute_force(tokens):
    found = {}
    for period in range(len(tokens) // 3, 0, -1):
        start = 0
        for at in range(period, len(tokens) + 1):
            if at == len(tokens) or tokens[at] != tokens[at - period]:
                if at - start >= 3 * period:
                    found[start, at] = period
                start = at - period + 1
    return {Tandem(*stretch, period) for stretch, period in found.items()}


@given(PIECES)
def test_every_repeat_is_found_once_under_its_shortest_period(pieces):
    tokens = [token for body, rounds in pieces for token in body * rounds]
    assert sorted(repeats(tokens)) == sorted(by_brute_force(tokens))


def test_nested_repeats_are_found_at_both_levels():
    outer = [9, 1, 2, 1, 2, 1, 2]
    assert set(repeats(outer * 3)) == {Tandem(0, 21, 7), *(Tandem(at + 1, at + 7, 2) for at in (0, 7, 14))}
