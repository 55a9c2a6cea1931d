"""Six ranks on three hosts, with messages flowing, and then something goes wrong with a host or the network."""

import time

import pytest


class Traffic:
    def __init__(self, mpi, policy, timeout="1s"):
        self.mpi, self.policy = mpi, policy
        self.job = mpi.start(6, "ring_traffic", options=["-host", "n1:2,n2:2,n3:2", "--on-failure", policy,
                                                         "--failure-timeout", timeout])
        self.job.await_output("pid", 6)

    def stop(self):
        (self.mpi.folder / "stop").touch()
        outcome = self.job.finish(orphans=True)
        assert "check failed" not in outcome.stderr
        return outcome

    def ends_with(self, survivors, cause):
        if self.policy == "abort":
            outcome = self.job.finish(orphans=True)
            assert outcome.status == 125 and "size" not in outcome.stdout
        else:
            self.job.await_output(f"size {len(survivors)}\n", len(survivors))
            outcome = self.stop()
            assert outcome.status == 0
            assert [rank for rank in range(6) if outcome.of(rank)[-1] == f"size {len(survivors)}"] == survivors
        assert cause in outcome.stderr


@pytest.fixture(params=["abort", "continue"])
def policy(request):
    return request.param


def kill_agent(cluster, host):
    cluster.kill(pid for pid, words in cluster.job_processes(host).items() if "--agent" in words)


def test_a_killed_agent_costs_its_host(mpi, cluster, policy):
    traffic = Traffic(mpi, policy)
    kill_agent(cluster, "n2")
    traffic.ends_with([0, 1, 4, 5], "host n2")


@pytest.mark.parametrize("cut", [dict(incoming="", outgoing=""), dict(incoming=""), dict(outgoing="")],
                         ids=["silent", "deaf", "mute"])
def test_a_host_that_is_cut_off_is_the_only_one_to_go(mpi, cluster, policy, cut):
    traffic = Traffic(mpi, policy)
    cluster.drop("n1", **cut)
    traffic.ends_with([2, 3, 4, 5], "n1")


# Rules: FAIL-12
def test_the_side_that_reaches_mpiexec_goes_on_however_small(mpi, cluster, policy):
    traffic = Traffic(mpi, policy)
    outside = "{ 10.77.0.3, 10.77.0.254 }"
    for host in ("n1", "n2"):
        cluster.drop(host, incoming=f"ip saddr {outside}", outgoing=f"ip daddr {outside}")
    traffic.ends_with([4, 5], "silent")


def test_a_cut_shorter_than_the_timeout_loses_nothing(mpi, cluster, policy):
    traffic = Traffic(mpi, policy, timeout="4s")
    cluster.drop("n2", incoming="", outgoing="")
    time.sleep(2.2)  # the length of the cut, which is enough for a suspicion
    cluster.mend()
    outcome = traffic.stop()
    assert (outcome.status, outcome.stderr) == (0, "") and "size" not in outcome.stdout


@pytest.mark.parametrize("how", ["reset", "drop"])
def test_a_data_connection_that_breaks_while_heartbeats_pass_is_a_failure(mpi, cluster, policy, how):
    traffic = Traffic(mpi, policy, timeout="500ms")
    if how == "reset":
        cluster.reset_connections("n1", "n2")
    else:
        cluster.drop("n1", incoming="ip saddr 10.77.0.2 ip protocol tcp")
    if policy == "continue":
        traffic.job.await_output("size")
    outcome = traffic.stop() if policy == "continue" else traffic.job.finish()
    assert outcome.status == (125 if policy == "abort" else 0) and "connection" in outcome.stderr
    if how == "drop":
        assert "its host does not acknowledge" in outcome.stderr


def test_two_hosts_die_one_after_the_other(mpi, cluster):
    traffic = Traffic(mpi, "continue")
    cluster.drop("n1", incoming="", outgoing="")
    traffic.job.await_output("size 4\n", 4)
    kill_agent(cluster, "n3")
    traffic.ends_with([2, 3], "host n3")
