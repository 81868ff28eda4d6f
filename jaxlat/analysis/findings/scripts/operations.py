"""Operations that are compiled one by one, outside any jit. A line gets one finding, with its row's figures."""

from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.host.cells import format_location
from jaxlat.host.libraries import library
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.report import Finding
from jaxlat.schema.wall_time import BusyLine
from jaxlat.schema.watch import Operation, WatchedProgram

_COSTLY_SECONDS = 0.5
_MANY_OPERATIONS, _MANY_SHAPES = 12, 6
_CONTROL_FLOW = ("while", "scan", "cond")
_CACHE = "JAX's persistent cache, with jax_persistent_cache_min_compile_time_secs=0, spares later runs these compiles."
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
    named = case.remade_by_libraries()
    eager = {place: busy for place, busy in case.dispatch().items() if busy.how in _EAGER and place not in named}
    for program in (p for p in case.programs if p.eager and (p.file, p.line) not in named):
        busy = eager.pop((program.file, program.line), None)
        if busy and busy.seconds > program.seconds / 2 and not program.initialiser:
            yield _on_every_call(busy, program.seconds)
        elif finding := _of_line(program):
            yield finding
    yield from (_on_every_call(busy, 0.0) for busy in eager.values())


def _on_every_call(busy: BusyLine, compiling: float) -> Finding:
    does, advice = _EAGER[str(busy.how)]
    besides = f", and {format_seconds(compiling)} to compile its operations" if compiling else ""
    return Finding(
        code="op-by-op",
        message=f"This line {does}. Over the whole run that takes about {format_seconds(busy.seconds)} of "
        f"dispatch{besides}.",
        advice=advice,
        seconds=busy.seconds + compiling,
        file=busy.file,
        line=busy.line,
    )


def _is_costly(operation: Operation) -> bool:
    return operation.compiles > 0 and operation.seconds / operation.compiles >= _COSTLY_SECONDS


def _initialising(program: WatchedProgram) -> str:
    known = library(program.initialiser)
    if not known.init_in_one_program:
        return f"It makes its weights one at a time, outside any jit. {_CACHE}"
    drawing = sum(op.seconds for op in program.operations if any(word in op.name for word in _DRAWS))
    if drawing < program.seconds / 2:
        return f"Compile the initialiser as one program: {known.init_in_one_program}."
    return (
        f"Most of that is random draws, which a jit would have to compile too. {_CACHE} If a checkpoint will replace "
        f"the weights, {known.init_without_compiling} compiles nothing."
    )


def _of_line(program: WatchedProgram) -> Finding | None:
    costly = [operation for operation in program.operations if _is_costly(operation)]
    many = program.compiles >= _MANY_OPERATIONS
    again = [op for op in program.operations if op.name in _CONTROL_FLOW and op.compiles >= 2 * (op.shapes or 1) + 1]
    if sum(operation.seconds for operation in again) > program.seconds / 2:
        return Finding(
            code="op-by-op",
            message=f"This line runs op by op. It makes a new function for a {again[0].name} on each call, which is "
            f"therefore compiled {again[0].compiles:,} times.",
            advice="Put the whole step in one function, jit that once, and call it from the loop.",
            seconds=program.seconds,
            file=program.file,
            line=program.line,
        )
    if costly and not program.initialiser and (not many or costly[0].seconds > program.seconds / 2):
        operation = costly[0]
        return Finding(
            code="costly-operation",
            message=f"One operation outside any jit, {operation.name}, takes {format_seconds(operation.seconds)} of "
            "this line's time to compile.",
            advice="If it makes a constant, use NumPy. Otherwise put it in a build function and run jaxlat explain.",
            seconds=program.seconds,
            file=operation.file,
            line=operation.line,
        )
    if not many and not costly:
        return None
    compiles = plural(program.compiles, "small program")
    message = f"This line runs op by op, and compiles {compiles}."
    advice = "Wrap what it calls in jax.jit."
    if program.library and not library(program.library).holds_operations:
        message = f"{program.library} runs op by op under this line, and compiles {compiles}."
        advice = f"If {program.library} allows it, make this call inside one jitted function. Otherwise: {_CACHE}"
    reshaped = [operation for operation in program.operations if (operation.shapes or 0) >= _MANY_SHAPES]
    if program.initialiser:
        message = f"This line initialises with {program.initialiser} op by op, and compiles {compiles}."
        advice = _initialising(program)
    elif sum(operation.compiles for operation in reshaped) > program.compiles / 2:
        most = max(reshaped, key=lambda operation: operation.shapes or 0)
        message = f"This line runs op by op on shapes that keep changing, and compiles {compiles}: {most.name} alone "
        message += f"meets {most.shapes:,} shapes"
        message += (
            f", at {format_location(most.file, most.line)}."
            if (most.file, most.line) != (program.file, program.line)
            else "."
        )
        advice = (
            "A jit would compile for each shape too. Use NumPy here, or keep one shape: pad and mask, or preallocate."
        )
    return Finding(
        code="op-by-op", message=message, advice=advice, seconds=program.seconds, file=program.file, line=program.line
    )
