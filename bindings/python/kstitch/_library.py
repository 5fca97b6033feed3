"""The one library of the process, which is opened when it is first needed."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from numbers import Real
from typing import Any

from . import _core
from ._errors import invalid

_lock = threading.Lock()
_current: _core.Handle | None = None

# Each forgets something that belongs to the library, when that is replaced.
on_configure: list[Callable[[], None]] = []


def log(message: str) -> None:
    logging.getLogger("kstitch").info("%s", message)


def nvrtc_folders() -> str:
    """The user's folders, and then those in which pip puts NVIDIA's packages."""
    installed = [path for path in sys.path if os.path.isdir(os.path.join(path, "nvidia")) and path]
    return ":".join(filter(None, [os.environ.get("KSTITCH_NVRTC_FOLDERS"), *installed]))


def _encode(key: str, value: Any) -> bytes:
    if isinstance(value, list | tuple):
        return b":".join(_encode(key, item) for item in value)
    if isinstance(value, bool):
        return b"on" if value else b"off"
    if not isinstance(value, Real | str | bytes | os.PathLike):
        raise invalid(key, f"expected text, a path, a number or a bool, not {value!r:.80}")
    return os.fsencode(str(value) if isinstance(value, Real) else value)


def _open(options: dict[str, Any]) -> _core.Handle:
    given = {key: value for key, value in options.items() if value is not None}
    given["nvrtc_folders"] = [given.get("nvrtc_folders", ""), nvrtc_folders()]
    return _core.library_create([(key, _encode(key, value)) for key, value in given.items()])


def current() -> _core.Handle:
    global _current
    if _current is None:
        with _lock:
            if _current is None:
                _current = _open({})
    return _current


def configure(**options: Any) -> None:
    """Start afresh with these options, such as `cache=path`, `jit=False` or `device="sim"`.

    An option that is not given comes from the environment, as KSTITCH_ and its name in capitals.
    Queued work is waited for, and the statistics restart. Plans and buffers stay valid.
    """
    global _current
    opened = _open(options)
    for forget in on_configure:
        forget()
    _current = opened


def stats() -> dict[str, Any]:
    """Counts of `compiles`, `disk_hits`, `memory_hits`, `stores` and `cache_problems`.

    `compile_seconds` is the time spent compiling, and `cache_problem` the latest reason for which a
    cache was passed over.
    """
    return _core.library_stats(current())


def device_info(device: int = 0) -> dict[str, Any]:
    """A device's `name`, `target`, `multiprocessors`, `driver_version` and `simulated`."""
    return _core.device_describe(current(), device)
