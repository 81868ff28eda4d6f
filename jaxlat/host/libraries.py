"""All that jaxlat knows of particular libraries. To teach it another, add an entry to `LIBRARIES`."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    built_on_jax: bool = True
    can_preload: bool = True
    """Whether a process that has imported it can still be forked."""
    is_reported: bool = False
    """Whether a report gives its version."""
    holds_operations: bool = False
    """Whether its jitted functions are single operations, as JAX's are, and not whole models."""
    initialisers: tuple[str, ...] = ()
    """The library's functions that make a model's or an optimizer's first state."""
    init_in_one_program: str = ""
    init_without_compiling: str = "jax.eval_shape"
    call_overhead: tuple[str, str] | None = None
    """What its jit wrapper does on every call, and the remedy."""
    loop_advice: tuple[str, str] | None = None
    """The remedies for independent and for sequential rounds, where JAX's own loops would break its hidden state."""
    tracing_advice: str = ""
    """The remedy if its Python is what makes tracing slow."""
    new_function_advice: str = ""
    """The remedy if it makes its jitted functions anew, where a jit around the user's call cannot be the remedy."""
    stacking_pattern: tuple[str, str] | None = None
    """Code that makes `{count}` stacked layers, and code that applies them."""


_TYPE_CHECKS = "Switch run-time type checks off where start-up matters (JAXTYPING_DISABLE=1 for jaxtyping)."
LIBRARIES = {
    "flax.nnx": Library(
        initialisers=("__init__",),
        init_in_one_program="nnx.jit(lambda: Model(…))()",
        init_without_compiling="nnx.eval_shape",
        stacking_pattern=(
            "keys = jax.random.split(rngs.params(), {count})\n"
            "layers = nnx.vmap(lambda key: Layer(rngs=nnx.Rngs(key)))(keys)",
            "x = nnx.scan(\n    lambda x, layer: layer(x), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry\n)(x, layers)",
        ),
    ),
    "flax.linen": Library(
        initialisers=("init", "init_with_output"),
        init_in_one_program="jax.jit(model.init)(key, x)",
        stacking_pattern=(
            "Layers = nn.scan(\n"
            '    Layer, variable_axes={{"params": 0}}, split_rngs={{"params": True}}, length={count}\n)',
            "x, _ = Layers()(x, None)  # Layer takes (x, _) and returns (x, None)",
        ),
    ),
    "jax": Library(
        is_reported=True,
        holds_operations=True,
        stacking_pattern=(
            "layers = jax.tree.map(lambda *leaves: jnp.stack(leaves), *layers)",
            "x, _ = jax.lax.scan(lambda x, layer: (apply(layer, x), None), x, layers)",
        ),
    ),
    "jaxlib": Library(is_reported=True),
    "flax": Library(
        is_reported=True,
        call_overhead=(
            "nnx.jit walks its modules' graph on every call",
            "Split once, before the loop (graph, state = nnx.split(model)), and pass state to a plain jax.jit function "
            "that merges them.",
        ),
    ),
    "optax": Library(
        is_reported=True,
        holds_operations=True,
        initialisers=("init_fn",),
        init_in_one_program="jax.jit(tx.init)(params)",
    ),
    "equinox": Library(
        is_reported=True,
        initialisers=("__init__",),
        init_in_one_program="eqx.filter_jit(Model)(…)",
        init_without_compiling="eqx.filter_eval_shape",
        call_overhead=(
            "eqx.filter_jit flattens and sorts its modules' leaves on every call",
            "Flatten once, before the loop (jax.tree.flatten), pass the leaves, and unflatten inside the jitted "
            "function.",
        ),
    ),
    "haiku": Library(
        initialisers=("init_fn",),
        init_in_one_program="jax.jit(model.init)(key, x)",
        loop_advice=(
            "Stack the rounds' inputs, and use whole-array operations or hk.vmap.",
            "Use hk.scan, or hk.layer_stack for layers with weights of their own. Measure the run time too.",
        ),
    ),
    "numpyro": Library(
        loop_advice=(
            "Make the rounds' sample sites one, under a numpyro.plate.",
            "Use numpyro.contrib.control_flow.scan to trace it once: sample sites cannot be inside jax.lax.scan.",
        ),
    ),
    "keras": Library(
        can_preload=False,
        initialisers=("build", "build_wrapper", "add_weight"),
        new_function_advice="Keras makes its steps anew for each model, and at each model.compile(). Compile one model "
        "once, and assign what changes, such as optimizer.learning_rate or the weights.",
    ),
    "diffrax": Library(),
    "optimistix": Library(),
    "lineax": Library(),
    "blackjax": Library(),
    "chex": Library(),
    "orbax": Library(can_preload=False),
    "numpy": Library(built_on_jax=False, is_reported=True),
    "scipy": Library(built_on_jax=False),
    "einops": Library(built_on_jax=False),
    "matplotlib": Library(built_on_jax=False, can_preload=False),
    "jaxtyping": Library(built_on_jax=False, tracing_advice=_TYPE_CHECKS),
    "beartype": Library(built_on_jax=False, can_preload=False, tracing_advice=_TYPE_CHECKS),
    "typeguard": Library(built_on_jax=False, can_preload=False, tracing_advice=_TYPE_CHECKS),
    "opt_einsum": Library(
        built_on_jax=False,
        tracing_advice='It searches for an order of contraction. Give einsum optimize="auto" or "greedy", or a path '
        "that jnp.einsum_path found once.",
    ),
}
"""The libraries, by the names that import them. Where several have an answer, the first one's is taken."""
BUILT_ON_JAX = tuple(name for name, known in LIBRARIES.items() if known.built_on_jax and "." not in name)
_UNKNOWN = Library(built_on_jax=False, can_preload=False)


def library(name: str | None) -> Library:
    return LIBRARIES.get(name or "", _UNKNOWN)


def library_folders() -> tuple[str, ...]:
    """Returns the folders of those that are loaded, so that a source checkout of one still counts as a library."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in BUILT_ON_JAX)
    return tuple(os.path.dirname(file) + os.sep for file in files if file)


def is_in(path: str, *libraries: str) -> bool:
    return any(f".{name}.".replace(".", os.sep) in path for name in libraries)
