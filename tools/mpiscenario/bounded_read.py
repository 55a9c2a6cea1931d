"""Opens files that may be endless or too large. docs/scenarios.md lists the limits."""

import errno
import io
import os
import select
import stat
from pathlib import Path
from typing import BinaryIO

MIB = 1 << 20
WRITER_TIMEOUT = 1  # seconds


class LimitError(OSError):
    """A file meets a limit, which the message states."""

    def __init__(self, path: Path, limit: str) -> None:
        super().__init__(errno.EFBIG, limit, str(path))

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"


def largest_file() -> int:
    """What is read is kept in memory, where a log takes over ten times its size."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 8


def check_size(path: Path, size: int) -> None:
    if size > largest_file():
        raise LimitError(path, f"a file may have at most {largest_file() // MIB} MiB, an eighth of the memory")


def _await_writer(file: io.BufferedReader) -> bool:
    poller = select.poll()
    poller.register(file, select.POLLIN)
    if poller.poll(WRITER_TIMEOUT * 1000):
        return True
    # Poll does not show a writer that has written nothing yet. A read of a FIFO that has none ends at once.
    os.set_blocking(file.fileno(), True)
    return bool(file.peek(1))


def open_for_reading(path: Path) -> BinaryIO:
    """As open(), which would wait for ever for a FIFO that nobody writes to."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) and not _await_writer(file):
        file.close()
        raise LimitError(path, f"a FIFO must have a writer within {WRITER_TIMEOUT} s")
    os.set_blocking(file.fileno(), True)
    return file


def read_text(path: Path, newline: str | None = None) -> str:
    """For a regular file that a job wrote. It is read only a little past its size, since some in /proc have no end."""
    size = path.stat().st_size
    check_size(path, size)
    with open(path, encoding="utf-8", errors="replace", newline=newline) as file:
        return file.read(size + MIB)


def read_tail(path: Path, size: int) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read(size).decode(errors="replace")
