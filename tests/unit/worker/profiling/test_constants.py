import types
import typing

from jaxlat.worker.profiling.constants import members


class Holder:
    def __init__(self):
        self.table = 1


class Proxy:
    @property
    def __dict__(self):
        raise RuntimeError("working outside of a request")


def test_an_objects_stored_attributes_are_its_members():
    assert members(Holder()) == members(types.SimpleNamespace(table=1)) == [(".table", 1)]


def test_an_object_that_computes_its_dict_has_no_members():
    assert members(Proxy()) == []


def test_a_type_variable_can_be_looked_into():
    """From Python 3.12 on, it has room for attributes and no `__dict__`."""
    assert all(name.startswith(".__") for name, _ in members(typing.TypeVar("T")))
