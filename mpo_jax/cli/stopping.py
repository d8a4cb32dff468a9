"""Makes Ctrl-C and SIGTERM stop a command, whatever it is doing."""

import contextlib
import signal
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

_AGAIN_SECONDS = 0.2


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """Either signal raises KeyboardInterrupt, so that partial files are removed.

    Python drops an exception that is raised inside a callback, as one Ctrl-C in twenty is by
    JAX's callback for the garbage collector. So a timer raises it again until it takes effect.
    """
    numbers = [signal.SIGTERM, signal.SIGALRM]
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As it is in a script's background job.
        numbers.append(signal.SIGINT)
    for number in numbers:
        signal.signal(number, _stop)
    sys.unraisablehook = _report_dropped
    try:
        yield
    finally:
        stop_insisting()
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def stop_insisting() -> None:
    """Says that the command is ending, so that a signal is not raised again."""
    signal.setitimer(signal.ITIMER_REAL, 0)


def _stop(number: int, frame: FrameType | None) -> None:
    signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)
    is_cleaning_up = number == signal.SIGALRM and sys.exception() is not None
    if not (is_cleaning_up or _is_loading_extension(frame)):
        raise KeyboardInterrupt


def _is_loading_extension(frame: FrameType | None) -> bool:
    """A compiled module that is stopped as it loads may crash the process."""
    names = (caller.f_code.co_qualname for caller, _ in traceback.walk_stack(frame))
    return any(name.startswith("ExtensionFileLoader.") for name in names)


def _report_dropped(dropped: Any) -> None:
    # After a checkpoint fails or is stopped, TensorStore still reports each write that was left.
    is_late_write = str(dropped.exc_value) == "Event loop is closed"
    if not (is_late_write or isinstance(dropped.exc_value, KeyboardInterrupt)):
        sys.__unraisablehook__(dropped)
