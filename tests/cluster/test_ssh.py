import os
import shutil
import time
from pathlib import Path

import pytest

TWO = ["-host", "n1:2,n2:2"]


def test_ranks_run_on_their_hosts_and_words_stay_words(mpi, cluster):
    (mpi.folder / "hosts").write_bytes(b"# ours\r\nn1 slots=2\r\n\r\nn2:1\r\n")
    words = "$(touch x); `touch y` 'a' \"b\" \\"
    outcome = mpi.command([mpi.mpiexec, "-f", "hosts", "--tag-output", "sh", "-c", 'printf "%s\\n" "$(hostname) $0"',
                           words]).finish()
    assert sorted(outcome.lines) == [f"[0] n1 {words}", f"[1] n1 {words}", f"[2] n2 {words}"]
    assert outcome.status == 0 and os.listdir(mpi.folder) == ["hosts"]


def test_the_solver_gets_the_answer_that_one_host_gets(mpi, cluster):
    heat = mpi.build / "examples/heat"
    assert mpi.passes(4, heat, options=TWO).stdout == mpi.passes(4, heat).stdout != ""


def test_the_user_chooses_the_network(mpi, cluster):
    cluster.drop("n1", incoming="ip saddr 10.77.0.2")
    assert mpi.act(4, "init sum finalize", options=[*TWO, "--interface", "10.78.0.0/24"]).status == 0


def test_a_quit_ends_all_hosts_while_mpiexec_is_stopped(mpi, cluster):
    job = mpi.start(4, "run_script", *"init barrier pid 3@await=go 3@quit=0 hang".split(), options=TWO)
    pids = [int(line.split()[2]) for line in job.await_output("pid", 4).splitlines()]
    job.process.send_signal(19)
    (mpi.folder / "go").touch()
    job.await_exit(pids)
    job.process.send_signal(18)
    assert job.finish().status == 0


@pytest.mark.parametrize("host", ["n253", "n3"])
def test_an_unreachable_host_is_named(mpi, cluster, host):
    cluster.drop("n3", incoming="")
    outcome = mpi.act(2, "init finalize", options=["-host", f"n1,{host}", "--launch-timeout", "4s"], deadline=15)
    assert outcome.status == 125 and f"host {host}" in outcome.stderr


def test_a_host_that_lacks_the_program_is_named(mpi, cluster):
    shutil.copy(mpi.program("run_script"), f"{cluster.local}-n1")
    outcome = mpi.run(4, cluster.local / "run_script", "init", "finalize", options=TWO)
    assert outcome.status == 127 and "n2" in outcome.stderr and outcome.stderr.count("\n") == 1


def test_a_first_message_to_a_rank_that_computes_is_no_failure(mpi, cluster):
    outcome = mpi.act(2, "init 0@ssend=1 1@compute=3000 1@recv=0 finalize",
                      options=["-host", "n1,n2", "--failure-timeout", "500ms"])
    assert (outcome.status, outcome.of(1)) == (0, ["received"])


def test_after_a_kill_all_hosts_agree_and_finalize(mpi, cluster):
    outcome = mpi.act(4, "init return 2@raise=9 agree finalize", options=[*TWO, "--on-failure", "continue"])
    assert outcome.status == 0 and all(outcome.of(rank) == ["agreed 244", "failed"] for rank in (0, 1, 3))


def test_the_ranks_end_when_mpiexec_is_killed(mpi, cluster):
    job = mpi.start(4, "ring_traffic", options=TWO)
    job.await_output("pid", 4)
    job.process.kill()
    assert job.finish(orphans=True).status == 137


def footprint(pid):
    rollup = dict(line.split()[:2] for line in Path("/proc", pid, "smaps_rollup").read_text().splitlines())
    return int(rollup["Anonymous:"]), len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.parametrize("hosts", [4, 32])
def test_a_large_job_loses_a_host_shrinks_and_quits(mpi, cluster, hosts):
    cluster.grow(hosts)
    ranks, began = 4 * hosts, time.monotonic()
    job = mpi.start(ranks, "ring_traffic", "quit", deadline=180, options=[
        "-host", ",".join(f"n{i + 1}:4" for i in range(hosts)), "--on-failure", "continue", "--launch-timeout", "2m",
        "--failure-timeout", "20s"])
    memory, descriptors = zip(*(footprint(line.split()[2]) for line in job.await_output("pid", ranks).splitlines()))
    print(f"{ranks} ranks: started in {time.monotonic() - began:.1f} s; at most {max(memory)} KiB, "
          f"{max(descriptors)} descriptors a rank, {sum(descriptors) // ranks} on average")
    assert max(descriptors) < 80, "a rank connects only to those that it talks to"
    cluster.kill(cluster.job_processes("n3"))
    job.await_output(f"size {ranks - 4}\n", ranks - 4)
    (mpi.folder / "stop").touch()
    outcome = job.finish()
    assert outcome.status == 0 and "host n3" in outcome.stderr
