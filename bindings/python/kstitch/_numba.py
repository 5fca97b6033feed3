"""Compiles a Python function with numba-cuda, to the untyped convention of the library.

A struct is a named tuple to the function, which can return any tuple of its fields.
"""

import collections
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._core import Description
from ._errors import make_error

# numba-cuda 0.30 names this alias, which NumPy 2.5 has dropped, as it loads.
if not hasattr(np, "row_stack"):
    vars(np)["row_stack"] = np.vstack

from numba import cuda
from numba.cuda import types
from numba.cuda.extending import intrinsic


def _numba_type(description: Description) -> Any:
    if isinstance(description, str):
        return getattr(types, "boolean" if description == "bool" else description)
    members = [
        types.UniTuple(_numba_type(held), length) if length else _numba_type(held)
        for _, held, length in description
    ]
    names = [name for name, _, _ in description]
    return types.BaseTuple.from_types(members, collections.namedtuple("struct", names, rename=True))


def _load(context: Any, builder: Any, pointer: Any, kind: Any) -> Any:
    """numba lays tuples out in memory as C does structs."""
    typed = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
    return context.unpack_value(builder, kind, typed)


def _check_result(given: Any, wanted: Any) -> None:
    if isinstance(wanted, types.BaseTuple):
        if not isinstance(given, types.BaseTuple) or len(given) != len(wanted):
            raise TypeError(f"it returns {given}, and not a tuple of the {len(wanted)} fields")
        for part, field in zip(given, wanted, strict=True):
            _check_result(part, field)
    elif not isinstance(given, types.Number | types.Boolean):
        raise TypeError(f"it returns {given}, and not {wanted}")


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(wanted, types.BaseTuple):
        parts = [
            _convert(context, builder, builder.extract_value(value, i), given[i], wanted[i])
            for i in range(len(wanted))
        ]
        return context.make_tuple(builder, wanted, parts)
    if not isinstance(given, types.Float) or not isinstance(wanted, types.Integer):
        return context.cast(builder, value, given, wanted)
    # As in source, a float saturates and NaN gives 0.
    wide = context.cast(builder, value, given, types.float64)
    result = context.cast(builder, wide, types.float64, wanted)
    for test, bound in ((">=", wanted.maxval), ("<=", wanted.minval)):
        beyond = builder.fcmp_ordered(test, wide, wide.type(float(bound)))
        result = builder.select(beyond, result.type(bound), result)
    return builder.select(builder.fcmp_unordered("uno", wide, wide), result.type(0), result)


def _adapter(function: Any, operands: list[Any], result: Any, state: list[Any]) -> Any:
    """A function of pointers to the state if there is any, to each operand, and to the result."""
    state_type = types.Tuple(state)

    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, pointers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            addresses = [builder.extract_value(arguments[0], i) for i in range(len(pointers))]
            values = [
                _load(context, builder, address, kind)
                for address, kind in zip(addresses[bool(state) :], operands, strict=False)
            ]
            if state:
                whole = _load(context, builder, addresses[0], state_type)
                values += [builder.extract_value(whole, i) for i in range(len(state))]
            return context.make_tuple(builder, signature.return_type, values)

        return types.Tuple(operands + state)(pointers), generate

    @intrinsic  # type: ignore[untyped-decorator]
    def store(_: Any, pointers: Any, given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if result is not None:
                value = _convert(context, builder, arguments[1], given, result)
                last = builder.extract_value(arguments[0], len(pointers) - 1)
                typed = builder.bitcast(last, context.get_data_type(result).as_pointer())
                context.pack_value(builder, result, value, typed)
            return context.get_dummy_value()

        if result is not None:
            _check_result(given, result)
        return types.void(pointers, given), generate

    call = cuda.jit(device=True)(lambda pointers: store(pointers, function(*load(pointers))))
    # numba would pass *pointers as one struct, so each needs a name.
    names = "".join(f"p{i}, " for i in range(bool(state) + len(operands) + (result is not None)))
    return eval(f"lambda {names}: call(({names}))", {"call": call, "__name__": __name__})


def compile_ltoir(
    function: Callable[..., Any],
    key: str,
    name: str,
    operands: Sequence[Description],
    result: Description | None,
    state: Sequence[tuple[Description, bool]],
) -> bytes:
    try:
        if inspect.isfunction(function):
            function = cuda.jit(device=True)(function)
        adapter = _adapter(
            function,
            [_numba_type(held) for held in operands],
            None if result is None else _numba_type(result),
            [
                types.CPointer(_numba_type(held)) if array else _numba_type(held)
                for held, array in state
            ],
        )
        signature = types.void(*[types.voidptr] * adapter.__code__.co_argcount)
        code, _ = cuda.compile(adapter, signature, abi_info={"abi_name": name}, output="ltoir")
    except Exception as error:
        raise make_error(
            "KST_COMPILE_FAILED", key, f"{key}: numba-cuda cannot compile the function: {error}"
        ) from error
    return bytes(code)
