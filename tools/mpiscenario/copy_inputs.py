"""Copies a scenario's inputs to the job's folder. Links are followed, so the inputs are measured first."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from .bounded_read import MIB, LimitError

MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 256
MAX_GROWTH = 64 * MIB

FolderId = tuple[int, int]


@dataclass
class Extent:
    files: int
    size: int


class Survey:
    """Finds what a copy would hold. A folder that many links lead to is read once, and counted each time."""

    def __init__(self, destination: Path) -> None:
        self.free_space = shutil.disk_usage(destination).free
        self.destination = os.stat(destination)
        self.measured: dict[FolderId, Extent] = {}
        self.entered: set[FolderId] = set()

    def measure(self, path: Path) -> Extent:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return self._measure_folder(path, status)
        if not stat.S_ISREG(status.st_mode) and not path.samefile(os.devnull):
            raise LimitError(path, "only regular files and folders can be copied, not a device, FIFO or socket")
        return self._checked(path, Extent(1, status.st_size))

    def _measure_folder(self, path: Path, status: os.stat_result) -> Extent:
        folder = (status.st_dev, status.st_ino)
        if folder in self.measured:
            return self.measured[folder]
        if folder in self.entered:
            raise LimitError(path, "a link may not lead back to a folder that holds it")
        if os.path.samestat(status, self.destination):
            raise LimitError(path, "the job's own folder cannot be copied into itself; set TMPDIR to another place")
        if len(self.entered) == MAX_FOLDER_DEPTH:
            raise LimitError(path, f"folders may be at most {MAX_FOLDER_DEPTH} deep")
        self.entered.add(folder)
        extent = Extent(1, 0)
        for entry in path.iterdir():
            inner = self.measure(entry)
            extent = self._checked(path, Extent(extent.files + inner.files, extent.size + inner.size))
        self.entered.remove(folder)
        self.measured[folder] = extent
        return extent

    def _checked(self, path: Path, extent: Extent) -> Extent:
        if extent.files > MAX_FILES:
            raise LimitError(path, f"an input may hold at most {MAX_FILES:,} files and folders")
        if extent.size > self.free_space:
            raise LimitError(path, f"an input may have at most the {self.free_space // MIB} MiB free in TMPDIR")
        return extent


def _copy_data(source: str | Path, target: str | Path) -> None:
    """Some files of /proc claim to be empty, and have no end or wait for more."""
    with open(target, "wb") as writer, open(source, "rb", buffering=0) as reader:
        os.set_blocking(reader.fileno(), False)
        limit = os.fstat(reader.fileno()).st_size + MAX_GROWTH
        while block := os.read(reader.fileno(), MIB):
            writer.write(block)
            if writer.tell() > limit:
                raise LimitError(Path(source), f"a file may be at most {MAX_GROWTH // MIB} MiB longer than it claims")


def _copy_with_times(source: str, target: str) -> None:
    _copy_data(source, target)
    shutil.copystat(source, target)


def copy(source: Path, folder: Path) -> None:
    Survey(folder).measure(source)
    if source.is_dir():
        shutil.copytree(source, folder / source.name, copy_function=_copy_with_times)
    else:
        _copy_data(source, folder / source.name)
        shutil.copymode(source, folder / source.name)
