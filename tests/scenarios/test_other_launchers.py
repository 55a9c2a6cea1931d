"""Jobs in a Slurm allocation and under a PMIx launcher, with stand-ins for both. tests/cluster has the real ones."""

import os

import pytest


@pytest.mark.parametrize("tasks, hosts", [("2(x2),1", "aabbc"), ("1,3,1", "abbbc"), ("1(x3)", "abc")])
def test_the_hosts_and_slots_of_a_slurm_allocation_are_used(mpi, tasks, hosts):
    for name, script in [("scontrol", r"printf 'a\nb\nc\n'"), ("hop", 'shift; exec sh -c "$*"')]:
        (mpi.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (mpi.folder / name).chmod(0o755)
    mpi.env.update(PATH=f"{mpi.folder}:{os.environ['PATH']}", SLURM_JOB_NODELIST="a,b,c", SLURM_TASKS_PER_NODE=tasks)
    outcome = mpi.command([mpi.mpiexec, "--launcher", "./hop", "--interface", "lo", "--events", "log",
                           mpi.program("run_script"), "init", "finalize"]).finish()
    assert outcome.status == 0, outcome.stderr
    starts = sorted((event["rank"], event["host"]) for event in mpi.events("log") if event["event"] == "start")
    assert "".join(host for _, host in starts) == hosts


# Rules: LIMIT-13
def test_under_a_pmix_launcher_the_ranks_of_a_host_map_one_table_of_addresses(mpi):
    outcome = mpi.command([mpi.mpiexec, "-n", 4, "env", "-u", "EXEUNT_LINK", mpi.program("address_table")]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def test_ranks_whose_leader_cannot_share_the_table_read_the_addresses_themselves(mpi):
    """The limit on files keeps it from filling a memfd, and so rules shared memory out as well."""
    script = f"ulimit -f 0; unset EXEUNT_LINK; exec {mpi.program('communicators')} every_constructor"
    outcome = mpi.command([mpi.mpiexec, "--transport", "ofi", "-n", 6, "sh", "-c", script]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def test_only_a_rank_of_a_pmix_launcher_loads_pmix(mpi):
    def loads_pmix(*wrapper):
        outcome = mpi.command([mpi.mpiexec, "-n", 1, "env", *wrapper, "LD_DEBUG=files", mpi.program("run_script"),
                               "init", "finalize"]).finish()
        assert outcome.status == 0, outcome.stderr
        return "file=libpmix" in outcome.stderr

    assert loads_pmix("-u", "EXEUNT_LINK") and not loads_pmix()


def test_under_a_pmix_launcher_an_outvoted_rank_aborts_the_job(mpi):
    """Only the launcher can end a frozen rank. Without their link, ranks take mpiexec for any PMIx launcher."""
    outcome = mpi.command([mpi.mpiexec, "--failure-timeout", "1s", "-n", 2, "env", "-u", "EXEUNT_LINK",
                           mpi.program("run_script"), "init", "meet=0", "0@raise=19", "hang"]).finish()
    assert outcome.status == 125 and "aborted with status 125" in outcome.stderr, outcome.stderr
