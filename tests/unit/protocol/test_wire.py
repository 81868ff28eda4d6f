import functools
import itertools
import typing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlat.protocol import wire
from jaxlat.protocol.events import Event, FileLoaded, PhaseStarted, TaskDone
from jaxlat.protocol.jobs import Job
from jaxlat.protocol.script_events import ScriptEvent

KINDS = [(Job, Job), *((union, kind) for union in (Event, ScriptEvent) for kind in typing.get_args(union))]


@functools.cache
def values(hint):
    """With every field drawn, those with defaults too."""
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if hasattr(hint, "__dataclass_fields__"):
        return st.builds(hint, **{name: values(inner) for name, inner in typing.get_type_hints(hint).items()})
    if origin is tuple and members[-1] is ...:
        return st.lists(values(members[0]), max_size=2).map(tuple)
    if origin is tuple:
        return st.tuples(*map(values, members))
    if origin is list:
        return st.lists(values(members[0]), max_size=2)
    if origin is dict:
        return st.dictionaries(*map(values, members), max_size=2)
    if members and origin is not typing.Literal:
        return st.one_of(map(values, members))
    return st.floats(allow_nan=False) if hint is float else st.from_type(hint)


@pytest.mark.parametrize(("union", "kind"), KINDS, ids=[kind.__name__ for _, kind in KINDS])
@settings(max_examples=10)
@given(st.data())
def test_every_message_comes_back_as_it_was_sent(union, kind, data):
    message = data.draw(values(kind))
    assert wire.loads(union, wire.dumps(message)) == message


@given(st.lists(st.integers(0, 150), max_size=6))
def test_a_stream_may_be_cut_anywhere(cuts):
    sent = [PhaseStarted("trace"), FileLoaded("caf\udce9\n.py", "0"), TaskDone()]
    stream, reader = b"".join(map(wire.line, sent)), wire.Reader(Event)
    pieces = (stream[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None]))
    assert [event for piece in pieces for event in reader.feed(piece)] == sent


def test_half_a_line_is_counted_and_costs_no_other():
    reader = wire.Reader(Event)
    assert reader.feed(wire.line(PhaseStarted("trace"))[:9] + wire.line(TaskDone())) == [TaskDone()]
    assert reader.damaged == 1


def test_a_misspelt_field_is_a_type_error():
    with pytest.raises(TypeError, match="phaze"):
        PhaseStarted(phaze="trace")
