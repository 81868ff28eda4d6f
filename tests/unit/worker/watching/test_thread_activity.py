import sys

import jax
import jax.numpy as jnp
import pytest

from jaxlat.worker.watching import thread_activity

SEEN = []


@jax.tree_util.register_pytree_node_class
class Spy:
    """JAX calls into it, and it looks at the stack from JAX's innermost frame."""

    def tree_flatten(self):
        SEEN.append(thread_activity.look(sys._getframe(1), {}).doing)
        return (), None

    @classmethod
    def tree_unflatten(cls, *_):
        return cls()


jitted = jax.jit(lambda spy: 0.0)


@pytest.mark.parametrize(
    ("call", "name", "how"),
    [
        (lambda: jax.grad(lambda spy, x: x, argnums=(0, 1))(Spy(), 1.0), "dispatch", "derivative"),
        (lambda: jax.vmap(lambda spy, x: x)(Spy(), jnp.ones(2)), "dispatch", "vmap"),
        (lambda: jitted(Spy()), "dispatch", "call"),
        (lambda: jax.tree.leaves(Spy()), "dispatch", "operations"),
        (lambda: jax.block_until_ready(Spy()), "waiting", None),
        (lambda: Spy().tree_flatten(), "python", None),
    ],
)
def test_a_stack_says_what_the_thread_is_doing_and_for_which_line(call, name, how):
    SEEN.clear()
    call()
    assert (SEEN[0].name, SEEN[0].how, SEEN[0].at.file) == (name, how, __file__)
