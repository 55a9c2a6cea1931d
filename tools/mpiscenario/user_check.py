"""Runs the command with which a user judges a job's results."""

import os
import shlex
from pathlib import Path
from typing import Iterator, Mapping

from .job import Job, JobHung
from .scenario import ScenarioError

CLEAN_VARIABLE = "MPISCENARIO_CLEAN"


def split_program(command: str) -> tuple[str, str]:
    """The first word, and the text after it."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        first = words.get_token() or ""
    except ValueError as error:
        raise ScenarioError(f"check is {command!r:.80}: {error}") from None
    rest = words.instream.read()
    # The lexer has read the character that ended the word.
    end = len(command) - len(rest)
    return first, command[end - 1:] if command[end - 1:end] in tuple(" \t\r\n();<>|&") else rest


def with_program_from(home: Path, command: str, start: Path | None = None) -> str:
    """The command runs in the job's folder, but a script such as ./verify.sh is meant to be found from `home`.

    Its path becomes absolute, or starts from `start`."""
    program, rest = split_program(command)
    if "/" not in program or os.path.isabs(program) or not (home / program).is_file():
        return command
    path = os.path.join(".", os.path.relpath(home / program, start)) if start else str(home / program)
    return shlex.quote(path) + rest


def failures(command: str, stdout: str, folder: Path, clean: Path, environment: Mapping[str, str],
             deadline: float) -> Iterator[str]:
    with Job(["/bin/sh", "-c", command], deadline=deadline, cwd=folder, stdin=stdout.encode(),
             env={**environment, CLEAN_VARIABLE: str(clean)}) as job:
        try:
            job.await_exit([job.process.pid])
        except JobHung:
            raise ScenarioError(f"the check {command!r} was still running after {deadline:g} s") from None
        if status := job.process.wait():
            yield f"the check returned {status}\n{(job.stdout + job.stderr)[-2000:]}".rstrip()
