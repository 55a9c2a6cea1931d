"""Connections under the system's limits, and on networks that are absent or broken."""

import os
import resource

import pytest

needs_high_descriptors = pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2048,
                                            reason="the hard limit on descriptors is too low")


def limited(mpi, limit, ranks, *cases):
    return mpi.command([mpi.mpiexec, "-n", ranks, "prlimit", limit, mpi.program("connections"), *cases]).finish()


@needs_high_descriptors
@pytest.mark.parametrize("case", ["leave_the_small_numbers_alone", "go_past_the_soft_limit"])
def test_connections_take_no_descriptors_from_the_program(mpi, transport, case):
    mpi.passes(6, "connections", case)


@pytest.mark.parametrize("transport, caller, spare", [
    ("auto", 1, 0), ("auto", 1, 1), ("auto", 0, 0), ("auto", 0, 1), ("ofi", 1, 0), ("ofi", 0, 0)
], indirect=["transport"])
def test_the_hard_limit_on_descriptors_is_named(mpi, transport, caller, spare):
    outcome = mpi.run(2, "connections", "reach_the_hard_limit", env={"CALLER": str(caller), "SPARE": str(spare)})
    assert outcome.status == 1 and "broke" not in outcome.stderr
    assert "Too many open files (the limit on descriptors, ulimit -n, is 100)" in outcome.stderr


@pytest.mark.unsanitized
def test_the_limit_is_named_wherever_the_start_of_libfabric_reaches_it(mpi):
    for limit in range(6, 64, 2):
        words = ["prlimit", f"--nofile={limit}", mpi.program("connections"), "talk_to_all"]
        outcome = mpi.command(words, env={"EXEUNT_TRANSPORT": "ofi"}).finish()
        if outcome.status == 0:
            break
        assert "Too many open files" in outcome.stderr, limit
    assert outcome.status == 0


def test_the_limit_on_file_size_is_named(mpi):
    outcome = limited(mpi, "--fsize=100000", 2, "talk_to_all")
    assert outcome.status == 1 and "cannot create shared memory" in outcome.stderr
    assert "ulimit -f, is 100000 bytes" in outcome.stderr


@pytest.mark.unsanitized
def test_the_limit_on_locked_memory_is_named(mpi, transport):
    if os.geteuid() == 0:
        mpi.prefix = ["setpriv", "--bounding-set=-ipc_lock"]
    outcome = limited(mpi, "--memlock=32768", 2, "lock_new_memory", "talk_to_all")
    assert outcome.status == 1 and "ulimit -l, is 32 KiB" in outcome.stderr, outcome.stderr


def test_the_kernels_reason_for_a_broken_connection_is_shown(mpi, network):
    network.run("nft", "table ip wall { chain input { type filter hook input priority 0; "
                       "tcp flags syn reject with icmp type host-unreachable; }; }")
    outcome = mpi.run(2, "connections", "talk_to_all")
    assert outcome.status == 125 and "No route to host" in outcome.stderr


@pytest.mark.parametrize("launcher", [[], ["mpiexec", "-n", "1"]], ids=["alone", "mpiexec"])
def test_one_rank_needs_no_interface(mpi, no_network, launcher):
    outcome = mpi.command([*launcher, mpi.program("connections"), "talk_to_all"]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def test_a_program_survives_a_network_that_loses_packets(mpi, lossy_network):
    mpi.passes(3, "connections", "talk_to_all", "talk_to_all", deadline=120)
