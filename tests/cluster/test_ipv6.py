"""Jobs between hosts that can reach each other only by IPv6."""

import pytest
from test_slurm_and_prrte import act, pmix_launcher  # noqa: F401

ADDRESSES = {"head": "fd77::ff", "n1": "fd77::1", "n2": "fd77::2"}


@pytest.fixture
def ipv6(cluster):
    for host, address in ADDRESSES.items():
        cluster.ip(host, f"addr add {address}/64 dev eth0 nodad")
    yield cluster
    for host, address in ADDRESSES.items():
        cluster.ip(host, f"addr del {address}/64 dev eth0")


def test_a_job_over_ssh_survives_a_frozen_rank(mpi, ipv6):
    for host in ("n1", "n2"):
        ipv6.drop(host, outgoing="ether type ip")
    ssh = f"ssh -i {ipv6.folder}/key -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR"
    outcome = mpi.act(4, "init return sum 3@raise=19 recv=3 shrink sum finalize", options=[
        "--launcher", ssh, "-host", "[fd77::1]:2,[fd77::2]:2", "--interface", "fd77::/64", "--on-failure", "continue",
        "--failure-timeout", "2s"])
    assert outcome.status == 0 and [outcome.of(rank).count("failed") for rank in range(3)] == [1] * 3, outcome.stderr


def test_a_job_runs_under_another_launcher(mpi, ipv6, pmix_launcher):  # noqa: F811
    """The launcher itself needs TCP over IPv4."""
    for host in ("n1", "n2"):
        ipv6.drop(host, outgoing="ip protocol udp")
    outcome = act(mpi, pmix_launcher, "init sum sleep=1500 sum finalize", interface="fd77::/64", report_fabric="yes",
                  failure_timeout="1s")
    assert outcome.status == 0 and "the provider is tcp, on eth0 (fd77::1)" in outcome.stderr, outcome.stderr
