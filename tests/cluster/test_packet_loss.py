"""Between two hosts, over a network that loses packets. QUIT_RUNS sets how often each case runs."""

import os

import pytest


# Rules: QUIT-19
@pytest.mark.parametrize("run", range(int(os.environ.get("QUIT_RUNS", 2))))
@pytest.mark.parametrize("percent", [0, 10])
def test_a_quitters_last_sends_reach_another_host(mpi, cluster, percent, run):
    if percent:
        # Only between the ranks: a loss on the way to mpiexec would merely slow the start.
        for host, other in (("n1", "10.77.0.2"), ("n2", "10.77.0.1")):
            cluster.drop(host, incoming=f"ip saddr {other} numgen random mod 100 < {percent}")
    outcome = mpi.recovers(2, "sends_before_termination", "quit", ["send", "isend"][run % 2], 1000, 8,
                           options=["-host", "n1,n2"])
    assert outcome.lines == ["0 received 1000"]
