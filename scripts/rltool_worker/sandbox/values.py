"""Carries values between the tests' process and the solution's, as JSON.

Data is copied, and is built again from Python's own types, so no method that the solution wrote comes along.
Any other object stays where it is, and goes by a number.
"""

from __future__ import annotations

import array
import datetime
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """A type of data, how to take a value of it apart, and how to build one from those parts."""

    type: type
    parts: Callable[[Any], Any]
    build: Callable[[list[Any]], Any]


def collection(of: type) -> Kind:
    return Kind(of, iter, of)


def mapping(of: type) -> Kind:
    return Kind(of, lambda value: value.items(), lambda pairs: of(dict(pairs)))


def record(of: type, *fields: str) -> Kind:
    return Kind(of, lambda value: [getattr(value, field) for field in fields], lambda parts: of(*parts))


# A subclass stands before its base.
KINDS = [
    *map(collection, [list, tuple, set, frozenset, deque, bytes, bytearray]),
    *map(mapping, [Counter, OrderedDict, dict]),
    Kind(int, lambda value: [hex(value)], lambda parts: int(parts[0], 16)),  # Python limits decimal digits
    Kind(Decimal, lambda value: [str(value)], lambda parts: Decimal(parts[0])),
    Kind(array.array, lambda value: [value.typecode, value.tolist()], lambda parts: array.array(*parts)),
    record(complex, "real", "imag"),
    record(Fraction, "numerator", "denominator"),
    record(range, "start", "stop", "step"),
    record(slice, "start", "stop", "step"),
    record(datetime.datetime, "year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo"),
    record(datetime.date, "year", "month", "day"),
    record(datetime.time, "hour", "minute", "second", "microsecond", "tzinfo"),
    record(datetime.timedelta, "days", "seconds", "microseconds"),
    Kind(datetime.timezone, lambda value: [value.utcoffset(None)], lambda parts: datetime.timezone(*parts)),
]
BUILDERS = {kind.type.__name__: kind.build for kind in KINDS}
# These may be values themselves, as in remove_type(items, int).
TYPES = {of.__name__: of for of in [bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict]}


def encode(value: Any, number_of: Callable[[Any], int]) -> Any:
    if value is None or isinstance(value, (str, float)) or (isinstance(value, int) and value.bit_length() < 64):
        return value
    if isinstance(value, type) and TYPES.get(value.__name__) is value:
        return ["type", value.__name__]
    for kind in KINDS:
        if isinstance(value, kind.type):
            return [kind.type.__name__, [encode(part, number_of) for part in kind.parts(value)]]
    return ["object", number_of(value)]


def decode(encoded: Any, object_of: Callable[[int], Any]) -> Any:
    if not isinstance(encoded, list):
        return encoded
    name, content = encoded
    if name == "type":
        return TYPES[content]
    if name == "object":
        return object_of(content)
    return BUILDERS[name]([decode(part, object_of) for part in content])
