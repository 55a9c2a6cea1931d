"""Every collective in its nonblocking and persistent forms."""

import pytest

# One host, and hosts of two ranks, where the collectives use other algorithms and both transports.
layouts = pytest.mark.parametrize("options", [[], ["--virtual-hosts", 3]], ids=["one host", "three hosts"])


@layouts
def test_a_persistent_collective_moves_fresh_data_at_every_start(mpi, options):
    mpi.passes(6, "collective_forms", "restart", "barrier_waits_at_every_start", options=options)


@layouts
def test_nonblocking_collectives_that_overlap_keep_their_messages_apart(mpi, options):
    mpi.passes(6, "collective_forms", "overlap", options=options)


@layouts
def test_each_rank_may_start_persistent_collectives_in_its_own_order(mpi, options):
    mpi.passes(6, "collective_forms", "start_in_any_order", options=options)
