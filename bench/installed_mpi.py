"""An installed MPI: how to build a program with it, and how to start that at its best."""

import copy
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from mpiscenario.job import Job, JobError

CORES = len(os.sched_getaffinity(0))
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Setup:
    ranks: int = 2
    tcp: bool = False
    rdm: bool = False  # with `tcp`: over the provider that MPICH uses, in the libfabric that it comes with
    survives: bool = False
    restarts: bool = False  # these two are for Exeunt alone
    hosts: int = 1


def sources_of(program: str) -> list[Path]:
    """A program is one file, or the files of a folder."""
    path = Path(__file__).parent / program
    return sorted(path.glob("*.c")) if path.is_dir() else [path.with_suffix(".c")]


class Library:
    libfabric_of_mpich: Path | None = None
    is_lean = True  # or else it runs with its default settings

    def __init__(self, prefix: Path, folder: Path) -> None:
        self.mpiexec = prefix / "bin/mpiexec"
        text = subprocess.run([self.mpiexec, "--version"], capture_output=True, text=True, check=True).stdout
        self.kind = "Exeunt" if "Exeunt" in text else "MPICH" if "HYDRA" in text else "Open MPI"
        self.name = f"{self.kind} {next(word for word in text.split() if word[0].isdigit())}"
        if self.kind == "MPICH" and (prefix / "lib/libfabric.so.1").exists():
            Library.libfabric_of_mpich = prefix / "lib/libfabric.so.1"
        self.folder = folder
        folder.mkdir()

    def with_each_tuning(self) -> list["Library"]:
        """A peer runs with its leanest settings and with its default ones, and the faster counts."""
        if self.kind == "Exeunt":
            return [self]
        default = copy.copy(self)
        default.is_lean = False
        return [self, default]

    def build(self, program: str) -> Path:
        prefix = self.mpiexec.parent.parent
        if not (self.folder / program).exists():
            subprocess.run([prefix / "bin/mpicc", "-O2", "-pthread", "-o", self.folder / program,
                            *sources_of(program), f"-Wl,-rpath,{prefix}/lib"], check=True,
                           env={**os.environ, "OMPI_CC": "cc", "MPICH_CC": "cc"})
        return self.folder / program

    def build_for_mpich_abi(self, name: str) -> str:
        """For Exeunt's build folder, which has a header of that ABI. Returns the name of the program."""
        program, prefix = f"{name}_for_mpich_abi", self.mpiexec.parent.parent
        if not (self.folder / program).exists():
            subprocess.run(["cc", "-O2", "-pthread", "-o", self.folder / program, *sources_of(name),
                            f"-I{prefix}/generated/mpich/include", f"-L{prefix}/lib/exeunt/mpich", "-lexeunt_mpich",
                            f"-Wl,-rpath,{prefix}/lib/exeunt/mpich"], check=True)
        return program

    def options(self, setup: Setup) -> list[str]:
        """All traffic stays on loopback."""
        if self.kind == "Exeunt" and setup.rdm:
            return ["--transport", "ofi", "--provider", "tcp-rdm", "-x", f"LD_PRELOAD={self.libfabric_of_mpich}"]
        if self.kind == "Exeunt":
            return ["--transport", "ofi" if setup.tcp else "auto", "-x", "FI_PROVIDER=tcp",
                    "--on-failure", "continue" if setup.survives else "restart" if setup.restarts else "abort",
                    *(["--virtual-hosts", str(setup.hosts)] if setup.hosts > 1 else [])]
        return self.mpich_options(setup) if self.kind == "MPICH" else self.open_mpi_options(setup)

    def mpich_options(self, setup: Setup) -> list[str]:
        variables = {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
        if setup.tcp:
            variables |= {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"}
        elif self.is_lean:
            variables |= {"MPIR_CVAR_CH4_NETMOD": "ucx"}
        binding = ["-bind-to", "core"] if self.is_lean and setup.ranks <= CORES else []
        return [*binding, *(word for name, value in variables.items() for word in ("-genv", name, value))]

    def open_mpi_options(self, setup: Setup) -> list[str]:
        parameters = {"btl_tcp_if_include": "lo"}
        if setup.tcp:
            parameters |= {"pml": "ob1", "btl": "self,tcp", "osc": "^sm,ucx"}
        elif self.is_lean:
            parameters |= {"pml": "ob1", "btl": "self,sm", "osc": "sm,rdma"}
        binding = ["--bind-to", "core" if setup.ranks <= CORES else "none"] if self.is_lean else []
        return ["--allow-run-as-root", "--oversubscribe", *binding, *(["--with-ft", "ulfm"] if setup.survives else []),
                *(word for name, value in parameters.items() for word in ("--mca", name, value))]

    def run(self, setup: Setup, program: str, *arguments: str, deadline: float = 300,
            until: str = "") -> Samples:
        """The numbers that it printed after each name, and the times at which it `began` and `exited`.

        Empty if Exeunt hung or failed. Of a peer that does, the numbers until then count."""
        command = [str(self.mpiexec), *self.options(setup), "-n", str(setup.ranks), str(self.build(program))]
        began = time.monotonic()
        with Job([*command, *arguments], deadline=deadline, cwd=self.folder) as job:
            try:
                if until:
                    job.await_output(until)
                else:
                    job.await_exit([job.process.pid])
                has_failed = bool(job.process.poll()) and "crash" not in arguments and not until
            except JobError:
                has_failed = True
            numbers = {} if has_failed else {"began": [began], "exited": [time.monotonic()]}
            if has_failed:
                print(f"bench: {self.name} hung or failed in {program}, after: {job.stdout[-60:]!r}", file=sys.stderr)
                if self.kind == "Exeunt":
                    return {}
            for words in map(str.split, job.stdout.splitlines()):
                if len(words) == 2 and words[1][0].isdigit():
                    numbers.setdefault(words[0], []).append(float(words[1]))
            return numbers
