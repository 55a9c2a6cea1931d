"""What becomes of the sends that a rank completes just before it ends."""

import os

import pytest


def count(outcome, rank):
    return int(outcome.of(rank)[0].split()[1])


def received(mpi, *arguments):
    return count(mpi.recovers(2, "sends_before_termination", *arguments), 0)


# Rules: QUIT-19, FAIL-6
@pytest.mark.parametrize("ending", ["quit", "exit"])
@pytest.mark.parametrize("mode, messages, size", [("send", 5000, 8), ("isend", 100, 40000)])
def test_every_completed_send_outlives_a_quit_or_an_exit(mpi, transport, ending, mode, messages, size):
    assert received(mpi, ending, mode, messages, size) == messages


# Rules: QUIT-19
@pytest.mark.parametrize("mode", ["send", "isend", "bsend"])
def test_a_quit_loses_nothing_on_a_network_that_loses_packets(mpi, lossy_network, mode):
    assert received(mpi, "quit", mode, 1000, 8) == 1000


# Rules: QUIT-19, FAIL-6
@pytest.mark.parametrize("ending", ["quit", "exit"])
def test_an_ending_waits_for_a_lost_packet_to_be_sent_again(mpi, network, ending):
    network.drop("ip protocol tcp ip length > 1000 quota until 4000 bytes")  # the message's first three attempts
    network.drop("tcp flags & fin == fin")  # which would show the receiver that something is missing
    assert received(mpi, ending, "send", 1, 1000) == 1


# Rules: FAIL-6
@pytest.mark.skipif(os.environ.get("TEST_PROVIDER") == "tcp-rdm", reason="FAIL-15 promises less there")
def test_no_send_completes_while_its_bytes_would_die_with_the_sender(mpi, transport):
    outcome = mpi.recovers(2, "sends_before_termination", "kill", options=["--failure-timeout", "off"])
    assert count(outcome, 0) >= count(outcome, 1)


# Rules: QUIT-13
def test_a_quit_does_not_wait_for_ever_for_a_stopped_receiver(mpi, transport):
    mpi.recovers(2, "sends_before_termination", "quit", options=["--failure-timeout", "off", "--quit-grace", "3s"])


# Rules: FAIL-6
def test_on_one_host_every_completed_send_outlives_a_kill(mpi):
    assert received(mpi, "kill", "send", 5000, 8) == 5000


# Rules: FAIL-6, FAIL-15
def test_a_reset_connection_delivers_a_prefix_and_then_an_error(mpi, lossy_network):
    """The program checks the order, the contents and the error."""
    assert received(mpi, "kill", "isend", 1000, 100) <= 1000
