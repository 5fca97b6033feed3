"""Reading other libraries' arrays, with no copy. Each type of array gets one reader.

A reader takes the array and the stream that the caller named, or None. It raises BufferError for an
array that cannot be used, and the C module adds the argument's name.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from inspect import isfunction
from typing import Any, TypeAlias

import numpy as np

from . import _core, _library, _streams
from ._buffers import DLPACK_CUDA, DLPACK_HOST, DLPACK_MANAGED, Buffer
from ._errors import invalid
from ._streams import Stream, wrap
from ._types import Type, from_dtype

# The address, the type, the shape, the strides in bytes, whether it is read-only, the stream that
# its library's work on it is queued on (None on the host), and what keeps its memory alive.
Layout: TypeAlias = tuple[
    int, Type, tuple[int, ...], tuple[int, ...] | None, bool, Stream | None, object
]
Reader: TypeAlias = Callable[[Any, Any], Layout]

# None for the types that are not arrays.
readers: dict[type, Reader | None] = {}


def _read_buffer(array: Buffer, _: Any) -> Layout:
    stream = array._stream
    if stream._library is not _library._current:
        stream = _streams.resolve(stream, None)
        if stream._simulated != array._stream._simulated:
            raise BufferError("this buffer was made for another kind of device")
    # Its memory is freed in the order of its stream, so nothing need keep it.
    return array._address, array._type, array._shape, None, False, stream, None


def _read_numpy(array: Any, _: Any) -> Layout:
    if hasattr(array, "mask"):
        raise BufferError("the mask would be ignored; use filled() or compressed()")
    held = from_dtype(array.dtype)
    return (
        array.ctypes.data,
        held,
        array.shape,
        array.strides,
        not array.flags.writeable,
        None,
        array,
    )


def _check_reachable(address: int, stream: Stream) -> None:
    """The simulator runs on the host, where a GPU's memory cannot be read."""
    if not stream._simulated or not address:
        return
    reading, writing = os.pipe()
    try:
        os.write(writing, (ctypes.c_char * 1).from_address(address))
    except OSError:
        raise BufferError("this array is on a GPU, and the device is the simulator") from None
    finally:
        os.close(reading)
        os.close(writing)


def _read_cupy(array: Any, _: Any) -> Layout:
    """CuPy's attributes are quicker than its DLPack, and describe structs too."""
    current_stream, data = sys.modules["cupy"].cuda.get_current_stream, array.data
    current = current_stream(data.device_id)
    stream = wrap(current.ptr, data.device_id, current)
    if stream._simulated:
        _check_reachable(data.ptr, stream)
    else:
        _core.remember(False, _read_cupy, current_stream, stream)
    return data.ptr, from_dtype(array.dtype), array.shape, array.strides, False, stream, array


def _stream_on(handle: int, device: int, owner: object = None) -> Stream:
    stream = wrap(handle, device, owner)
    if stream.device != device:
        raise BufferError(
            f"this array is on device {device}, and the stream on device {stream.device}; "
            "copy it there"
        )
    return stream


def _read_capsule(capsule: object, handle: int, read_only: bool = False) -> Layout:
    address, held, shape, strides, flagged, kind, device = _core.dlpack_read(capsule)
    stream = None
    if kind in (DLPACK_CUDA, DLPACK_MANAGED):
        stream = _stream_on(handle, device)
        _check_reachable(address, stream)
    elif kind != DLPACK_HOST:
        raise BufferError(f"this array is on DLPack's device type {kind}; copy it to the GPU")
    return address, held, shape, strides, read_only or flagged, stream, capsule


def _read_exchange(array: Any, _: Any) -> Layout:
    try:
        capsule, handle = _core.dlpack_exchange(type(array).__dlpack_c_exchange_api__, array)
    except RuntimeError as error:
        raise BufferError(str(error).partition("\n")[0]) from None
    return _read_capsule(capsule, handle)


