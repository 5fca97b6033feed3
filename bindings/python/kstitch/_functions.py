"""Python functions as LTO-IR, and finding that again with no call to numba-cuda.

A function is named after a fingerprint of all that its compile reads. Cache rows hold their specs,
and so its name and LTO-IR, where the next process finds them.
"""

import contextlib
import dis
import functools
import hashlib
import json
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from . import _core, _library
from ._errors import make_error

# What these hold is fixed by the versions in the fingerprint.
_FIXED_MODULES = {"builtins", "cmath", "math", "numba", "numpy", "operator", "_operator"}
_COMPILER_PACKAGES = ("numba-cuda", "numba", "numpy", "nvidia-nvvm", "nvidia-cuda-nvcc-cu12")
_PLAIN = (type(None), bool, int, float, complex, str, bytes)


class _OpaqueError(Exception):
    """A function uses something that could change with no sign of it here."""


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> list[str]:
    steps = [step for inner in _codes(code) for step in dis.get_instructions(inner)]
    return sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})


def _captured(function: types.FunctionType) -> dict[str, Any]:
    """The globals and the variables of the closure, which numba compiles in as constants."""
    code, known = function.__code__, function.__globals__
    values = {name: known[name] for name in _global_names(code) if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            values[f"<{name}>"] = cell.cell_contents
    return values


class PythonFunction:
    """A function with the values that it captures now. Equal ones compile to the same code."""

    __slots__ = ("_given", "_identity", "frozen")

    def __init__(self, function: Callable[..., Any]) -> None:
        self._given = self.frozen = function
        self._identity: object = id(function)
        if not isinstance(function, types.FunctionType):
            return
        code, values = function.__code__, _captured(function)
        identity: list[object] = [id(code), id(function.__defaults__), *values]
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                values[name] = value.copy()
                identity.append((value.dtype.str, value.shape, value.tobytes()))
            else:
                identity.append(id(value))  # which `frozen` keeps alive
        cells = tuple(types.CellType(values.pop(f"<{name}>", None)) for name in code.co_freevars)
        values["__name__"] = function.__module__
        self.frozen = types.FunctionType(code, values, None, function.__defaults__, cells)
        self._identity = tuple(identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PythonFunction) and self._identity == other._identity

    def __reduce__(self) -> tuple[Any, ...]:
        same = PythonFunction(self._given) == self
        return PythonFunction, (self._given if same else self.frozen,)

    def __repr__(self) -> str:
        return repr(self._given)


def _describe_function(function: types.FunctionType, callers: tuple[object, ...]) -> object:
    parts = function.__code__, function.__defaults__, tuple(_captured(function).items())
    return _describe(parts, (*callers, function))


def _is_steady_helper(value: Any) -> bool:
    """Whether it is under numba's jit, and can hold no code from a time of other values."""
    return (
        type(value).__name__ == "CUDADispatcher"
        and value._can_compile
        and all(
            callable(captured) or isinstance(captured, types.ModuleType)
            for captured in _captured(value.py_func).values()
        )
    )


def _describe(value: Any, callers: tuple[object, ...] = ()) -> object:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is tuple:
        return [_describe(item, callers) for item in value]
    if kind is frozenset:
        return "set", sorted(repr(_describe(item, callers)) for item in value)
    if isinstance(value, np.generic | np.ndarray) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if kind is types.CodeType:
        counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
        names = value.co_names, value.co_varnames, value.co_freevars
        return value.co_code, value.co_exceptiontable, counts, names, _describe(value.co_consts)
    if kind is types.ModuleType and value.__name__.partition(".")[0] in _FIXED_MODULES:
        return "module", value.__name__
    if kind is np.ufunc and getattr(np, value.__name__, None) is value:
        return repr(value)
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    if (
        module.partition(".")[0] in _FIXED_MODULES
        and getattr(sys.modules[module], name, 0) is value
    ):
        return module, name
    if kind is types.FunctionType and not callers:
        return _describe_function(value, callers)
    if _is_steady_helper(value) and value.py_func not in callers:
        options = tuple(sorted((key, item or None) for key, item in value.targetoptions.items()))
        return _describe(options), _describe_function(value.py_func, callers)
    raise _OpaqueError


@functools.cache
def _compiler_identity() -> object:
    from importlib import metadata

    versions = []
    for package in _COMPILER_PACKAGES:
        versions += [found.version for found in metadata.distributions(name=package)][:1]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    with open(os.path.join(os.path.dirname(__file__), "_numba.py"), "rb") as adapter:
        return sys.version_info[:2], versions, settings, hashlib.sha256(adapter.read()).hexdigest()


def fingerprint(function: Callable[..., Any], signature: object) -> str | None:
    try:
        described = _describe(function), signature, _compiler_identity()
    except _OpaqueError:
        return None
    return hashlib.sha256(repr(described).encode()).hexdigest()[:32]


Compiled: TypeAlias = tuple[bytes, str | None]  # LTO-IR, and the type that it writes


def _search(name: str) -> Compiled | None:
    found: list[Compiled] = []

    def collect(entry: dict[str, Any]) -> None:
        if entry.get("name") == name and isinstance(entry.get("ltoir"), str):
            found.append((bytes.fromhex(entry["ltoir"]), entry.get("writes")))

    if spec := _core.cache_search(_library.current(), f'"name": "{name}"'):
        json.loads(spec, object_hook=collect)
    return found[0] if found else None


_compiled: dict[str, Compiled] = {}
_library.on_configure.append(_compiled.clear)


def compile_function(
    function: Callable[..., Any], key: str, draft: _core.Handle
) -> list[tuple[str, str | bytes]]:
    """The settings that stand for `function`, with the types that it has at `key` of `draft`."""
    operands, result = _core.spec_signature(draft, key)
    state = [
        (held, kind == "state")
        for name, kind, held in _core.spec_parameters(draft)
        if held and name.rpartition(".")[0] == f"{key}.state"
    ]
    # The key keeps two uses of one function apart when they are linked.
    digest = fingerprint(function, (key, operands, result, state))
    name = f"python_{digest or hashlib.sha256(key.encode()).hexdigest()[:16]}"
    compiled = _compiled.get(name) or (_search(name) if digest else None)
    if compiled is None:
        try:
            from ._numba import compile_ltoir
        except (ImportError, AttributeError) as error:
            raise make_error(
                "KST_NO_COMPILER",
                key,
                f"{key}: a Python function needs numba-cuda, which cannot be imported ({error}); "
                "install it, or write the operator as Op(expr=...)",
            ) from error
        compiled = compile_ltoir(function, key, name, operands, result, state)
    if digest:
        _compiled[name] = compiled
    settings = zip(("name", "ltoir", "writes"), (name, *compiled), strict=True)
    return [(f"{key}.{part}", value) for part, value in settings if value is not None]
