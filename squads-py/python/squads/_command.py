"""The `squads` command."""

import os
import signal
import sys
from typing import NoReturn

from . import _native

_START = "import sys; sys.path.append(sys.argv.pop(1)); from squads._command import main; main()"


def command() -> list[str]:
    """How to start the command again. `-m squads` would import whatever the agent's folder holds by that name."""
    return [sys.executable, "-I", "-c", _START, os.path.dirname(os.path.dirname(__file__))]


def main() -> NoReturn:
    # Python's own handler only sets a flag, which nothing looks at until the command returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv[1:], command()))
