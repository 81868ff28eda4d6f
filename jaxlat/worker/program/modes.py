"""The program that each mode measures."""

from __future__ import annotations

import gc
import inspect
import re
import types
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import tree_util

from jaxlat.jax_compat import features, internals
from jaxlat.protocol.errors import ContractError, UsageError
from jaxlat.protocol.features import Feature
from jaxlat.worker.program.arguments import Arguments, Call, Key, flatten, is_array, is_floating
from jaxlat.worker.program.contract import Built, kind_of
from jaxlat.worker.program.program import Program

_MOST_SEARCHED = 20_000


class Subject:
    """The user's function and arguments, from which each mode makes its program."""

    def __init__(self, built: Built) -> None:
        self.built = built
        self.wrapper, self._bound, self._bound_keywords = _unwrap(built.fn)
        self.kind = internals.wrapper_kind(self.wrapper)
        self._static = self._static_keys()
        self.arguments = Arguments(built.args, built.kwargs, self._static, self.kind != "equinox")

    def _static_keys(self) -> set[Key]:
        if self.kind not in ("jax", "nnx"):
            return set()
        features.require(Feature.JIT_OPTIONS)
        positions, names = internals.static_arguments(self.wrapper)
        count = len(self._bound) + len(self.built.args)
        return {(p if p >= 0 else p + count) - len(self._bound) for p in positions} | names

    def traces_forward(self) -> bool:
        try:
            self._forward().trace()
        except Exception:
            return False
        return True

    def program(self, execute: bool) -> Program:
        """Returns the program, whose inputs may be only shapes unless it is to be executed."""
        if self.built.mode == "forward":
            return self._forward()
        self._check_first_argument()
        if self.built.mode == "pullback":
            return self._jit(self._pullback, gradient=lambda outputs: outputs[1])
        if self.built.mode == "vjp":
            return self._jit(self._vjp, halved=True, outcome=lambda outputs: (outputs[0], outputs[2]))
        return self._backward(execute) if self.built.mode == "backward" else self._step(execute)

    def _jit(self, body: Callable[..., Any], *extra: Any, **options: Any) -> Program:
        def measured(*args: Any) -> Any:
            return body(*args)

        jitted = jax.jit(self._named(measured))
        return Program(jitted, self.arguments.leaves, lambda leaves: Call((leaves, *extra), {}, []), **options)

    def _named(self, measured: Callable[..., Any]) -> Callable[..., Any]:
        measured.__name__ = re.sub(r"\W", "_", str(getattr(self.wrapper, "__name__", "fn")))
        return measured

    def _forward(self) -> Program:
        arguments, fn = self.arguments, self.built.fn

        def loss(outputs: Any) -> Any:
            return outputs[0] if self.built.has_aux and isinstance(outputs, (tuple, list)) else outputs

        # Equinox takes a shape for a static value, so shapes go in through a jit around its wrapper.
        stageable = self.kind != "equinox" or (
            internals.EquinoxTraced.available(self.wrapper) and not arguments.abstract
        )
        if self.kind is not None and stageable:

            def through_wrapper(leaves: list[Any]) -> Call:
                call = arguments.rebuild(leaves)
                return Call((*self._bound, *call.args), {**self._bound_keywords, **call.kwargs}, call.nodes)

            static = frozenset(key + len(self._bound) if isinstance(key, int) else key for key in self._static)
            return Program(self.wrapper, arguments.leaves, through_wrapper, static, loss)
        if arguments.plain and inspect.isfunction(fn):
            return Program(jax.jit(fn), arguments.leaves, arguments.rebuild, loss=loss)

        def forward(leaves: list[Any]) -> Any:
            call = arguments.rebuild(leaves)
            outputs = fn(*call.args, **call.kwargs)
            first = loss(outputs)
            if not is_array(first):
                return None, _arrays(outputs), call.changed_state(leaves)
            return first, [x for x in _arrays(outputs) if x is not first], call.changed_state(leaves)

        return self._donating(forward) if self.kind == "equinox" else self._jit(forward)

    def _donating(self, body: Callable[[list[Any]], Any]) -> Program:
        """Jits the body so that it donates what Equinox's jit would have. Only the outermost jit can donate."""
        first, rest = internals.equinox_donations(self.wrapper)
        given = [first if owner == 0 and not self._bound else rest for owner in self.arguments.owners]
        if not any(given):
            return self._jit(body)

        def measured(donated: list[Any], others: list[Any]) -> Any:
            return body([one if gone else other for gone, one, other in zip(given, donated, others, strict=True)])

        def call(leaves: list[Any]) -> Call:
            parts = ([x if gone == part else None for gone, x in zip(given, leaves, strict=True)] for part in (1, 0))
            return Call(tuple(parts), {}, [])

        return Program(jax.jit(self._named(measured), donate_argnums=0), self.arguments.leaves, call)

    def _check_first_argument(self) -> None:
        if not self.built.args:
            raise ContractError("fn cannot be differentiated: it has no positional argument.")
        if 0 in self._static:
            raise ContractError("fn cannot be differentiated: its first argument is static.")
        first = tree_util.tree_leaves(self.built.args[0], internals.is_nnx_node)
        # An argument with nothing in it, or a module without a Param, gives an empty gradient: a finding.
        if first and not self.arguments.trainable and not any(map(internals.is_nnx_node, first)):
            raise ContractError(
                "fn cannot be differentiated: its first argument has no floating-point arrays. "
                "--mode forward measures it as it is."
            )

    def _vjp(self, leaves: list[Any]) -> tuple[Any, Any, Any]:
        """Returns the output, the function that pulls a cotangent back, and whatever else must be computed."""
        trainable = self.arguments.trainable

        def of_trainable(values: list[Any]) -> Any:
            inputs = list(leaves)
            for index, value in zip(trainable, values, strict=True):
                inputs[index] = value
            call = self.arguments.rebuild(inputs)
            output, aux = self._split_outputs(self.built.fn(*call.args, **call.kwargs))
            return output, (_arrays(aux), call.changed_state(inputs))

        return jax.vjp(of_trainable, [leaves[index] for index in trainable], has_aux=True)

    def _split_outputs(self, outputs: Any) -> tuple[Any, Any]:
        aux = None
        if self.built.has_aux:
            if not isinstance(outputs, (tuple, list)) or len(outputs) != 2:
                raise ContractError("has_aux is set, so fn must return a pair: (loss, aux).")
            outputs, aux = outputs
        leaves = tree_util.tree_leaves(outputs)
        if len(leaves) != 1:
            raise ContractError(
                f"fn cannot be differentiated: it returns {len(leaves)} outputs, not one. If it returns "
                '(loss, aux), have build return {"fn": fn, "args": args, "has_aux": True}. '
                "--mode forward measures it as it is."
            )
        if not is_floating(leaves[0]):
            kind = getattr(leaves[0], "dtype", type(leaves[0]).__name__)
            raise ContractError(f"fn cannot be differentiated: its output is {kind}, not floating-point.")
        return leaves[0], aux

    def _pullback(self, leaves: list[Any]) -> tuple[Any, Any, Any]:
        output, pull, rest = self._vjp(leaves)
        # The gradient is returned, or XLA would eliminate the backward pass.
        return output, pull(jnp.ones_like(output))[0], rest

    def _backward(self, execute: bool) -> Program:
        # The function's pytree holds a jaxpr, so it must come from the lowering that makes the residuals.
        lowered = self._jit(self._vjp).fn.lower(self.arguments.leaves)
        output, pull, _ = lowered.compile()(self.arguments.leaves) if execute else _shapes(lowered)
        leaves, structure = flatten((pull, jnp.ones_like(output) if execute else output))

        def backward(pull: Any, cotangent: Any) -> Any:
            return pull(cotangent)[0]

        return Program(
            jax.jit(backward),
            leaves,
            lambda leaves: Call(structure.unflatten(leaves), {}, []),
            loss=lambda _: output,
            gradient=lambda outputs: outputs,
            halved=True,
        )

    def _step(self, execute: bool) -> Program:
        try:
            import optax
        except ModuleNotFoundError:
            command = f"pip install optax jax=={jax.__version__}"
            raise UsageError(f"--mode step needs Optax. This installs it and keeps your JAX: {command}") from None

        optimizer = self.built.optimizer or optax.adam(1e-3)
        structure, order = self.arguments.trainable_tree()
        trainable = self.arguments.trainable

        def as_tree(values: Sequence[Any]) -> Any:
            return structure.unflatten(values[place] for place in order)

        def params(leaves: list[Any]) -> Any:
            return as_tree([leaves[index] for index in trainable])

        initialise = jax.jit(optimizer.init)
        start = params(self.arguments.leaves)
        state, layout = flatten(initialise(start) if execute else jax.eval_shape(initialise, start))

        def step(leaves: list[Any], state: list[Any]) -> Any:
            output, gradient, rest = self._pullback(leaves)
            updates, after = optimizer.update(as_tree(gradient), layout.unflatten(state), params(leaves))
            return output, tree_util.tree_leaves((optax.apply_updates(params(leaves), updates), after)), rest

        return self._jit(step, state)


