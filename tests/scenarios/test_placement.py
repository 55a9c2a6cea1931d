"""Mapping, ranking and binding. The hosts are hwloc's synthetic machines, on which mpiexec only reports."""

import os
import re
import subprocess

import pytest

# Sockets have the cores 0-7 and 8-15; NUMA nodes and L3 caches have four, L2 caches two; a core has two threads.
MACHINE = "package:2 numa:2 l3cache:1 l2cache:2 l1cache:2 core:1 pu:2"
REPORT = r"rank (\d+) on (\w+) (?:is not bound|would be bound to socket \S+, core (\S+), processor (\S+))"

# Answers as a kernel with 1,200 processors does, and prints the masks that it is given.
LARGE_KERNEL = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>

int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *mask)
{
    CPU_ZERO_S(bytes, mask);
    for (int i = 0; i < 1200; i++)
        CPU_SET_S(i, bytes, mask);
    errno = EINVAL;
    return 8 * bytes < 1200 ? -1 : 0;
}

int sched_setaffinity(pid_t pid, size_t bytes, const cpu_set_t *mask)
{
    int first = 0;
    while (first < 1200 && !CPU_ISSET_S(first, bytes, mask))
        first++;
    return dprintf(1, "bound to %d-%d\n", first, first + CPU_COUNT_S(bytes, mask) - 1) < 0;
}
"""


@pytest.fixture
def launch(mpi):
    """Each host's agent is started as on another machine. The file HOST.topology gives it a topology of its own."""
    (mpi.folder / "hop").write_text('#!/bin/sh\n[ -e "$1.topology" ] && export HWLOC_SYNTHETIC="$(cat "$1.topology")"\n'
                                    'export HWLOC_SYNTHETIC="${HWLOC_SYNTHETIC:-$MACHINE}"\nshift\nexec sh -c "$*"\n')
    (mpi.folder / "hop").chmod(0o755)

    def run(line, program="true", machine=MACHINE, **env):
        words = [mpi.mpiexec, "--launcher", "./hop", "--interface", "lo", "--report-bindings", *line.split()]
        variables = {"MACHINE": machine, "HWLOC_THISSYSTEM": "0", **env}
        return mpi.command([*words, *program.split()], env=variables).finish()
    return run


def places(outcome, unit="core"):
    """Each rank's host, and its cores or processors."""
    assert outcome.status == 0, outcome.stderr
    found = {int(rank): f"{host}:{(cores if unit == 'core' else processors) or 'none'}"
             for rank, host, cores, processors in re.findall(REPORT, outcome.stderr)}
    return " ".join(found[rank] for rank in range(len(found)))


# What Open MPI 5.0.11 does with the same options on the same topology.
@pytest.mark.parametrize("line, expected", [
    ("-H a:3,b:3 -n 4 --map-by package", "a:0-7 a:0-7 a:8-15 b:0-7"),
    ("-H a:6,b:6 -n 9 --map-by numa --bind-to core", "a:0 a:1 a:4 a:5 a:8 a:12 b:0 b:4 b:8"),
    ("-H a:6 -n 3 --map-by l2cache", "a:0-1 a:2-3 a:4-5"),
    ("-H a:6,b:6 -n 7 --map-by package:SPAN --bind-to core", "a:0 a:8 b:0 b:8 a:1 a:9 b:1"),
    ("-H a:32,b:32 --map-by ppr:1:l3cache", "a:0-3 a:4-7 a:8-11 a:12-15 b:0-3 b:4-7 b:8-11 b:12-15"),
    ("-H a:16,b:16 -n 6 --map-by slot:PE=4", "a:0-3 a:4-7 a:8-11 a:12-15 b:0-3 b:4-7"),
    ("-H a:16,b:16 -n 5 --map-by slot:PE=3", "a:0-2 a:3-5 a:8-10 a:11-13 b:0-2"),
    ("-H a:16,b:16 -n 6 --map-by node:PE=2", "a:0-1 b:0-1 a:2-3 b:2-3 a:4-5 b:4-5"),
    ("-H a:16,b:16 -n 5 --map-by package:PE=3", "a:0-2 a:3-5 a:8-10 a:11-13 b:0-2"),
    ("-H a:16,b:16 --map-by ppr:2:package:PE=2", "a:0-1 a:2-3 a:8-9 a:10-11 b:0-1 b:2-3 b:8-9 b:10-11"),
    ("-H a:4,b:4 -n 6 --map-by package --rank-by slot --bind-to core", "a:0 a:8 a:1 a:9 b:0 b:8"),
    ("-H a:4,b:4 -n 6 --map-by package --rank-by node --bind-to core", "a:0 b:0 a:8 b:8 a:1 a:9"),
    ("-H a:8,b:8 --map-by ppr:2:package --rank-by span --bind-to core", "a:0 a:8 b:0 b:8 a:1 a:9 b:1 b:9"),
    ("-H a:3,b:3 -n 6 --map-by node --rank-by slot --bind-to core", "a:0 a:1 a:2 b:0 b:1 b:2"),
    ("-H a:8 -n 2 --map-by pe-list=1,3,5", "a:1,3,5 a:1,3,5"),
    ("-H a:8 -n 3 --map-by pe-list=5,1,3:ordered", "a:5 a:1 a:3"),
    ("-H a:8 -n 2 --map-by package --bind-to none", "a:none a:none"),
    ("-H a:4 -n 6 --map-by package:OVERSUBSCRIBE", " ".join(["a:none"] * 6))])
