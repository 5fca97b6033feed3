"""Device memory that kstitch owns: results, and arrays for programs that have no others."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _streams
from ._errors import LimitError, invalid
from ._types import Type, as_type, from_dtype, is_bfloat16, public, storage

DLPACK_HOST, DLPACK_CUDA, DLPACK_MANAGED = 1, 2, 13


class _Loans:
    """Memory that was lent to streams unknown. It is freed after a wait for the whole device, and
    one wait serves many small buffers."""

    MOST_BUFFERS, MOST_BYTES = 256, 16 << 20

    def __init__(self) -> None:
        self._ended: list[tuple[_streams.Stream, _core.Handle]] = []
        self._bytes = 0

    def end(self, stream: _streams.Stream, memory: _core.Handle, size: int) -> None:
        self._ended.append((stream, memory))
        self._bytes += size
        if len(self._ended) >= self.MOST_BUFFERS or self._bytes >= self.MOST_BYTES:
            self.free()

    def free(self) -> None:
        ended, self._ended, self._bytes = self._ended, [], 0
        for stream in {stream.device: stream for stream, _ in ended}.values():
            _core.stream_drain_context(stream._handle)


_loans = _Loans()


class Buffer:
    """A contiguous array on the device, made by `buffer`, by `empty`, or as a result.

    CuPy, PyTorch, JAX and Numba take it with no copy. Reading it on the host waits for its stream.
    """

    __slots__ = (
        "__weakref__",
        "_address",
        "_lent",
        "_memory",
        "_shape",
        "_size",
        "_stream",
        "_type",
    )

    def __init__(self, shape: tuple[int, ...], held: Type, stream: _streams.Stream) -> None:
        self._lent: _Loans | None = None
        item = _core.type_size(held) if isinstance(held, str) else held.itemsize
        self._shape, self._type, self._stream = shape, held, stream
        self._size = math.prod(shape) * item
        if self._size >= 1 << 63:
            raise LimitError(f"the size of {shape} items of {held} overflows 63 bits")
        unit = math.gcd(item, 8)
        self._memory, self._address = _core.buffer_create(
            stream._handle, unit, self._size // unit, stream
        )

    def __del__(self, failure: type[Exception] = Exception) -> None:
        if self._lent:
            try:  # noqa: SIM105 (modules may be gone by now)
                self._lent.end(self._stream, self._memory, self._size)
            except failure:  # a forked child, or a context that has failed, runs nothing more
                pass

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> Any:
        """A NumPy dtype, or the text "bfloat16"."""
        return public(self._type)

    @property
    def nbytes(self) -> int:
        return self._size

    @property
    def stream(self) -> _streams.Stream:
        """The stream in whose order it is read and freed."""
        return self._stream

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<kstitch.Buffer {self._type} {self._shape} on device {self._stream.device}>"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. bfloat16 becomes float32."""
        host = np.empty(self._shape, storage(self._type))
        self._stream.synchronize()
        _core.buffer_copy(self._memory, host.ctypes.data, False)
        if is_bfloat16(self._type):
            return (host.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return host

    def tolist(self) -> Any:
        """The items as Python values."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only item, as a Python value."""
        if math.prod(self._shape) != 1:
            raise invalid("item", f"the buffer has shape {self._shape}, not one item; use tolist()")
        return self.numpy().item()

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise invalid("copy", "a buffer is on the device, so reading it makes a copy")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return buffer, (self.numpy(), self._type)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_HOST, 0) if self._stream._simulated else (DLPACK_CUDA, self._stream.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        device = self.__dlpack_device__()
        if not isinstance(self._type, str):
            raise BufferError("DLPack has no structs; use __cuda_array_interface__ or numpy()")
        if copy or (dl_device is not None and tuple(dl_device) != device):
            if copy is False or tuple(dl_device or device) != (DLPACK_HOST, 0):
                raise BufferError("a buffer can be copied only to the host")
            return self.numpy().__dlpack__()
        consumer = stream or _streams.LEGACY
        if consumer != self._stream.handle:
            self._lent = _loans
            if consumer != -1:
                _core.cuda_stream_wait(consumer, self._stream._handle)
        versioned = max_version is not None and max_version[0] >= 1
        return _core.dlpack_make(self, self._address, self._type, self._shape, device, versioned)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._stream._simulated:
            raise AttributeError("a simulated buffer is not on a GPU")
        if is_bfloat16(self._type):
            raise AttributeError("this interface has no bfloat16; use DLPack")
        self._lent = _loans
        # PyTorch ignores this interface's stream, and JAX refuses one, so the host waits instead.
        capturing = _core.stream_capturing(self._stream._handle)
        if not capturing:
            self._stream.synchronize()
        dtype = storage(self._type)
        return {
            "version": 3,
            "data": (self._address, False),
            "shape": self._shape,
            "strides": None,
            "typestr": dtype.str,
            "descr": dtype.descr,
            "stream": self._stream.handle if capturing else None,
        }


def empty(shape: int | tuple[int, ...], dtype: Any, *, stream: Any = None) -> Buffer:
    """A buffer with any contents, for work that is queued on `stream`."""
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, tuple) else (shape,)))
    except TypeError:
        sizes = ()
    if not sizes or min(sizes) < 0:
        raise invalid("shape", f"expected a count, or a tuple of counts, not {shape!r:.80}")
    held = as_type(dtype, "dtype")
    if not isinstance(held, str) and held.hasobject:
        raise invalid("dtype", "a buffer cannot hold Python objects")
    return Buffer(sizes, held, _streams.resolve(stream, None))


def _to_host_array(values: Any, held: Type | None) -> NDArray[Any]:
    if not isinstance(held, str):
        return np.ascontiguousarray(values, held)
    if isinstance(values, np.ndarray) and from_dtype(values.dtype) == held:
        return np.ascontiguousarray(values)
    items = np.array(values, object, ndmin=1)
    host = np.empty(items.shape, f"V{_core.type_size(held)}")
    _core.encode(held, items.ravel().tolist(), host.size, host.ctypes.data)
    return host


def buffer(values: Any, dtype: Any = None, *, stream: Any = None) -> Buffer:
    """A copy of a list or a NumPy array on the device. A number that does not fit is refused."""
    held = None if dtype is None else as_type(dtype, "dtype")
    try:
        host = _to_host_array(values, held)
    except (TypeError, ValueError, OverflowError) as error:
        raise error if hasattr(error, "key") else invalid("values", str(error)) from None
    made = empty(host.shape, host.dtype if held is None else held, stream=stream)
    _core.buffer_copy(made._memory, host.ctypes.data, True)
    return made


def trim() -> None:
    """Wait for all queued work, and give back scratch and the device memory kept for reuse."""
    _streams.synchronize()
    _loans.free()
    for stream in list(_streams.table.values()):
        if stream._surely_exists():
            _core.stream_trim(stream._handle)
