"""The syntax of swept values: `0..5`, `0..20:5`, `1..64:x2`, `1,2,8`, `unrolled,scan`."""

import ast
import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from jaxlat.errors import InputError, did_you_mean
from jaxlat.protocol.contract import Parameter, Value

MOST_POINTS = 10_000

_NUMBER = r"[-+]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,2})?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.(?!\.)\s*({_NUMBER})(?:\s*:\s*([xX×*]?)({_NUMBER}))?", re.ASCII)
_NEAR_RANGE = re.compile(r"\[?(-?\d+)\s*(?:\.{3,}|\.\.=|-|:|–|…|to)\s*(\d+)(?::(x?\d+))?\]?")
_WORDS = {"true": True, "false": False, "none": None}
_BOOLS = {
    "true": True,
    "false": False,
    "yes": True,
    "no": False,
    "on": True,
    "off": False,
    "1": True,
    "0": False,
}
_NUMERIC = ("int", "float", "number")


class TooManyPoints(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what}, and the limit is {MOST_POINTS:,} points. Use a step (0..1000:50) or a factor (1..1024:x2)."
        )


@dataclass(frozen=True)
class _Range:
    start: Fraction
    stop: Fraction
    step: Fraction
    multiply: bool

    def count(self) -> int:
        """Counts the values without making them. For a factor, the count may be one too many."""
        if self.multiply:
            return int(math.log(self.stop / self.start) / math.log1p(self.step - 1) + 1e-9) + 1
        return (self.stop - self.start) // self.step + 1

    def __iter__(self) -> Iterator[Fraction]:
        value = self.start
        while value <= self.stop:
            yield value
            # Exact powers of a factor near 1 run to thousands of digits.
            value = (value * self.step).limit_denominator(10**150) if self.multiply else value + self.step


def format_value(value: Value) -> str:
    """Returns a value as the command line takes it."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def parse(text: str, parameter: Parameter, label: str) -> list[Value]:
    """Returns the distinct values of `text`, in order. `label` names the option in errors."""
    values: dict[tuple[bool, Value], Value] = {}
    words = 0
    for item in dict.fromkeys(_split(text)):
        if not item:
            raise InputError(f"{label} {text!r} has an empty value.")
        found = None if parameter.kind in ("str", "literal") else _RANGE.fullmatch(item)
        for word in _expand(found, label, parameter.kind) if found else (item,):
            words += 1
            value = _convert(word, parameter, label)
            values.setdefault((isinstance(value, bool), value), value)
        if len(values) > MOST_POINTS or words > 3 * MOST_POINTS:  # Ranges may overlap.
            raise TooManyPoints(f"{label} has over {MOST_POINTS:,} values")
    return list(values.values())


def parse_saved(given: Value | list[Value], parameter: Parameter, label: str) -> list[Value]:
    """Parses a config's values. There, each item of a list is one value, even if it has commas."""
    if not isinstance(given, list):
        return parse(format_value(given), parameter, label)
    if not given:
        raise InputError(f"{label} has no values.")
    if parameter.kind == "str":
        return list(dict.fromkeys(map(format_value, given)))
    return parse(",".join(map(format_value, given)), parameter, label)


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside brackets, so that `(3,3),(5,5)` is two values."""
    items, depth, start = [], 0, 0
    for at, character in enumerate(text):
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        elif character == "," and depth <= 0:
            items.append(text[start:at].strip())
            start = at + 1
    return [*items, text[start:].strip()]


def _expand(found: re.Match[str], label: str, kind: str) -> Iterator[str]:
    span = _Range(Fraction(found[1]), Fraction(found[2]), Fraction(found[4] or 1), bool(found[3]))
    where = f"{label} {found[0]}"
    if span.start > span.stop:
        raise InputError(f"{where} runs backwards. Did you mean {found[2]}..{found[1]}{found[0][found.end(2) :]}?")
    if span.multiply and (span.step <= 1 or span.start <= 0):
        raise InputError(f"{where} never grows: it needs a start above 0 and a factor above 1, as in 1..64:x2.")
    if span.step <= 0:
        raise InputError(f"{where} needs a step above 0, as in 0..20:5.")
    if found[4] is None and (span.start.denominator, span.stop.denominator) != (1, 1):
        raise InputError(f"{where} needs a step, as in 0.1..0.5:0.1.")
    if span.count() > MOST_POINTS:
        raise TooManyPoints(f"{where} has {span.count():,} values")
    whole = kind == "int" or not any("." in number for number in (found[1], found[2], found[4] or ""))
    return (str(v.numerator) if whole and v.denominator == 1 else repr(float(v)) for v in span)


def _number(word: str) -> int | float | None:
    try:
        return int(word)
    except ValueError:
        try:
            return float(word) if math.isfinite(float(word)) else None
        except ValueError:
            return None


def _convert(word: str, parameter: Parameter, label: str) -> Value:
    kind = parameter.kind
    if parameter.optional and word.lower() == "none":
        return None
    if kind in _NUMERIC:
        return _convert_number(word, parameter, label)
    if kind == "any":
        number = _number(word)
        return _WORDS.get(word.lower(), word) if number is None else number
    if kind == "literal":
        if word[0] in "([{":
            with contextlib.suppress(ValueError, TypeError, SyntaxError):
                return repr(ast.literal_eval(word))
        raise InputError(f'{label} takes Python literals in brackets, such as "(3,3),(5,5)", not {word!r}.')
    if kind == "str":
        return word
    choices: dict[str, Value] = {**_BOOLS} if kind == "bool" else {format_value(c): c for c in parameter.choices}
    for written in (word, word.lower()):
        if written in choices:
            return choices[written]
    names = ["false", "true"] if kind == "bool" else list(choices)
    raise InputError(f"{label} has no value {word!r}.{did_you_mean(word, names)} It takes: {', '.join(names)}.")


def _convert_number(word: str, parameter: Parameter, label: str) -> int | float:
    number = _number(word)
    if number is None:
        near = _NEAR_RANGE.fullmatch(word)
        ends = re.findall(r"\d+", word)
        if near:
            hint = f" Did you mean {near[1]}..{near[2]}{f':{near[3]}' if near[3] else ''}?"
        else:
            hint = f" Did you mean {ends[0]}..{ends[1]}?" if len(ends) > 1 else ""
        raise InputError(
            f"{label} {word!r} is not a number or a range.{hint} Write 3, 1,2,8, 0..5, 0..20:5 or 1..64:x2."
        )
    if parameter.kind == "int":
        if number != int(number):
            ends = word.split(".")
            hint = f" Did you mean {ends[0]}..{ends[1]}?" if len(ends) == 2 and ends[0] < ends[1] else ""
            raise InputError(f"{label} takes whole numbers, not {word}.{hint}")
        number = int(number)
    if parameter.minimum is not None and number < parameter.minimum:
        raise InputError(f"{label} must be at least {parameter.minimum}, not {word}.")
    return float(word) if parameter.kind == "float" else number