def test_ranks_are_placed_as_by_open_mpi(launch, line, expected):
    assert places(launch(line)) == expected


@pytest.mark.parametrize("line, expected", [
    ("-n 3 --map-by slot:PE=3:HWTCPUS", "a:0-2 a:3-5 a:6-8"),
    ("-n 3 --map-by socket --bind-to hwthread", "a:0 a:1 a:16"),
    ("-n 2 --use-hwthread-cpus --cpus-per-rank 4", "a:0-3 a:4-7")])
def test_hardware_threads_can_be_the_cpus(launch, line, expected):
    assert places(launch("-H a:8 " + line), "processor") == expected


@pytest.mark.parametrize("line, expected", [
    ("-H a:3 --bind-to socket", "a:0-7 a:8-15 a:0-7"),
    ("-H a:3 --map-by core --bind-to numa", "a:0-3 a:4-7 a:8-11"),
    ("-H a:2 --map-by core", "a:none a:none"),
    ("-H a,b -n 3 --map-by slot:OVERSUBSCRIBE --bind-to core", "a:0 b:0 a:1"),
    ("-H a:1,b:3 --map-by node", "a:none b:none a:none b:none")])
def test_released_options_keep_their_meaning(launch, line, expected):
    assert places(launch(line)) == expected


@pytest.mark.parametrize("line, expected", [
    ("-H a:3 --bind-to core:6", "a:0-5 a:6-11 a:0-1,12-15"),
    ("-H a:3 --map-by socket --bind-to core:2", "a:0-1 a:2-3 a:8-9"),
    ("-H a:4 --map-by core:pe=2,oversubscribe -n 2", "a:0-1 a:2-3"),
    ("-H a:8 -npersocket 2 --rank-by socket --bind-to-core", "a:0 a:8 a:1 a:9"),
    ("-H a:8,b:8 -N 2 --map-by socket", "a:0-7 a:8-15 b:0-7 b:8-15"),
    ("-H a:16 --map-by slot:PE=8 -n 3 --oversubscribe", "a:0-7 a:8-15 a:0-7"),
    ("-H a:16,b:16 --map-by slot:PE=5", "a:0-4 a:8-12 a:5-7,13-14 b:0-4 b:8-12 b:5-7,13-14"),
    ("-H a:17 -n 17 --map-by socket", " ".join(["a:none"] * 17)),
    ("-H a:16 --cpus-per-task 12", "a:0-11"),
    ("-H a:2 --cpu-set 4-7 --bind-to core", "a:4 a:5"),
    ("-H localhost:2,a --nolocal", "a:none")])
def test_the_forms_of_mpich_and_of_open_mpi_4(launch, line, expected):
    assert places(launch(line)) == expected


def test_a_count_for_each_host_is_not_dropped_in_silence(launch):
    dropped = launch("-H a:8,b:8 -n 4 -ppn 2 --map-by slot:PE=2")
    assert dropped.status == 0 and "-ppn has no effect" in dropped.stderr
    kept = launch("-H a:8,b:8 -n 4 --map-by slot:PE=2 -ppn 2")
    assert places(kept) == "a:0-1 a:2-3 b:0-1 b:2-3" and "no effect" not in kept.stderr


@pytest.mark.parametrize("option, first, second", [("--map-by", "node", "slot"), ("-ppn", 2, 4)])
def test_a_mapping_for_one_of_the_programs_is_not_dropped_in_silence(launch, option, first, second):
    outcome = launch(f"-H a:8,b:8 -n 2 {option} {first} true : -n 2 {option} {second}")
    assert outcome.status == 0 and f"'{second}' replaces '{first}'" in outcome.stderr
    assert "replaces" not in launch(f"-H a:8,b:8 -n 2 {option} {first} true : -n 2 {option} {first}").stderr


