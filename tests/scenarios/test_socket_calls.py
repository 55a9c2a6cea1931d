"""How many system calls messages over TCP take."""

import os

import pytest

pytestmark = pytest.mark.unsanitized  # the program replaces functions that a sanitizer intercepts

OVER_TCP = ["--transport", "ofi", "--provider", "tcp"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="on an oversubscribed host every poll includes them")
def test_messages_within_a_host_come_before_the_sockets(mpi):
    mpi.passes(2, "socket_calls", "local_messages_seldom_poll_the_sockets",
               "local_messages_do_not_shut_other_hosts_out", options=OVER_TCP)


def test_long_messages_take_few_writes(mpi):
    mpi.passes(2, "socket_calls", "a_long_burst_shares_system_calls",
               "a_long_synchronous_send_is_not_cut_into_frames", options=OVER_TCP)


def test_partitions_take_few_writes(mpi):
    mpi.passes(2, "socket_calls", "short_partitions_share_a_system_call_and_leave_with_the_last",
               "a_partition_leaves_with_its_announcement", options=OVER_TCP)


# Rules: NET-4
def test_a_refused_send_returns_only_when_its_buffer_is_free(mpi):
    mpi.passes(2, "socket_calls", "a_refused_send_returns_only_when_its_buffer_is_free", options=OVER_TCP)
