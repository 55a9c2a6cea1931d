"""Programs that keep Open MPI's own library, under Exeunt's mpiexec."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

LINES = [f"{rank} of 4 got 7 beside 1 in program {rank // 3}" for rank in range(4)]


@pytest.fixture(scope="module")
def program(peer_prefix, tmp_path_factory):
    prefix = peer_prefix("prrte")
    path = tmp_path_factory.mktemp("open_mpi") / "broadcast"
    source = Path(__file__).parents[1] / "scenarios/programs/open_mpi_broadcast.c"
    subprocess.run(["gcc", source, "-o", path, f"-I{prefix}/include",
                    f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi"], check=True, timeout=60)
    return path


def start(mpi, program, *words, hosts=("-host", "n1:2,n2:2")):
    """Each rank notes the folder of its segments. The fixtures look after TMPDIR."""
    (mpi.folder / "journal").mkdir(exist_ok=True)
    command = ["sh", "-c", 'echo $OMPI_MCA_btl_sm_backing_directory >>folders; exec "$@"', "-", program, *words]
    options = [*hosts, "--journal-dir", mpi.folder / "journal", "-x", "OMPI_MCA_mpi_yield_when_idle=1"]
    return mpi.command([mpi.mpiexec, *options, "-n", 3, *command, ":", "-n", 1, *command])


def leftovers(mpi):
    folders = set((mpi.folder / "folders").read_text().split())
    assert len(folders) == 2
    return [*filter(os.path.exists, folders), *os.listdir(mpi.folder / "journal")]


# Rules: JOIN-8
@pytest.mark.parametrize("hosts", [("-host", "n1:2,n2:2"), ("--virtual-hosts", 2)], ids=["ssh", "virtual"])
def test_they_work_across_hosts(mpi, cluster, program, hosts):
    outcome = start(mpi, program, hosts=hosts).finish(orphans=True)
    assert (outcome.status, sorted(outcome.lines), leftovers(mpi)) == (0, LINES, []), outcome.stderr


# Rules: JOIN-8
@pytest.mark.parametrize("number, policy, status, verdict", [(9, "abort", 137, "died of signal 9"),
                                                             (0, "abort", 3, "without calling MPI_Finalize"),
                                                             (9, "continue", 1, "do not use Exeunt's library")])
def test_a_failure_ends_the_job_and_leaves_nothing(mpi, cluster, program, number, policy, status, verdict):
    mpi.env["EXEUNT_ON_FAILURE"] = policy
    outcome = start(mpi, program, number).finish(orphans=True)
    assert (outcome.status, leftovers(mpi)) == (status, []) and verdict in outcome.stderr, outcome.stderr


# Rules: JOIN-8
def test_after_a_kill_of_every_process_a_sweep_removes_their_segments(mpi, cluster, program):
    job = start(mpi, program, signal.SIGSTOP.value)
    job.await_output("got", 4)
    processes = cluster.job_processes()
    for pid in processes:
        mpi.kill(pid, signal.SIGSTOP)
    cluster.kill(processes)
    job.finish(orphans=True)
    assert len([path for left in leftovers(mpi) for path in Path(left).glob("sm_segment.*")]) == 4
    for host in ("n1", "n2"):
        assert mpi.command(["ssh", host, mpi.mpiexec, "--sweep", "--journal-dir", mpi.folder / "journal"]
                           ).finish(orphans=True).status == 0
    assert leftovers(mpi) == []


# Rules: JOIN-9
def test_a_job_of_both_libraries_is_refused(mpi, program):
    outcome = mpi.command([mpi.mpiexec, "-n", 1, program, ":", "-n", 1, "run_script", "init", "finalize"]).finish()
    assert outcome.status == 1 and "is linked to Open MPI and 'run_script' is not" in outcome.stderr


# Rules: JOIN-8
def test_the_messages_of_open_mpi_reach_the_user(mpi, program):
    """With one rank there is no rank 1 to send to."""
    outcome = mpi.command([mpi.mpiexec, "-n", 1, program, 0]).finish()
    assert outcome.status != 0 and "MPI_ERR_RANK: invalid rank" in outcome.stderr