def test_the_options_of_pals_count_processors_as_the_kernel_does(launch):
    machine = "package:1 core:4 pu:2(indexes=0,4,1,5,2,6,3,7)"
    assert places(launch("-H a --ppn 3 --depth=2 --cpu-bind depth", machine=machine), "processor") == \
        "a:0-1 a:2-3 a:4-5"
    assert places(launch("-H a,b --ppn 2 --cpu-bind=verbose,list:1,6:4", machine=machine)) == "a:1-2 a:0 b:1-2 b:0"
    assert places(launch("-H a:2 --cpu-bind core", machine=machine)) == "a:0 a:1"


def test_each_host_is_mapped_by_its_own_topology(mpi, launch):
    (mpi.folder / "b.topology").write_text("package:3 core:2 pu:1")
    assert places(launch("-H a,b --map-by ppr:1:socket")) == "a:0-7 a:8-15 b:0-1 b:2-3 b:4-5"
    assert places(launch("-H b:9,a:9 --map-by slot:PE=8")) == "a:0-7 a:8-15"
    outcome = launch("-H a,b --map-by l3cache")
    assert outcome.status == 2 and "host b cannot take part: it has no l3cache" in outcome.stderr


def test_a_machine_may_have_more_than_1024_processors(launch):
    outcome = launch("-H a --map-by ppr:1:socket:PE=2", machine="package:4 core:300 pu:1")
    assert places(outcome, "processor") == "a:0-1 a:300-301 a:600-601 a:900-901"
    assert places(launch("-H a:2 --bind-to socket:2", machine="package:4 core:300 pu:2"), "processor") == \
        "a:0-1199 a:1200-2399"


@pytest.mark.unsanitized
def test_a_kernel_with_more_than_1024_processors_gets_masks_of_its_size(mpi):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", mpi.folder / "kernel.so", "-xc", "-"], input=LARGE_KERNEL,
                   text=True, check=True, timeout=60)
    outcome = mpi.command([mpi.mpiexec, "--map-by", "slot:PE=600", "true"],
                          env={"LD_PRELOAD": "./kernel.so", "HWLOC_SYNTHETIC": "package:2 core:600 pu:1"}).finish()
    assert (outcome.status, sorted(outcome.lines)) == (0, ["bound to 0-599", "bound to 600-1199"]), outcome.stderr


def test_a_rank_really_gets_its_cpus(mpi):
    count = min(2, len(os.sched_getaffinity(0)))
    for cpus in range(1, count + 1):
        outcome = mpi.command([mpi.mpiexec, "--map-by", f"slot:PE={cpus}:HWTCPUS", "-n", "1", "nproc"]).finish()
        assert outcome.stdout == f"{cpus}\n"


@pytest.mark.parametrize("text", [
    b"rank 0=b slot=1:0-2\nrank 1=a slot=0,1,4\nrank 2=b slot=0:7;1:7\n",
    b"\xef\xbb\xbf# ours\r\nRANK 2 = b\tslots=7,15\r\n\r\nrank 0=b slot=8-10 # first\r\nrank\xc2\xa01=A slot=0-1,4"])
def test_a_rank_file_reads_as_it_is_meant(mpi, launch, text):
    (mpi.folder / "ranks").write_bytes(text)
    assert places(launch("-H a,b --rankfile ranks")) == "b:8-10 a:0-1,4 b:7,15"


def test_a_rank_file_may_bring_the_hosts_or_count_them(mpi, launch):
    (mpi.folder / "named").write_text("rank 0=b slot=1:*\nrank 1=a\n")
    (mpi.folder / "relative").write_text("rank 0=+n1 slot=3\nrank 1=+n0 slot=2\n")
    (mpi.folder / "sequence").write_text("b\na\nb\n")
    assert places(launch("--map-by rankfile:file=named")) == "b:8-15 a:none"
    assert places(launch("-H a,b -rf relative -n 1")) == "b:3"
    assert places(launch("--map-by seq:FILE=sequence --bind-to core")) == "b:0 a:0 b:1"


@pytest.mark.parametrize("text, problem", [
    ("rank 0=a slot=0\nrank 0=a slot=1", "line 2"), ("rank 1=a slot=0", "no line for rank 0"),
    ("rank 0=a slot=x", "'x' is not a list"), ("rank 0=c slot=0", "rank 0 on c"), ("0=a", "expected rank N="),
    ("rank 0=a slot=0", "no line for rank 1"), ("", "names no rank"), ("rank 9999999=a", "at most"),
    ("rank 0=a slot=0\nrank 1=a slot=1:8", "it lacks the CPUs '1:8'")])
