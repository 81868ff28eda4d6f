import pytest

from jaxlat.targets.bindings import can_bind


@pytest.mark.parametrize(
    "source",
    [
        "def build(): pass",
        "from models import make as build",
        "build, other = make()",
        "try:\n    import build\nexcept ImportError:\n    pass",
        "if (build := make()): pass",
        "def setup():\n    global build\n    build = 1\nsetup()",
        "globals()['build'] = make()",
        "def __getattr__(name): return make",
        "from has_one import *",
        "from some_package import *",
        "type NewerSyntax[T] = ???",
    ],
)
def test_every_way_to_define_a_builder_is_seen(write, source):
    write("has_one.py", "def build(): pass")
    assert can_bind(write("m.py", source), "build")


@pytest.mark.parametrize(
    "source",
    [
        "train()",
        "class Model:\n    def build(self): pass\nModel().build()",
        "def main():\n    build = 1",
        "print(build)",
        "from jax.numpy import *",
        "from has_none import *",
        "exec(open('config.py').read()); print(globals())",
    ],
)
def test_a_script_is_told_without_running_it(write, source):
    write("has_none.py", "from m import *")
    assert not can_bind(write("m.py", source), "build")
