"""The `elm-native` command."""

import contextlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence

from .._base.labels import printable
from .flags import in_flags
from .output import tell, warnings_as_notes
from .parser import make_parser

_INTERRUPTED, _PIPE_CLOSED = 130, 141


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A request to terminate acts as Ctrl-C does, so that no partial file stays."""
    is_main = threading.current_thread() is threading.main_thread()
    stops = [
        getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)
    ]
    stops = [each for each in stops if signal.getsignal(each) == signal.SIG_DFL]
    for each in stops:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in stops:
            signal.signal(each, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    options = make_parser().parse_args(arguments)
    try:
        with _stopping_cleanly(), warnings_as_notes() as notes:
            options.run(options)
        tell(notes)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("elm-native: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        message = str(error) or "There is not enough memory."
        if isinstance(error, OSError) and error.strerror:
            message = (
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            )
        print(f"elm-native: error: {printable(in_flags(message))}", file=sys.stderr)
        return 1
    return 0
