"""Standard output and error that a run outlives."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


class _Closable:
    """A stream that drops what is written once its reader has gone, as `head` goes after its last line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._dropping():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._dropping():
            self._stream.flush()

    @contextlib.contextmanager
    def _dropping(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            # Python flushes the stream again as it exits, and would then fail.
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextlib.contextmanager
def surviving_closed_pipes() -> Iterator[None]:
    """Within this, printing to a closed pipe is no error."""
    output: Any = _Closable(sys.stdout or io.StringIO())  # It is None if the command was started without one.
    errors: Any = _Closable(sys.stderr or io.StringIO())
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            yield
        finally:
            output.flush()
            errors.flush()
