"""Ending on `kill` or a closed terminal as on Ctrl-C: no partial file, and no tool left running."""

import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process


def unwind_on_signals() -> None:
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _unwind)


def _unwind(number: int, _frame: object) -> None:
    """`timeout` signals twice, and a job hears both Ctrl-C and its sweep. Cleaning up goes on."""
    signal.signal(number, lambda *_: None)
    from psutil import Process  # Only an ending pays for its import.

    _end_children(Process())
    signal.signal(number, _unwind)
    if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
        sys.exit(128 + number)


def _end_children(parent: "Process") -> None:
    """Each is held still meanwhile, so that it starts no other. Its own owner waits for it."""
    from psutil import Error

    for child in parent.children():
        with suppress(Error):
            child.suspend()
            _end_children(child)
            child.terminate()
            child.resume()
