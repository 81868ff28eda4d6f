"""The words of the errors that jaxlat has advice for. If one changes, the user gets the error without the advice."""

import traceback

_NOT_DIFFERENTIABLE = (
    "Reverse-mode differentiation does not work",
    "Differentiation rule for",
    "Transpose rule (for reverse-mode differentiation)",
    "do not support JVP",
    "cannot be differentiated",
)
_TOO_LATE = ("before backends are initialized", "before any JAX", "after backends are initialized")
_LIBRARY_MISSING = (
    "Error loading CUDA libraries",
    "No FFI handler registered",
    "DNN library initialization failed",
    "cuDNN not found",
)


def lacks_derivative_rule(error: Exception) -> bool:
    return any(words in str(error) for words in _NOT_DIFFERENTIABLE)


def came_after_backend_started(error: Exception) -> bool:
    """Whether JAX refuses an option that it reads only when the backend starts."""
    return any(words in str(error) for words in _TOO_LATE)


def lacks_cuda_library(error: Exception) -> bool:
    """Whether the error is for a missing CUDA library. In some releases, the message for cuDNN does not name it."""
    functions = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    return "check_cudnn_version" in functions or any(words in str(error) for words in _LIBRARY_MISSING)
