"""Writes out what Python's file objects have buffered, in a process that exits without the interpreter's shutdown.

Each function reports its errors on standard error, goes on after them, and returns whether there were none.
"""

from __future__ import annotations

import contextlib
import gc
import io
import sys
from typing import Any, Iterable

# A flush makes these whole. They stay open, since other threads may still write to them.
PLAIN_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO, io.BytesIO, io.StringIO)
# The standard library's files that need a close and do not derive from io.IOBase.
CONTAINERS = (("zipfile", "ZipFile"), ("tarfile", "TarFile"), ("shelve", "Shelf"))


def flush_standard_streams() -> bool:
    streams = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    return _call_each("flush", {id(stream): stream for stream in streams if stream is not None}.values())


def flush_all() -> bool:
    plain = [file for file in _find_files() if isinstance(file, PLAIN_FILES)]
    return all([flush_standard_streams(), _call_each("flush", plain)])


def finish_all() -> bool:
    """Also closes files that are valid only with a trailer, such as compressed ones."""
    files = _outermost_first(_find_files())
    results = [flush_standard_streams()]
    results += [_call_each("flush" if isinstance(file, PLAIN_FILES) else "close", [file]) for file in files]
    # A wrapper may reach its file through an object that is no file, as a tar stream does.
    if all(results):
        results.append(_call_each("flush", (file for file in files if isinstance(file, PLAIN_FILES))))
    return all(results)


def _find_files() -> list[Any]:
    containers = [getattr(sys.modules.get(module), name, None) for module, name in CONTAINERS]
    bases = (io.IOBase, *filter(None, containers))
    gc.unfreeze()  # get_objects leaves out what gc.freeze has set aside
    objects = gc.get_objects()
    # Asking each class once is much quicker than isinstance, and runs no code of proxy objects.
    classes = {id(kind): kind for kind in map(type, objects)}
    file_classes = {key for key, kind in classes.items() if issubclass(kind, bases)}
    return [candidate for candidate in objects if id(type(candidate)) in file_classes]


def _outermost_first(files: list[Any]) -> list[Any]:
    """Puts each file before those that it refers to, and so may write to."""
    unvisited = {id(file) for file in files}
    innermost_first = []

    def visit(file: Any) -> None:
        if id(file) not in unvisited:
            return
        unvisited.remove(id(file))
        for referent in gc.get_referents(file):
            is_attribute_table = type(referent) is dict
            for wrapped in list(referent.values()) if is_attribute_table else [referent]:
                visit(wrapped)
        innermost_first.append(file)

    for file in files:
        visit(file)
    return innermost_first[::-1]


def _is_open_for_writing(file: Any) -> bool:
    """A file that is being read is left alone, since a thread may be blocked in it and hold its lock."""
    if not isinstance(file, io.IOBase):
        return not getattr(file, "closed", False)
    try:
        return not file.closed and file.writable()
    except (ValueError, AttributeError):  # it is detached, or its constructor failed
        return False


def _call_each(method: str, files: Iterable[Any]) -> bool:
    succeeded = True
    for file in files:
        try:
            if _is_open_for_writing(file):
                getattr(file, method)()
        except Exception as error:
            succeeded = False
            with contextlib.suppress(Exception):  # standard error may be the file that failed
                print(f"exeunt: cannot {method} {file!r}: {error}", file=sys.stderr, flush=True)
    return succeeded
