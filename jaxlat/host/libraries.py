"""All that jaxlat knows of particular libraries. To teach it another, add an entry to `LIBRARIES`."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field


@dataclass(frozen=True)
class CallbackSwitch:
    """A feature of a library that puts host callbacks into a program, and how to do without it."""

    feature: str
    action: str
    loss: str
    """What the user gives up."""


@dataclass(frozen=True)
class Library:
    built_on_jax: bool = True
    can_preload: bool = True
    """Whether a process that has imported it can still be forked."""
    is_reported: bool = False
    """Whether a report gives its version."""
    holds_operations: bool = False
    """Whether its jitted functions are single operations, as JAX's are, and not whole models."""
    only_transforms: bool = False
    """Whether it only wraps others' functions in transformations, and takes no derivative that they do not ask for."""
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
    jittable: tuple[str, ...] = ()
    """Its files and folders whose functions are known to work inside a jit. No jit is advised around any other."""
    jit: str = "jax.jit"
    """The jit to put around those."""
    new_function_advice: str = ""
    """The remedy if it makes its jitted functions anew, where a plain jit around the user's call is not enough."""
    new_shape_advice: str = ""
    """The remedy if it calls its jitted functions with shapes that change."""
    constants_advice: str = ""
    """How to give the functions that it jits an array as an argument, and not as a constant."""
    callbacks: dict[str, CallbackSwitch] = field(default_factory=dict)
    """Its host callbacks, by the file that makes them."""
    stacking_pattern: tuple[str, str] | None = None
    """Code that makes `{count}` stacked layers, and code that applies them."""


_TYPE_CHECKS = "Switch run-time type checks off where start-up matters (JAXTYPING_DISABLE=1 for jaxtyping)."
_THROUGH_ARGS = "Pass it to your function through the solve's args=."
_NO_PROGRESS = "You then see no progress while it runs."
_VERBOSE = CallbackSwitch("verbose output", "Make the solver with verbose=False.", _NO_PROGRESS)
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
        only_transforms=True,
        holds_operations=True,
        stacking_pattern=(
            "layers = jax.tree.map(lambda *leaves: jnp.stack(leaves), *layers)",
            "x, _ = jax.lax.scan(lambda x, layer: (apply(layer, x), None), x, layers)",
        ),
    ),
    "jaxlib": Library(is_reported=True),
    "flax": Library(
        is_reported=True,
        only_transforms=True,
        jittable=("linen/module.py", "nnx/nn/", "nnx/training/", "nnx/transforms/", "training/train_state.py"),
        jit="jax.jit, or nnx.jit if it takes NNX modules",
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
        jittable=("",),
        callbacks={"_src/linesearch.py": _VERBOSE},
    ),
    "equinox": Library(
        is_reported=True,
        only_transforms=True,
        initialisers=("__init__",),
        init_in_one_program="eqx.filter_jit(Model)(…)",
        init_without_compiling="eqx.filter_eval_shape",
        jittable=("nn/", "_ad.py", "_update.py", "_vmap_pmap.py"),
        jit="eqx.filter_jit",
        callbacks={
            "_errors.py": CallbackSwitch(
                "run-time checks",
                "Start Python with EQX_ON_ERROR=nan.",
                "A check that fails then gives NaN, or an integer's largest value, and raises no error.",
            )
        },
        call_overhead=(
            "eqx.filter_jit flattens and sorts its modules' leaves on every call",
            "Flatten once, before the loop (jax.tree.flatten), pass the leaves, and unflatten inside the jitted "
            "function.",
        ),
    ),
    "haiku": Library(
        only_transforms=True,
        initialisers=("init_fn",),
        init_in_one_program="jax.jit(model.init)(key, x)",
        jittable=("_src/transform.py",),
        loop_advice=(
            "Stack the rounds' inputs, and use whole-array operations or hk.vmap.",
            "Use hk.scan, or hk.layer_stack for layers with weights of their own. Measure the run time too.",
        ),
    ),
    "numpyro": Library(
        jittable=("distributions/",),
        constants_advice="Give it to the model as an argument, and give MCMC jit_model_args=True.",
        new_function_advice="Make its objects and call them inside one function of what changes. Pass "
        "progress_bar=False, return only arrays such as get_samples(), and jit that function once.",
        callbacks={"util.py": CallbackSwitch("progress bar", "Pass progress_bar=False.", _NO_PROGRESS)},
        loop_advice=(
            "Make the rounds' sample sites one, under a numpyro.plate.",
            "Use numpyro.contrib.control_flow.scan to trace it once: sample sites cannot be inside jax.lax.scan.",
        ),
    ),
    "keras": Library(
        can_preload=False,
        initialisers=("build", "build_wrapper", "add_weight"),
        new_function_advice="That happens for each model, and at each model.compile(). Compile one model once, and "
        "assign what changes, such as optimizer.learning_rate or the weights.",
        new_shape_advice="Give every batch one shape. A last batch is shorter unless batch_size divides the samples.",
    ),
    "diffrax": Library(
        jittable=("",),
        jit="eqx.filter_jit",
        constants_advice=_THROUGH_ARGS,
        callbacks={"_progress_meter.py": CallbackSwitch("progress meter", "Leave out progress_meter=.", _NO_PROGRESS)},
    ),
    "optimistix": Library(
        jittable=("",), jit="eqx.filter_jit", constants_advice=_THROUGH_ARGS, callbacks={"_misc.py": _VERBOSE}
    ),
    "lineax": Library(jittable=("",), jit="eqx.filter_jit"),
    "blackjax": Library(jittable=("mcmc/", "adaptation/", "base.py")),
    "jaxopt": Library(
        can_preload=False,
        jittable=("_src/base.py", "_src/optax_wrapper.py", "_src/gradient_descent.py", "_src/lbfgs.py"),
        callbacks={"_src/base.py": _VERBOSE, "_src/zoom_linesearch.py": _VERBOSE},
    ),
    "jaxley": Library(can_preload=False, jittable=("integrate.py",)),
    "mujoco": Library(can_preload=False, jittable=("mjx/_src/forward.py",)),
    "distrax": Library(can_preload=False, jittable=("",)),
    "gymnax": Library(can_preload=False, jittable=("environments/",)),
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


def library_of(file: str) -> tuple[str, str]:
    """Splits the path of an installed file, such as `optax/_src/alias.py`, into its library and the rest."""
    name, _, rest = file.partition(os.sep)
    return name.removesuffix(".py"), rest


def is_jittable(file: str) -> bool | None:
    """Whether the functions in a library's file are known to work inside a jit. `None` if jaxlat does not know it."""
    name, rest = library_of(file)
    return rest.startswith(library(name).jittable) if name in LIBRARIES else None


def library_folders() -> tuple[str, ...]:
    """Returns the folders of those that are loaded, so that a source checkout of one still counts as a library."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in BUILT_ON_JAX)
    return tuple(os.path.dirname(file) + os.sep for file in files if file)


def is_in(path: str, *libraries: str) -> bool:
    return any(f".{name}.".replace(".", os.sep) in path for name in libraries)
