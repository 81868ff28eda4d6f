"""Operations that are compiled one by one, outside any jit.

A jit is advised only around the user's own code, or around a library's function that is known to allow it. What other
lines compile is left to the finding about the persistent cache.
"""

from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.host.cells import format_location
from jaxlat.host.libraries import is_jittable, library, library_of
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.report import Finding
from jaxlat.schema.wall_time import BusyLine
from jaxlat.schema.watch import Operation, WatchedProgram

_COSTLY_SECONDS = 0.5
_MANY_OPERATIONS, _MANY_SHAPES = 12, 6
_CONTROL_FLOW = ("while", "scan", "cond")
_DRAWS = ("uniform", "normal", "threefry", "random")
_EAGER = {
    "derivative": (
        "takes a derivative outside any jit, so every call differentiates again and runs op by op",
        "Put a jit around the derivative, once, as in jax.jit(jax.grad(f)), or around the whole step.",
    ),
    "vmap": (
        "calls a vmap outside any jit, so every call batches again and runs op by op",
        "Put a jit around the vmap, once, as in jax.jit(jax.vmap(f)), or around the whole step.",
    ),
    "conversion": (
        "makes a JAX array on every call, and JAX looks at each item of a Python list by itself",
        "If it is given a list, make that a NumPy array first, with np.array. A jitted function takes one as it is.",
    ),
    "operations": (
        "runs op by op, and pays JAX's Python for each operation of each call",
        "Put the loop's work in one function, jit that once, and call it. For single numbers or indexing, use NumPy.",
    ),
}


def check(case: ScriptCase) -> Iterator[Finding]:
    if case.jit_is_disabled:
        return
    named = case.remade_by_libraries()
    eager = {place: busy for place, busy in case.dispatch().items() if busy.how in _EAGER and place not in named}
    for program in case.programs:
        if not program.eager or program.while_tracing or (program.file, program.line) in named:
            continue
        busy = eager.pop((program.file, program.line), None)
        if busy and busy.seconds > program.seconds / 2 and not program.initialiser:
            yield from _on_every_call(busy, program.seconds)
        else:
            yield from _of_line(program)
    for busy in eager.values():
        yield from _on_every_call(busy, 0.0)


def jit_around(entry: str) -> str | None:
    """Returns the advice to jit a call of this file of a library's, unless that is not known to work."""
    name, _ = library_of(entry)
    how = "Put this call in a function of the arrays that change, and jit that once"
    if is_jittable(entry) is None:
        return f"jaxlat does not know whether {name} can be traced. If it can: {how.lower()}."
    return f"{how}, with {library(name).jit}." if is_jittable(entry) else None


def _on_every_call(busy: BusyLine, compiling: float) -> Iterator[Finding]:
    does, own_advice = _EAGER[str(busy.how)]
    advice: str | None = own_advice
    if busy.entry is not None:
        does, advice = f"calls {library_of(busy.entry)[0]} outside any jit, so it runs op by op", jit_around(busy.entry)
    besides = f", and {format_seconds(compiling)} to compile its operations" if compiling else ""
    if advice is not None:
        yield Finding(
            code="op-by-op",
            message=f"This line {does}. Over the whole run that takes about {format_seconds(busy.seconds)} of "
            f"dispatch{besides}.",
            advice=advice,
            seconds=busy.seconds + compiling,
            file=busy.file,
            line=busy.line,
            remedy=advice,
        )


def _is_costly(operation: Operation) -> bool:
    return operation.compiles > 0 and operation.seconds / operation.compiles >= _COSTLY_SECONDS


def _of_line(program: WatchedProgram) -> Iterator[Finding]:
    costly = [operation for operation in program.operations if _is_costly(operation)]
    many = program.compiles >= _MANY_OPERATIONS
    again = [op for op in program.operations if op.name in _CONTROL_FLOW and op.compiles >= 2 * (op.shapes or 1) + 1]
    jit = "Wrap what it calls in jax.jit." if program.entry is None else jit_around(program.entry)
    compiles = plural(program.compiles, "small program")
    if sum(operation.seconds for operation in again) > program.seconds / 2:
        message = (
            f"This line runs op by op. It makes a new function for a {again[0].name} on each call, which is "
            f"therefore compiled {again[0].compiles:,} times."
        )
        whole_step = "Put the whole step in one function, jit that once, and call it from the loop."
        yield from _op_by_op(program, message, whole_step if program.entry is None else jit)
    elif costly and not program.initialiser and (not many or costly[0].seconds > program.seconds / 2):
        yield from _one_operation(program, costly[0])
    elif not many and not costly:
        return
    elif program.initialiser:
        message = f"This line initialises with {program.initialiser} op by op, and compiles {compiles}."
        yield from _op_by_op(program, message, _initialising(program))
    elif changing := _changing_shapes(program):
        message = f"This line runs op by op on shapes that keep changing, and compiles {compiles}: {changing}."
        numpy = "Keep" if any(operation.transformed for operation in program.operations) else "Use NumPy here, or keep"
        advice = f"A jit would compile for each shape too. {numpy} one shape: pad and mask, or preallocate."
        yield from _op_by_op(program, message, advice)
    elif program.entry is not None:
        message = f"{library_of(program.entry)[0]} runs op by op under this line, and compiles {compiles}."
        yield from _op_by_op(program, message, jit)
    else:
        yield from _op_by_op(program, f"This line runs op by op, and compiles {compiles}.", jit)


def _op_by_op(program: WatchedProgram, message: str, advice: str | None) -> Iterator[Finding]:
    if advice is not None:
        yield Finding(
            code="op-by-op",
            message=message,
            advice=advice,
            seconds=program.seconds,
            file=program.file,
            line=program.line,
            remedy=advice,
        )


def _one_operation(program: WatchedProgram, operation: Operation) -> Iterator[Finding]:
    """A jit would have to compile that operation too, so only doing without it helps."""
    if operation.library is None and not operation.transformed and operation.name not in _CONTROL_FLOW:
        yield Finding(
            code="costly-operation",
            message=f"One operation outside any jit, {operation.name}, takes {format_seconds(operation.seconds)} of "
            "this line's time to compile.",
            advice="If it only prepares data, do it with NumPy or SciPy, which compile nothing.",
            seconds=operation.seconds,
            file=operation.file,
            line=operation.line,
            remedy="NumPy",
        )


def _initialising(program: WatchedProgram) -> str | None:
    known = library(program.initialiser)
    if not known.init_in_one_program:
        return None
    drawing = sum(op.seconds for op in program.operations if any(word in op.name for word in _DRAWS))
    if drawing < program.seconds / 2:
        return f"Compile the initialiser as one program: {known.init_in_one_program}."
    return (
        f"If a checkpoint will replace the weights, use {known.init_without_compiling}, which compiles nothing. If "
        "not, only the persistent cache helps: most of this is random draws, which a jit would have to compile too."
    )


def _changing_shapes(program: WatchedProgram) -> str | None:
    """Describes the user's own operations whose shapes keep changing, if they make most of the line's compiles."""
    reshaped = [op for op in program.operations if (op.shapes or 0) >= _MANY_SHAPES and op.library is None]
    if sum(operation.compiles for operation in reshaped) <= program.compiles / 2:
        return None
    most = max(reshaped, key=lambda operation: operation.shapes or 0)
    is_here = (most.file, most.line) == (program.file, program.line)
    where = "" if is_here else f", at {format_location(most.file, most.line)}"
    return f"{most.name} alone meets {most.shapes:,} shapes{where}"
