"""One exception for each status of the library."""


class Error(Exception):
    """The base of every exception that kstitch raises."""

    key = ""
    """The setting or argument at fault, such as "input.map.of", or ""."""


class InvalidError(Error, ValueError, TypeError):
    """A setting or an argument is wrong."""


class OutOfRangeError(InvalidError, IndexError):
    """As Python's sequences raise it."""


class LimitError(Error, ValueError):
    """A stated limit is exceeded."""


class CompileError(Error):
    """An operator or iterator does not compile."""


class NoCompilerError(Error):
    """No compiler suits the target."""


class NoDeviceError(Error):
    """There is no driver or no GPU."""


class NotCachedError(Error):
    """The kernel is in no cache, and compiling is off."""


class NoMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class DriverError(Error):
    """A CUDA driver call failed."""


class FaultError(Error):
    """An earlier run met bad data on the device."""


class CacheError(Error):
    """A cache file cannot be read or written."""


class UnsupportedError(Error):
    """This device, driver or process cannot do that."""


_BY_STATUS = {
    "KST_INVALID": InvalidError,
    "KST_LIMIT": LimitError,
    "KST_COMPILE_FAILED": CompileError,
    "KST_NO_COMPILER": NoCompilerError,
    "KST_NO_DEVICE": NoDeviceError,
    "KST_NOT_CACHED": NotCachedError,
    "KST_NO_MEMORY": NoMemoryError,
    "KST_DRIVER_FAILED": DriverError,
    "KST_FAULT": FaultError,
    "KST_CACHE_FAILED": CacheError,
    "KST_UNSUPPORTED": UnsupportedError,
}


def make_error(status: str, key: str, message: str) -> Error:
    error = _BY_STATUS.get(status, Error)(message)
    error.key = key
    return error


def invalid(key: str, cause: str) -> Error:
    return make_error("KST_INVALID", key, f"{key}: {cause}")
