"""The names by which JAX's primitives go in a jaxpr."""

SCAN, WHILE, COND = "scan", "while", "cond"
LOOPS = (SCAN, WHILE)
JITS = ("jit", "pjit")
CALLS = (*JITS, "closed_call")
"""These hand their inputs straight to the jaxpr that they hold."""
CONVOLUTION = "conv_general_dilated"
UPDATES = ("scatter", "dynamic_update_slice")
"""The names of all indexed updates start with one of these."""
JOINS = ("concatenate", "stack", "split", "unstack")
GATHERING = (*UPDATES, "add", "sub", "max", "min", "concatenate", "convert_element_type")
"""A chain of these only collects the results of rounds, which may still be independent."""
NEW_KEYS = ("random_split", "random_fold_in")
"""Rounds that only hand a random key on do not wait for each other: all the keys could be made first."""
_ELEMENTWISE = """
    abs add add_any and atan2 broadcast_in_dim ceil clamp conj convert_element_type copy cos cosh div eq erf erfc exp
    exp2 expm1 floor ge gt imag integer_pow iota is_finite le log log1p logistic lt max min mul ne neg not
    one_minus_square or pow real rem reshape round rsqrt select_n sign sin sinh sqrt square squeeze stop_gradient sub
    tan tanh transpose xor
"""
ELEMENTWISE = frozenset(_ELEMENTWISE.split())
"""Each element of their result comes from one element of each operand, so XLA can fuse them into their users."""
_STORED = ("dot", "conv_general", "reduce_", "cum", "arg", "sort", "top_k", "fft", "scatter", "cholesky", "triangular")


def is_stored(name: str) -> bool:
    """Whether XLA is known to keep the result in memory. Any other primitive, such as a new one, may be fused away."""
    return name.startswith(_STORED) and name != "reduce_precision"


def is_callback(name: str) -> bool:
    return "callback" in name or name == "debug_print"


def is_for_debugging(name: str) -> bool:
    return name.startswith("debug_")


def calls_out(name: str) -> bool:
    """Whether this primitive runs Python, or native code that the user has registered."""
    return is_callback(name) or name == "ffi_call"
