"""An installed MPI: how to build a program with it, and how to start that at its best."""

import os
import subprocess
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


class Library:
    libfabric_of_mpich: Path | None = None

    def __init__(self, prefix: Path, folder: Path) -> None:
        self.mpiexec = prefix / "bin/mpiexec"
        text = subprocess.run([self.mpiexec, "--version"], capture_output=True, text=True, check=True).stdout
        self.kind = "Exeunt" if "Exeunt" in text else "MPICH" if "HYDRA" in text else "Open MPI"
        self.name = f"{self.kind} {next(word for word in text.split() if word[0].isdigit())}"
        if self.kind == "MPICH" and (prefix / "lib/libfabric.so.1").exists():
            Library.libfabric_of_mpich = prefix / "lib/libfabric.so.1"
        self.folder = folder
        folder.mkdir()
        for source in Path(__file__).parent.glob("*.c"):
            subprocess.run([prefix / "bin/mpicc", "-O2", "-o", folder / source.stem, source,
                            f"-Wl,-rpath,{prefix}/lib"], check=True,
                           env={**os.environ, "OMPI_CC": "cc", "MPICH_CC": "cc"})

    def build_for_mpich_abi(self, name: str) -> str:
        """For Exeunt's build folder, which has a header of that ABI. Returns the name of the program."""
        program, prefix = f"{name}_for_mpich_abi", self.mpiexec.parent.parent
        if not (self.folder / program).exists():
            subprocess.run(["cc", "-O2", "-o", self.folder / program, Path(__file__).parent / f"{name}.c",
                            f"-I{prefix}/generated/mpich/include", f"-L{prefix}/lib/exeunt/mpich", "-lexeunt_mpich",
                            f"-Wl,-rpath,{prefix}/lib/exeunt/mpich"], check=True)
        return program

    def options(self, setup: Setup) -> list[str]:
        """Each gets its leanest settings, and all traffic stays on loopback."""
        fits = setup.ranks <= CORES
        if self.kind == "Exeunt" and setup.rdm:
            return ["--transport", "ofi", "--provider", "tcp-rdm", "-x", f"LD_PRELOAD={self.libfabric_of_mpich}"]
        if self.kind == "Exeunt":
            return ["--transport", "ofi" if setup.tcp else "auto", "-x", "FI_PROVIDER=tcp",
                    "--on-failure", "continue" if setup.survives else "restart" if setup.restarts else "abort",
                    *(["--virtual-hosts", str(setup.hosts)] if setup.hosts > 1 else [])]
        if self.kind == "MPICH":
            return ["-bind-to", "core" if fits else "none", "-genv", "MPIR_CVAR_NOLOCAL", str(int(setup.tcp)),
                    "-genv", "MPIR_CVAR_CH4_NETMOD", "ofi" if setup.tcp else "ucx", "-genv", "UCX_TLS", "self,sm",
                    "-genv", "FI_PROVIDER", "tcp", "-genv", "FI_TCP_IFACE", "lo"]
        return ["--allow-run-as-root", "--oversubscribe", "--bind-to", "core" if fits else "none",
                "--mca", "pml", "ob1", "--mca", "btl", "self,tcp" if setup.tcp else "self,sm", "--mca", "osc", "sm",
                "--mca", "btl_tcp_if_include", "lo", *(["--with-ft", "ulfm"] if setup.survives else [])]

    def run(self, setup: Setup, program: str, *arguments: str, deadline: float = 300,
            until: str = "") -> Samples:
        """The numbers that it printed after each name, and the times at which it `began` and `exited`.

        Empty if it hung."""
        command = [str(self.mpiexec), *self.options(setup), "-n", str(setup.ranks), str(self.folder / program)]
        began = time.monotonic()
        with Job([*command, *arguments], deadline=deadline, cwd=self.folder) as job:
            try:
                if until:
                    job.await_output(until)
                else:
                    job.await_exit([job.process.pid])
            except JobError:
                return {}
            if job.process.poll() and "crash" not in arguments and not until:
                return {}
            numbers = {"began": [began], "exited": [time.monotonic()]}
            for words in map(str.split, job.stdout.splitlines()):
                if len(words) == 2 and words[1][0].isdigit():
                    numbers.setdefault(words[0], []).append(float(words[1]))
            return numbers