def _unwrap(fn: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Returns the jit wrapper behind partial applications or a bound method, and the arguments that are bound to it."""
    inner: Any = fn
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    while internals.wrapper_kind(inner) is None:
        if type(inner) is types.MethodType:
            inner, args = inner.__func__, (inner.__self__, *args)
        elif type(inner).__name__ in ("partial", "Partial"):
            inner, args, keywords = inner.func, (*inner.args, *args), {**inner.keywords, **keywords}
        else:
            return fn, (), {}
    return inner, args, keywords


def _arrays(tree: Any) -> list[Any]:
    leaves = tree_util.tree_leaves(tree, internals.is_nnx_node)
    states = [internals.nnx().state(leaf) if internals.is_nnx_node(leaf) else leaf for leaf in leaves]
    leaves = tree_util.tree_leaves(states)
    for leaf in leaves:
        if not is_array(leaf) and _holds_a_tracer(leaf):
            raise ContractError(
                f"fn returns its results inside {kind_of(leaf)}, which is not a pytree, so XLA would drop the work. "
                "Return the arrays, or register the class: jax.tree_util.register_dataclass."
            )
    return [leaf for leaf in leaves if is_array(leaf)]


def _holds_a_tracer(value: Any) -> bool:
    """Looks through the value's attributes, items and closure, however deep."""
    pending = [value]
    seen: set[int] = set()
    while pending and len(seen) < _MOST_SEARCHED:
        value = pending.pop()
        if isinstance(value, jax.core.Tracer):
            return True
        if id(value) not in seen and not isinstance(value, (type, types.ModuleType)):
            seen.add(id(value))
            pending += (value.__closure__ or ()) if inspect.isfunction(value) else gc.get_referents(value)
    return False


def _shapes(lowered: Any) -> Any:
    """Returns the shapes of the outputs. Only a compile tells how they are sharded.

    In early releases, JAX's own records of them cannot be arguments.
    """
    leaves, structure = flatten(lowered.out_info)
    if jax.device_count() > 1:
        shardings = tree_util.tree_leaves(lowered.compile().output_shardings)
        if len(shardings) == len(leaves) and any(len(sharding.device_set) > 1 for sharding in shardings):
            sharded = zip(leaves, shardings, strict=True)
            return structure.unflatten(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=s) for x, s in sharded)
    return structure.unflatten(
        x if isinstance(x, jax.ShapeDtypeStruct) else jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves
    )
