"""The `kstitch` command, told where pip has put NVRTC."""

import os
import signal
import sys
from typing import NoReturn

from . import _core, _library


def main() -> NoReturn:
    program = os.path.join(os.path.dirname(_core.__file__), "kstitch")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    environment = {**os.environ, "KSTITCH_NVRTC_FOLDERS": _library.nvrtc_folders()}
    os.execve(program, ["kstitch", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