def test_a_bad_rank_file_is_named(mpi, launch, text, problem):
    (mpi.folder / "ranks").write_text(text)
    outcome = launch("-H a -n 2 -rf ranks")
    assert outcome.status == 2 and problem in outcome.stderr and outcome.stderr.count("\n") == 1


@pytest.mark.parametrize("line, problem", [
    ("--map-by slot:garbage", "'slot:garbage'"), ("--map-by slot:PE=0", "PE=0"), ("--map-by ppr:2", "ppr:N:UNIT"),
    ("--map-by ppr:2:nodule", "ppr:N:UNIT"), ("--map-by slot:ORDERED", "PE-LIST"), ("--map-by seq", "FILE="),
    ("--map-by ppr:2:socket:SPAN", "SPAN"), ("--bind-to rack", "'rack'"), ("--bind-to core:x", "'core:x'"),
    ("--bind-to none:2", "'none:2'"), ("--rank-by size", "'size'"), ("--rank-by numa", "mapping by numa"),
    ("--map-by slot:PE=2 --bind-to core:3", "core:3"), ("--cpu-set 3-x", "list of CPUs"),
    ("--cpu-set 16", "16 cores"), ("-rf ranks --map-by socket", "no other mapping"),
    ("-n 5 --map-by slot:PE=4", "4 cores each to 4 ranks"), ("--map-by ppr:1:l2cache:PE=3", "to 0 ranks"),
    ("--cpu-bind list:0:99", "lacks the CPUs '99'"), ("--cpu-bind mask:0x3", "'mask:0x3'"),
    ("-d 2 --map-by socket", "no other mapping"),
    ("-n 9 --nooversubscribe", "9 ranks in its 8 slots")])
def test_what_cannot_be_done_is_refused(launch, line, problem):
    outcome = launch("-H a:8 " + line, "echo ran")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert problem in outcome.stderr and outcome.stderr.count("\n") == 1


def test_after_a_restart_the_ranks_of_a_lost_host_get_free_cpus(mpi, launch):
    (mpi.folder / "rank").write_text('[ $EXEUNT_RESTART_COUNT = 0 ] || exit 0\n[ $EXEUNT_RANK = 2 ] && kill -9 $PPID\n'
                                     'exec sleep 100\n')
    outcome = launch("-H a:2,b:2 --on-failure restart --map-by socket:PE=4", "sh rank")
    assert places(outcome) == "a:0-3 a:4-7 a:8-11 a:12-15"


def test_a_replacement_gets_the_cpus_of_the_rank_that_it_replaces(mpi):
    options = ["-H", "localhost:4", "--map-by", "socket:PE=4", "--report-bindings", "--inject",
               "kill rank=1 at=MPI_Allgather"]
    outcome = mpi.recovers(4, "replace", "report", options=options,
                           env={"HWLOC_SYNTHETIC": MACHINE, "HWLOC_THISSYSTEM": "0"})
    assert re.findall(r"core (\S+),", outcome.stderr) == ["0-3", "4-7", "8-11", "12-15", "4-7"], outcome.stderr


@pytest.mark.parametrize("variables, line, expected", [
    ({"SLURM_CPUS_ON_NODE": "32"}, "", "a:0-3 a:4-7"),
    ({"SLURM_CPUS_ON_NODE": "16"}, "", "a:0-7 a:8-15"),
    ({"SLURM_CPUS_ON_NODE": "32", "SLURM_HINT": "nomultithread"}, "--map-by socket", "a:0-7 a:16-23"),
    ({"SLURM_CPUS_ON_NODE": "8"}, "", "a:none a:none"),
    ({"SLURM_CPUS_ON_NODE": "32"}, "-n 1", "a:none"),
    ({"SLURM_CPUS_ON_NODE": "32"}, "--bind-to none", "a:none a:none")])
def test_slurm_s_cpus_per_task_binds_where_the_job_has_its_cpus_to_itself(mpi, launch, variables, line, expected):
    (mpi.folder / "scontrol").write_text('#!/bin/sh\necho "$3"\n')
    (mpi.folder / "scontrol").chmod(0o755)
    outcome = launch(line, PATH=f"{mpi.folder}:{os.environ['PATH']}", SLURM_JOB_ID="1", SLURM_JOB_NODELIST="a",
                     SLURM_TASKS_PER_NODE="2", SLURM_CPUS_PER_TASK="4", **variables)
    assert places(outcome, "processor") == expected
