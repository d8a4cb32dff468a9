"""The settings that a command makes for its whole process. The library makes none."""

import contextlib
import ctypes
import gc
import importlib.util
import os
import platform
import re
import signal
import sys
import traceback
import warnings
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

INTERRUPTED = "interrupted; finished work is kept"

_CACHE_WARNINGS = [f"Error {verb} persistent compilation cache" for verb in ("reading", "writing")]
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4  # From malloc.h.


def set_up_process() -> None:
    """Call it once, before JAX loads."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # At the default threshold, searching the imported modules is a tenth of a short command.
    gc.set_threshold(200_000)
    cache_compilations()
    signal.signal(signal.SIGTERM, _on_signal)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As it is in a script's background job.
        signal.signal(signal.SIGINT, _on_signal)
    sys.unraisablehook = _on_unraisable


def keep_freed_memory() -> None:
    """Lets each step of a training reuse the last one's memory. Call it before JAX computes.

    By default, glibc returns each step's large arrays to the system and faults in the next one's,
    which is a third of a step at the Dense size.
    """
    import jax

    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_TOP_PAD, 64 << 20)  # The size of another thread's heap, which then stays too.
    # Then the calling thread allocates. Only the main one's heap keeps blocks of over 64 MB.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def cache_compilations() -> None:
    """Turns on JAX's persistent cache, in the user's own cache folder.

    The cache holds machine code, so it never goes into a run folder, which may be passed on.
    JAX's own variables take precedence, and JAX_ENABLE_COMPILATION_CACHE=0 turns it off.
    """
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    # On a GPU, XLA would print a warning of its own if the folder cannot be made.
    if base.is_absolute() and _make_folder(base / "mpo-jax"):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(base / "mpo-jax"))
        # By default JAX keeps only what took a second, and prediction is many shorter compilations.
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Worker processes compile in silence where the cache fails.
    os.environ.setdefault("PYTHONWARNINGS", ",".join(f"ignore:{text}" for text in _CACHE_WARNINGS))
    show = warnings.showwarning

    def show_or_mend(message: Warning | str, *place: Any) -> None:
        # JAX never replaces an entry that a full disk cut short, and reports it by a warning alone.
        # Left there, it would cost every later command a compilation.
        if damaged := re.match(rf"{_CACHE_WARNINGS[0]} entry for '([\w.-]+)'", str(message)):
            with contextlib.suppress(OSError):
                for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{damaged[1]}-*"):
                    entry.unlink()
        elif not str(message).startswith(_CACHE_WARNINGS[1]):
            show(message, *place)

    warnings.showwarning = show_or_mend  # type: ignore[assignment]


def _make_folder(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.path.isdir(folder)  # noqa: PTH112


def import_event_writer() -> None:
    """Keeps tensorboardX from loading PyTorch, which takes a second, for one type annotation."""
    if "torch" not in sys.modules and importlib.util.find_spec("torch"):
        sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            import tensorboardX  # noqa: F401
        finally:
            del sys.modules["torch"]


def _on_signal(number: int, frame: FrameType | None) -> NoReturn:
    """Raises, so that partial files are removed. While jaxlib loads, that would crash it."""
    callers = (caller.f_code.co_qualname for caller, _ in traceback.walk_stack(frame))
    if any(name.startswith("ExtensionFileLoader.") for name in callers):
        _stop_at_once()
    raise KeyboardInterrupt


def _stop_at_once() -> NoReturn:
    """As after a kill, the next command removes the partial files."""
    os.write(2, f"error: {INTERRUPTED}\n".encode())
    os._exit(1)


def _on_unraisable(dropped: Any) -> None:
    """Python drops what a callback raises, so a signal that lands in one of JAX's would be lost."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        _stop_at_once()
    # After a checkpoint fails, TensorStore still reports each write that was left.
    if str(dropped.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(dropped)
