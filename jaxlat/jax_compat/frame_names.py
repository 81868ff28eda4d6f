"""The names of JAX's own functions, as the frames of a saved profile give them.

This module does not import JAX, so the parent can use it. The names only choose a finding's words. If JAX changes one,
the finding keeps its line and its seconds, so they have no probe.
"""

WRAPPERS = ("cache_miss", "op", "meth", "deferring_binary_op", "wrapper", "wrapped", "bind")
"""These only pass a call on, so their names would mean nothing to a user."""

ITERATING = ("__iter__", "_iter", "<genexpr>", "_unstack")
"""These run when Python iterates over an array."""

REPEAT = "repeat"
"""This is `jnp.repeat`, which takes the length of its result from the values of its counts."""

_NAN_CHECKS = ("_nan_check_posthook", "check_special")
WORK_OF_OPTIONS = {
    "jax_debug_nans": _NAN_CHECKS,
    "jax_debug_infs": _NAN_CHECKS,
    "jax_enable_checks": ("check_jaxpr",),
    "jax_check_tracer_leaks": ("maybe_find_leaked_tracers",),
    "jax_debug_key_reuse": ("check_key_reuse_jaxpr", "key_reuse_signature_from_primitive"),
}
"""These make the checks that each debugging option asks for. Under another name, their time would count as dispatch
or tracing."""
