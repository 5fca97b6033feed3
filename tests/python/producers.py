"""Stand-ins for other libraries' arrays. Their memory is a buffer's, and so the device's."""

import sys
import types

import kstitch as ks
from kstitch import _core


class Interface:
    """Offers __cuda_array_interface__, with a stream of its own, as Numba's arrays do."""

    def __init__(self, values, dtype=None, *, on=None, **changes):
        self.memory = ks.buffer(values, dtype, stream=on)
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (self.memory._address, False),
            "shape": self.memory.shape,
            "typestr": self.memory.dtype.str,
            "descr": self.memory.dtype.descr,
            "stream": on and on.handle,
            **changes,
        }


class DLPack:
    """Offers only DLPack, and notes the streams that it is asked to put in order."""

    def __init__(self, values, dtype=None, *, device=(2, 0)):
        self.memory, self.device, self.asked = ks.buffer(values, dtype), device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None):
        self.asked.append(stream)
        memory = self.memory
        return _core.dlpack_make(self, memory._address, memory._type, memory.shape, self.device, 0)


def install_cupy(monkeypatch):
    """A module with as much of CuPy as is read. Its current stream is `cupy.current`."""
    cupy = types.ModuleType("cupy")
    cupy.current = types.SimpleNamespace(ptr=0)
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda device: cupy.current)

    class ndarray:
        __module__, __dlpack__ = "cupy", None

        def __init__(self, values, dtype=None):
            self.memory = ks.buffer(values, dtype)
            self.data = types.SimpleNamespace(ptr=self.memory._address, device_id=0)
            self.dtype, self.shape = self.memory.dtype, self.memory.shape
            self.strides = (self.dtype.itemsize,)

    cupy.array = ndarray
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy
