"""One job: started with a deadline, and checked for leftover processes and files."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from .bounded_read import read_tail, read_text

MARK = "MPISCENARIO_JOB"


class JobError(AssertionError):
    """The job broke a rule that holds for every job."""


class JobHung(JobError):
    """The job was still running at its deadline."""


class JobLeftovers(JobError):
    """The job left a process or a file."""


@dataclass
class Outcome:
    status: int  # as a shell reports it: 128 + N after signal N
    stdout: str
    stderr: str
    seconds: float

    @property
    def lines(self) -> list[str]:
        return self.stdout.splitlines()

    def of(self, rank: int) -> list[str]:
        """The lines that start with this rank's number, without it."""
        return [line.split(" ", 1)[1] for line in self.lines if line.startswith(f"{rank} ")]


def _is_running(pid: int) -> bool:
    try:
        status = Path("/proc", str(pid), "status").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return False
    return "\nState:\tZ" not in status or "\nThreads:\t1\n" not in status


def _exits_by(pid: int, deadline: float) -> bool:
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    except (OSError, AttributeError):  # Linux before 5.3, or a Python that was built for it
        while _is_running(pid) and time.monotonic() < deadline:
            time.sleep(0.005)
        return not _is_running(pid)
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    events = poller.poll(max(0, deadline - time.monotonic()) * 1000)
    os.close(descriptor)
    return bool(events)


def _process_entries() -> set[tuple[int, int]]:
    """Each pid with the inode of its folder, which a later process with the same pid does not share."""
    return {(int(entry.name), entry.inode()) for entry in os.scandir("/proc") if entry.name.isdigit()}


class Job:
    """A running command. Its descendants are known by a mark in their environment."""

    def __init__(self, command: Sequence[str | Path], *, deadline: float = 60, cwd: Path | None = None,
                 env: Mapping[str, str] | None = None, stdin: bytes = b"") -> None:
        self.command = [str(word) for word in command]
        self._mark = uuid.uuid4().hex
        self._scratch = Path(tempfile.mkdtemp(prefix="mpiscenario-"))
        self.tmpdir = self._scratch / "tmp"
        self.tmpdir.mkdir()
        (self._scratch / "stdin").write_bytes(stdin)
        self._older_processes = _process_entries()
        self._has_no_process = False
        self._started = time.monotonic()
        self._deadline = self._started + deadline
        environment = {**os.environ, "TMPDIR": str(self.tmpdir), **(env or {}), MARK: self._mark}
        try:
            with (open(self._scratch / "stdin", "rb") as source, open(self._scratch / "stdout", "ab") as out,
                  open(self._scratch / "stderr", "ab") as err):
                self.process = subprocess.Popen(self.command, stdin=source, stdout=out, stderr=err, cwd=cwd,
                                                env=environment, start_new_session=True)
        except OSError:
            shutil.rmtree(self._scratch)
            raise

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def stdout(self) -> str:
        return read_text(self._scratch / "stdout", newline="")

    @property
    def stderr(self) -> str:
        return read_text(self._scratch / "stderr", newline="")

    def processes(self) -> list[int]:
        """The live processes of the job."""
        mark = f"{MARK}={self._mark}".encode()
        found = []
        for pid, _ in sorted(_process_entries() - self._older_processes):
            try:
                if mark in Path(f"/proc/{pid}/environ").read_bytes():
                    found.append(pid)
            except OSError:
                continue  # it ended meanwhile, or is another user's
        return found

    def await_output(self, text: str, count: int = 1) -> str:
        """Waits until stdout has shown the text that many times, and returns it all."""
        while True:
            running = self.process.poll() is None
            output = self.stdout
            if output.count(text) >= count:
                return output
            if not running or time.monotonic() > self._deadline:
                raise JobError(self._report(f"never printed {text!r} {count} time(s)"))
            time.sleep(0.002)

    def await_exit(self, pids: Sequence[int]) -> None:
        """Waits until these processes have ended."""
        for pid in pids:
            if not _exits_by(pid, self._deadline):
                raise JobHung(self._report(f"had process {pid} still running at its deadline"))

    def finish(self, *, orphans: bool = False) -> Outcome:
        """Waits for the end. With `orphans`, other processes may outlive the first until the deadline."""
        try:
            if self.process.returncode is None:
                self.await_exit([self.process.pid])
            status = self.process.wait()
            seconds = time.monotonic() - self._started
            while orphans and (left := self.processes()):
                self.await_exit(left)
            leftovers = [f"process {pid}" for pid in self.processes()] + [str(path) for path in self.tmpdir.iterdir()]
            if leftovers:
                raise JobLeftovers(self._report("left " + ", ".join(leftovers)))
            self._has_no_process = True
            return Outcome(128 - status if status < 0 else status, self.stdout, self.stderr, seconds)
        finally:
            self.close()

    def close(self) -> None:
        """Kills whatever is left of the job and removes its scratch folder."""
        if not self._scratch.exists():
            return
        self.process.kill()
        for pid in [] if self._has_no_process else self.processes():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
        self.process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _report(self, problem: str) -> str:
        stdout, stderr = (read_tail(self._scratch / name, 4000) for name in ("stdout", "stderr"))
        return f"{' '.join(self.command)} {problem}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
