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
from numba.cuda.compiler import compile_cuda
from numba.cuda.cudadrv import nvrtc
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


def _compile(function: Any, arguments: list[Any], architecture: tuple[int, int]) -> Any:
    """Not through numba's jit, which asks for a GPU even to compile."""
    if not inspect.isfunction(function):
        return _compile(_with_parameters(function, len(arguments), "*"), arguments, architecture)
    signature = inspect.signature(function)
    signature.bind(*arguments)
    omitted = [types.Omitted(rest.default) for rest in signature.parameters.values()]
    given = (*arguments, *omitted[len(arguments) :])
    return compile_cuda(function, None, given, nvvm_options={"opt": 3}, cc=architecture)


def _with_parameters(function: Any, count: int, star: str = "") -> Any:
    """Calls `function` with a tuple of them, or unpacks that. numba packs a *parameter."""
    names = "".join(f"p{i}, " for i in range(count))
    return eval(f"lambda {names}: call({star}({names}))", {"call": function, "__name__": __name__})


def _adapter(compiled: Any, operands: list[Any], result: Any, state: list[Any]) -> Any:
    """A function of pointers to the state if there is any, to each operand, and to the result."""
    given = compiled.signature.return_type
    if result is not None:
        _check_result(given, result)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pointer(index: int, kind: Any) -> Any:
            # numba lays tuples out in memory as C does structs.
            address = builder.extract_value(arguments[0], index)
            return builder.bitcast(address, context.get_data_type(kind).as_pointer())

        def load(index: int, kind: Any) -> Any:
            return context.unpack_value(builder, kind, pointer(index, kind))

        values = [load(i, kind) for i, kind in enumerate(operands, bool(state))]
        if state:
            whole = load(0, types.Tuple(state))
            values += [builder.extract_value(whole, i) for i in range(len(state))]
        values += map(context.get_constant_null, compiled.signature.args[len(values) :])
        context.add_linking_libs([compiled.library])
        value = context.call_internal(builder, compiled.fndesc, compiled.signature, values)
        if result is not None:
            value = _convert(context, builder, value, given, result)
            context.pack_value(builder, result, value, pointer(bool(state) + len(operands), result))
        return context.get_dummy_value()

    call = intrinsic(lambda _, pointers: (types.void(pointers), generate))
    return _with_parameters(call, bool(state) + len(operands) + (result is not None))


def compile_ltoir(
    function: Callable[..., Any],
    key: str,
    name: str,
    operands: Sequence[Description],
    result: Description | None,
    state: Sequence[tuple[Description, bool]],
) -> tuple[bytes, str | None]:
    """The LTO-IR, and the type that it writes if that is a number's, for the library to convert."""
    try:
        operand_types = [_numba_type(held) for held in operands]
        state_types = [
            types.CPointer(_numba_type(held)) if array else _numba_type(held)
            for held, array in state
        ]
        # LTO-IR for the oldest architecture links for every later one.
        oldest = nvrtc.get_lowest_supported_cc()
        compiled = _compile(function, operand_types + state_types, oldest)
        given, writes = types.unliteral(compiled.signature.return_type), None
        if isinstance(result, str) and isinstance(given, types.Number | types.Boolean):
            result = writes = str(given)
        result_type = None if result is None else _numba_type(result)
        adapter = _adapter(compiled, operand_types, result_type, state_types)
        signature = types.void(*[types.voidptr] * adapter.__code__.co_argcount)
        code, _ = cuda.compile(
            adapter, signature, cc=oldest, abi_info={"abi_name": name}, output="ltoir"
        )
    except Exception as error:
        raise make_error(
            "KST_COMPILE_FAILED", key, f"{key}: numba-cuda cannot compile the function: {error}"
        ) from error
    return bytes(code), writes
