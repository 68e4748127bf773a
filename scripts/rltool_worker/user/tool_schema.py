"""Describes a method as a tool, by its type hints and its Google-style docstring.

The result is what TRL puts in the prompt, down to the order of the keys, and a test holds it to that. TRL's own code is
in transformers, which a user's environment need not have.
"""

from __future__ import annotations

import enum
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from typing import Any

SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", type(None): "null"}
CONTAINERS: dict[type, str] = {list: "array", tuple: "array", dict: "object"}
UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))

# "name: text" or "name (type): text"
ARGUMENT = re.compile(r"([ \t]*)(\w+)(?:[ \t]*\([^()]*\))?:(.*)")
CHOICES = re.compile(r"(.*?)\(choices:(.*)\)\s*", re.IGNORECASE)


def tool_schema(method: Callable[..., Any]) -> dict[str, Any]:
    try:
        return describe(method)
    except (TypeError, ValueError, NameError) as error:
        raise TypeError(
            f"the method {method.__name__} is public, and so is a tool, but {error}. "
            "If the model is not to call it, begin its name with _"
        ) from None


def describe(method: Callable[..., Any]) -> dict[str, Any]:
    docstring = (inspect.getdoc(method) or "").strip()
    if not docstring:
        raise ValueError("it has no docstring")
    hints = typing.get_type_hints(method)
    descriptions = argument_descriptions(section(docstring, "Args:", until="Returns:|Raises:"))
    properties = {}
    required = []
    for name, parameter in inspect.signature(method).parameters.items():
        if name not in hints:
            raise ValueError(f"its argument {name} has no type hint")
        if name not in descriptions:
            raise ValueError(f"its docstring does not describe the argument {name} under Args:")
        properties[name] = with_description(schema_of(hints[name]), descriptions[name])
        if parameter.default is parameter.empty:
            required.append(name)
    parameters: dict[str, Any] = {"type": "object", "properties": properties}
    if required:
        parameters["required"] = required
    summary = re.split("Args:|Returns:|Raises:", docstring)[0].strip()
    return {"name": method.__name__, "description": summary, "parameters": parameters, **returns(hints, docstring)}


def returns(hints: dict[str, Any], docstring: str) -> dict[str, Any]:
    """The model never writes the result, so a hint that JSON has no type for is only left out."""
    try:
        schema = schema_of(hints["return"])
    except (KeyError, TypeError):
        return {}
    description = section(docstring, "Returns:", until="Raises:")
    if description is not None:
        schema["description"] = description.strip()
    return {"return": schema}


def section(docstring: str, heading: str, until: str) -> str | None:
    """Returns what follows a heading that has a line of its own."""
    parts = re.split(rf"\n\s*{heading}\n", docstring, maxsplit=1)
    return re.split(until, parts[1])[0] if len(parts) == 2 else None


def argument_descriptions(text: str | None) -> dict[str, str]:
    """A description goes on until a line that names an argument, and is indented no deeper than its own."""
    lines: dict[str, list[str]] = {}
    name = indent = None
    for line in (text or "").split("\n"):
        found = ARGUMENT.fullmatch(line)
        if found and (indent is None or len(found[1]) <= indent):
            indent, name = len(found[1]), found[2]
            lines[name] = [found[3]]
        elif name is not None:
            lines[name].append(line)
    return {name: " ".join(filter(None, map(str.strip, parts))) for name, parts in lines.items()}


def with_description(schema: dict[str, Any], description: str) -> dict[str, Any]:
    """A description may end with the values that are allowed, as in (choices: ["tea", "coffee"])."""
    found = CHOICES.fullmatch(description)
    if found:
        schema["enum"] = [choice.strip() if isinstance(choice, str) else choice for choice in json.loads(found[2])]
        description = found[1].strip()
    return {**schema, "description": description}


def schema_of(hint: Any) -> dict[str, Any]:
    origin = typing.get_origin(hint) or hint
    arguments = typing.get_args(hint)
    if hint is Any:
        return {}
    if origin in UNIONS:
        return union_schema(arguments)
    if origin is typing.Literal:
        return enum_schema(list(arguments))
    if origin in SCALARS:
        return {"type": SCALARS[origin]}
    if origin in CONTAINERS:
        return container_schema(origin, arguments)
    if inspect.isclass(origin) and issubclass(origin, enum.Enum):
        return enum_schema([member.value for member in origin])
    raise TypeError(f"JSON has no type for the hint {hint!r}")


def container_schema(container: type, arguments: tuple[Any, ...]) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": CONTAINERS[container]}
    if not arguments:
        return schema
    if container is list:
        schema["items"] = schema_of(arguments[0])
    elif container is dict:
        schema["additionalProperties"] = schema_of(arguments[-1])
    elif len(arguments) == 1 or ... in arguments:
        raise TypeError("a tuple must have two or more items of stated types; use a list")
    else:
        schema["prefixItems"] = [schema_of(argument) for argument in arguments]
    return schema


def union_schema(members: tuple[Any, ...]) -> dict[str, Any]:
    schemas = [schema_of(member) for member in members if member is not type(None)]
    schema: dict[str, Any]
    if len(schemas) == 1:
        schema = schemas[0]
    elif all(list(each) == ["type"] for each in schemas):
        schema = {"type": one_or_all(sorted({each["type"] for each in schemas}))}
    else:
        schema = {"anyOf": schemas}
    if len(schemas) < len(members):
        schema["nullable"] = True
    return schema


def enum_schema(values: list[Any]) -> dict[str, Any]:
    if not values or any(type(value) not in SCALARS for value in values):
        raise TypeError(f"the choices {values!r} must be one or more numbers, strings or booleans")
    names = list(dict.fromkeys(SCALARS[type(value)] for value in values))
    return {"type": one_or_all(names), "enum": values}


def one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