def _read_torch(tensor: Any, stream: Any) -> Layout:
    # A DLPack tensor says nothing of these.
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise BufferError("no gradient flows through kstitch; use detach()")
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError("this tensor is a lazy view; use resolve_conj() and resolve_neg()")
    if exchange := getattr(tensor, "__dlpack_c_exchange_api__", None):
        layout = _read_exchange(tensor, stream)
        if (own := layout[5]) and not own._simulated:
            _core.remember(True, _read_torch, exchange, own)
        return layout
    current = sys.modules["torch"].cuda.current_stream(tensor.device) if tensor.is_cuda else None
    return _read_dlpack(tensor.detach(), current)


def _read_dlpack(array: Any, stream: Any, read_only: bool = False) -> Layout:
    """DLPack does not tell the library's stream, but puts the one that it is given in order."""
    on_gpu = array.__dlpack_device__()[0] in (DLPACK_CUDA, DLPACK_MANAGED)
    handle = _streams.handle_of(stream)
    try:
        capsule = array.__dlpack__(stream=handle if on_gpu else None, max_version=(1, 0))
    except TypeError:  # from before DLPack 1.0
        capsule = array.__dlpack__(stream=handle if on_gpu else None)
    return _read_capsule(capsule, handle, read_only)


def _read_jax(array: Any, stream: Any) -> Layout:
    return _read_dlpack(array, stream, read_only=True)


def _dtype_of(interface: dict[str, Any]) -> Any:
    if "V" not in interface["typestr"] or "descr" not in interface:
        return np.dtype(interface["typestr"])
    return np.lib.format.descr_to_dtype(interface["descr"])


def _read_interface(array: Any, given: Any) -> Layout:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("the mask would be ignored; fill the array first")
    address, read_only = interface["data"]
    known, device = _core.pointer_locate(_library.current(), address or 0)
    handle = interface.get("stream") or _streams.LEGACY
    # Numba's arrays have their stream, and their exact dtype, as attributes.
    owner = getattr(array, "stream", None) if handle > _streams.PER_THREAD else None
    dtype = getattr(array, "dtype", None)
    if device >= 0:
        stream = _stream_on(handle, device, owner)
    else:  # empty, pinned or managed, and so at home on any device
        stream = wrap(handle, _streams.resolve(given, None).device, owner)
    _check_reachable(address, stream)
    if address and not known and not stream._simulated:
        raise BufferError("the driver does not know this array's memory; copy it to the GPU")
    strides = interface.get("strides")
    return (
        address or 0,
        from_dtype(dtype if isinstance(dtype, np.dtype) else _dtype_of(interface)),
        tuple(interface["shape"]),
        None if strides is None else tuple(strides),
        bool(read_only),
        stream,
        array,
    )


def _choose_reader(value: Any) -> Reader | None:
    kind = type(value)
    libraries = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if isinstance(value, Buffer):
        return _read_buffer
    if isinstance(value, np.ndarray):
        return _read_numpy
    if isinstance(value, type | np.generic):
        return None
    if hasattr(kind, "__dlpack__"):
        if "cupy" in libraries:
            return _read_cupy
        if "torch" in libraries:
            return _read_torch
        if libraries & {"jax", "jaxlib"}:
            return _read_jax
    if hasattr(kind, "__dlpack_c_exchange_api__"):
        return _read_exchange
    # Of the two protocols, only this one tells the library's stream.
    if hasattr(value, "__cuda_array_interface__"):
        return _read_interface
    return _read_dlpack if hasattr(value, "__dlpack__") else None


def find_reader(value: Any) -> Reader | None:
    kind = type(value)
    if kind in readers:
        return readers[kind]
    reader = _choose_reader(value)
    # Objects of one type can differ in the protocols that they offer.
    varies = hasattr(value, "__dict__") or hasattr(kind, "__cuda_array_interface__")
    if reader not in (None, _read_interface, _read_dlpack) or not varies or isfunction(value):
        readers[kind] = reader
    return reader


def describe(array: Any, key: str) -> tuple[Type, tuple[int, ...]] | None:
    """The type and the shape of an array, or None for anything else."""
    reader = find_reader(array)
    try:
        return reader(array, None)[1:3] if reader else None
    except BufferError as error:
        raise invalid(key, str(error)) from None
