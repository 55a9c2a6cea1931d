"""Runs mpiexec on hosts whose agents are stand-ins, on loopback. Each job starts, loses an inner host, and quits.
Prints a line of JSON for each, which plot.py draws."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path


def count_sockets(pid: int) -> int:
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            count += os.readlink(descriptor).startswith("socket:")
    return count


class Footprint(threading.Thread):
    """Follows a process until it exits: the most memory and sockets that it has had, and its processor time."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.pid = pid
        self.megabytes = self.seconds = 0.0
        self.sockets = 0
        self.start()

    def run(self) -> None:
        with contextlib.suppress(OSError, IndexError):
            while True:
                status = Path(f"/proc/{self.pid}/status").read_text()
                self.megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
                fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
                self.seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                self.sockets = max(self.sockets, count_sockets(self.pid))
                time.sleep(0.01)


def run_job(build: Path, hosts: int, per_host: int, options: list[str]) -> dict[str, object]:
    words = [build / "bin/mpiexec", "--launcher", build / "programs/stand_in_agent", "--tree-launch", "yes",
             "--interface", "lo", "--on-failure", "continue", "--stdin", "none", "--tag-output", "--timeout", "5m",
             "-host", f"stand-in[1-{hosts}]:{per_host}", *options, "none"]
    began = time.monotonic()
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE, text=True) as job:
        def await_lines(word: str, count: int) -> dict[int, str]:
            """Gives the tag of each agent's first rank, by its pid."""
            assert job.stdout
            lines = [job.stdout.readline().split() for _ in range(count)]
            assert all(line[1:2] == [word] for line in lines), f"not every host has printed '{word}'"
            tags = {int(pid): tag for tag, _, pid in lines}
            assert len(tags) == count, f"a host has printed '{word}' twice"
            return tags

        try:
            footprint = Footprint(job.pid)
            tags = await_lines("ready", hosts)
            started = time.monotonic()
            relay = max((pid for pid, tag in tags.items() if tag != "[0]"), key=count_sockets)
            children = count_sockets(relay) - len(["uplink", "listener"])
            killed = time.monotonic()
            os.kill(relay, signal.SIGKILL)
            await_lines("recovered", hosts - 1)
            recovered = time.monotonic()
            job.send_signal(signal.SIGUSR1)
            assert job.wait() == 0, "the job has failed"
        finally:
            job.kill()
    return {"kind": "stand-in", "ranks": hosts * per_host, "hosts": hosts, "orphans": children,
            "start_s": round(started - began, 3), "recover_s": round(recovered - killed, 3),
            "quit_s": round(time.monotonic() - recovered, 3), "mpiexec_cpu_s": footprint.seconds,
            "mpiexec_mb": round(footprint.megabytes, 1), "mpiexec_sockets": footprint.sockets}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--hosts", type=int, nargs="+", default=[64, 128, 256, 512, 1000])
    parser.add_argument("--ranks-per-host", type=int, default=128)
    parser.add_argument("--option", action="append", default=[], help="a further word for mpiexec")
    arguments = parser.parse_args()
    for hosts in arguments.hosts:
        print(json.dumps(run_job(arguments.build.resolve(), hosts, arguments.ranks_per_host, arguments.option)),
              flush=True)


if __name__ == "__main__":
    main()
