"""What operators and iterators come down to: settings for the spec, and arguments for the run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arrays import find_reader
from ._errors import invalid
from ._functions import PythonFunction
from ._types import as_type, type_of_value

# A key's suffix, and its value: text, bytes, a struct's dtype, a NamedType or a PythonFunction.
Setting: TypeAlias = tuple[str, Any]
# A name's suffix, the value, and for an array the suffix of the setting that takes its type.
Argument: TypeAlias = tuple[str, Any, str | None]


class NamedType(NamedTuple):
    """A struct's name in source, and its dtype or the settings of its fields."""

    name: str
    definition: Any


class Node:
    """A part of a spec with its values. It is immutable, and both tuples are flat."""

    __slots__ = ("_arguments", "_settings")

    def __init__(self, *parts: tuple[str, "Node"]) -> None:
        self._settings: tuple[Setting, ...] = tuple(
            [(at + key, value) for at, part in parts for key, value in part._settings]
        )
        self._arguments: tuple[Argument, ...] = tuple(
            [
                (at + name, value, None if key is None else at + key)
                for at, part in parts
                for name, value, key in part._arguments
            ]
        )

    def __repr__(self) -> str:
        shown = [f"{key[1:]}={value or 'array'!r:.60}" for key, value in self._settings]
        return f"<kstitch.{type(self).__name__} {' '.join(shown)}>"


def leaf(settings: tuple[Setting, ...] = (), arguments: tuple[Argument, ...] = ()) -> Node:
    made = Node.__new__(Node)
    made._settings, made._arguments = settings, arguments
    return made


def setting(value: Any) -> Node:
    return leaf((("", value),))


def argument(value: Any) -> Node:
    return leaf((), (("", value, None),))


def array(value: Any, key: str) -> Node:
    """Each call reads its type. None keeps its place, as zips and untyped state are ordered."""
    return leaf(((key, None),), (("", value, key),))


def entries(members: Any, key: str, convert: Callable[[Any, str], Node]) -> Node:
    """A mapping's values, each under its name."""
    if not isinstance(members, Mapping):
        raise invalid(key, f"expected a dict, not {members!r:.80}")
    given = [(name, value) for name, value in members.items() if value is not None]
    return Node(*[(f".{name}", convert(value, f"{key}.{name}")) for name, value in given])


def _manifest_entry(value: Any, key: str) -> Node:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return setting(str(value))
    return as_node(dict(enumerate(value)) if isinstance(value, list | tuple) else value, key)


def as_node(value: Any, key: str) -> Node:
    """An operand of a spec: a node, an array, a type, a function, or what a manifest would hold."""
    if isinstance(value, Node):
        return value
    if isinstance(value, str | bytes | bool):
        return setting(value)
    if find_reader(value):
        return array(value, "")
    if isinstance(value, np.bool_):
        return setting(bool(value))
    if isinstance(value, Mapping):
        return entries(value, key, _manifest_entry)
    if isinstance(value, type | np.dtype) or type(value).__name__ == "dtype":
        return setting(as_type(value, key))
    if callable(value):
        return setting(PythonFunction(value))
    raise invalid(
        key,
        "expected a device array, an iterator, an operator, a type or a bool, "
        f"not {type(value).__name__}; kstitch.buffer copies values to the device",
    )


def _is_type(value: Any) -> bool:
    return isinstance(value, str | type | np.dtype)


def state_entry(value: Any, key: str) -> Node:
    if _is_type(value) or isinstance(value, Mapping):
        return as_node(value, key)
    if isinstance(value, tuple) and len(value) == 2 and _is_type(value[0]):
        held, value = as_type(value[0], key), value[1]
    elif find_reader(value) and not (isinstance(value, np.ndarray) and value.ndim == 0):
        return array(value, ".array")
    elif isinstance(value, list | tuple):
        raise invalid(key, "give a struct as (dtype, fields), and an array as a device array")
    else:
        held = type_of_value(value, key)
    return leaf((("", held),), (("", value, None),))


def named_type(definition: Any, key: str) -> Node:
    name = key.partition("types.")[2]
    if isinstance(definition, Mapping):
        return setting(NamedType(name, as_node(definition, key)._settings))
    struct = as_type(definition, key)
    if isinstance(struct, str):
        raise invalid(key, f"expected a structured dtype, not {struct}")
    return setting(NamedType(name, struct))
