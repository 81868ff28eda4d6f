"""The names of JAX's own functions, as the frames of a saved profile give them.

This module does not import JAX, so the parent can use it. The names only choose a finding's words. If JAX changes one,
the finding keeps its line and its seconds, so they have no probe.
"""

WRAPPERS = ("cache_miss", "op", "meth", "deferring_binary_op", "wrapper", "wrapped", "bind")
"""These only pass a call on, so their names would mean nothing to a user."""

ITERATING = ("__iter__", "_iter", "<genexpr>", "_unstack")
"""These run when Python iterates over an array."""
