"""Which provider and network a job takes where there is an RDMA device beside the default route."""

import pytest


@pytest.fixture
def report(mpi):
    """Runs a job on the hosts a and b, which are both the guest."""
    (mpi.folder / "hop").write_text('#!/bin/sh\nshift; exec sh -c "$*"\n')
    (mpi.folder / "hop").chmod(0o755)

    def run(*options, at_rank_1="true"):
        script = f"[ $EXEUNT_RANK = 0 ] || {at_rank_1}; exec run_script init sum finalize"
        outcome = mpi.command([mpi.mpiexec, "--report-fabric", "--launcher", "./hop", "-host", "a,b", *options,
                               "sh", "-c", script]).finish()
        assert outcome.status == 0, outcome.stderr
        return outcome.stderr
    return run


def test_verbs_is_taken_without_being_asked_for(report):
    text = report()
    assert "the provider is verbs, on rxe0 (10.99.0.1), because it is the best that all ranks have" in text
    assert "ib0 is preferred to the default route, because it has RDMA" in text


def test_a_rank_that_may_pin_little_memory_makes_all_take_tcp(report):
    text = report(at_rank_1="{ ulimit -l 64; exec setpriv --bounding-set -ipc_lock run_script init sum finalize; }")
    assert "the provider is tcp, on ib0 (10.99.0.1)" in text
    assert "verbs is not used, because b lacks it: " in text and "ulimit -l, is 64 KiB" in text


def test_verbs_runs_over_ipv6(report):
    assert "the provider is verbs, on rxe0 (fd99::1)" in report("--interface", "fd99::/64")
