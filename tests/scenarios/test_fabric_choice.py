"""Which provider and network a job takes. tests/guest has the same with a real RDMA device."""

import os

import pytest

SCRIPT = "init sum finalize".split()
WITHOUT_LINK = "unset EXEUNT_LINK"  # ranks then take mpiexec for any PMIx launcher


class Hosts:
    """The hosts a and b, which are this machine with these interfaces. Each rank has its own /sys/class/net."""

    def __init__(self, mpi, network):
        self.mpi, self.network = mpi, network
        self.setup = ["mount -t tmpfs none /sys/class/net"]
        (mpi.folder / "hop").write_text('#!/bin/sh\nshift; exec sh -c "$*"\n')
        (mpi.folder / "hop").chmod(0o755)
        network.run("ip", "link", "set", "lo", "up")

    def add(self, name, address, *, default=False, rank="*", **attributes):
        for command in (f"link add {name} up type veth peer name {name}-peer", f"link set {name}-peer up",
                        f"addr add {address} dev {name}" + " nodad" * (":" in address)):
            self.network.run("ip", *command.split())
        if default:
            self.network.run("ip", "-6" if ":" in address else "-4", "route", "add", "default", "dev", name)
        self.describe(name, rank, **attributes)
        self.mpi.until(lambda: "state UP" in os.popen(f"ip link show {name}").read())

    def describe(self, name, rank, **attributes):
        writes = "".join(f"echo {value} >/sys/class/net/{name}/{key}; " for key, value in attributes.items())
        self.setup.append(f"case $EXEUNT_RANK in {rank}) mkdir -p /sys/class/net/{name}; {writes} esac")

    def run(self, *options, before="true", hosts="a,b", program=None):
        script = "; ".join([*self.setup, before, 'exec "$@"'])
        return self.mpi.command([self.mpi.mpiexec, "--report-fabric", "--launcher", "./hop", "-host", hosts, *options,
                                 "unshare", "-m", "sh", "-c", script, "-",
                                 *(program or [self.mpi.program("run_script"), *SCRIPT])]).finish()

    def report(self, *options, **how):
        outcome = self.run(*options, **how)
        assert outcome.status == 0, outcome.stderr
        return outcome.stderr


@pytest.fixture
def hosts(mpi, no_network):
    return Hosts(mpi, no_network)


@pytest.fixture
def ethernet(hosts):
    hosts.add("eth0", "10.1.0.1/24", default=True, device="", speed=1000)
    return hosts


INFINIBAND = {"type": 32}


def test_a_job_on_one_host_loads_no_libfabric(mpi):
    outcome = mpi.act(2, " ".join(SCRIPT), options=["--report-fabric"], env={"LD_DEBUG": "files"})
    assert outcome.stderr.count("exeunt: fabric: none, because all ranks are on one host") == 1
    assert "libfabric" not in outcome.stderr


# Rules: NET-9
@pytest.mark.parametrize("before", ["true", WITHOUT_LINK])
def test_infiniband_is_preferred_to_the_default_route(ethernet, before):
    ethernet.add("eth1", "10.2.0.1/24", device="", speed=100000)
    ethernet.add("ib0", "10.3.0.1/24", **INFINIBAND)
    report = ethernet.report(before=before)
    assert "the provider is tcp, on ib0 (10.3.0.1), because it is the best that all ranks have" in report
    assert "ib0 is preferred to the default route, because it is InfiniBand" in report


def test_the_fastest_physical_link_is_taken(ethernet):
    ethernet.add("docker0", "10.2.0.1/24", speed=400000)
    ethernet.add("eth2", "10.4.0.1/24", device="", speed=25000)
    ethernet.add("eth1", "10.3.0.1/24", device="", speed=25000)
    ethernet.add("eth3", "10.0.0.1/24", device="", speed=10000)
    assert "on eth1 (10.3.0.1)" in ethernet.report()


def test_a_named_interface_is_not_improved_on(ethernet):
    ethernet.add("ib0", "10.3.0.1/24", **INFINIBAND)
    assert "on eth0 (10.1.0.1)" in ethernet.report("--interface", "eth0")


# Rules: NET-9
@pytest.mark.parametrize("before", ["true", WITHOUT_LINK])
def test_a_network_that_one_host_lacks_is_not_used(ethernet, before):
    ethernet.add("ib0", "10.3.0.1/24", rank=0, **INFINIBAND)
    report = ethernet.report(before=before)
    assert "on eth0 (10.1.0.1)" in report and "ib0 is InfiniBand, but rank 1 has no such network" in report


# Rules: NET-9
def test_a_network_of_several_subnets_is_not_used(ethernet):
    ethernet.add("ib0", "10.3.0.1/24", rank=0, **INFINIBAND)
    ethernet.add("ib1", "10.4.0.1/24", rank=1, **INFINIBAND)
    report = ethernet.report()
    assert "on eth0 (10.1.0.1)" in report and "the hosts are in different subnets" in report


def only_at_rank(rank, assignment):
    return f"if [ $EXEUNT_RANK = {rank} ]; then export {assignment}; fi"


# Rules: NET-8
def test_the_best_provider_that_all_ranks_have_is_taken(mpi, ethernet):
    mpi.env["FI_PROVIDER"] = "tcp,net"
    report = ethernet.report(before=only_at_rank(1, "FI_PROVIDER=net"))
    assert "the provider is net" in report


# Rules: NET-8
@pytest.mark.parametrize("host_list", ["a,b", "a:2"])
def test_ranks_with_no_provider_in_common_say_so(ethernet, host_list):
    outcome = ethernet.run("--transport", "ofi", before=only_at_rank(1, "EXEUNT_PROVIDER=net"), hosts=host_list)
    assert outcome.status != 0 and "the ranks have no provider in common" in outcome.stderr


def test_the_vote_does_not_wait_for_a_rank_that_has_died(mpi, ethernet):
    report = ethernet.report("--on-failure", "continue", before="[ $EXEUNT_RANK = 0 ] || kill -9 $$",
                             program=[mpi.program("run_script"), "init", "return", "finalize"])
    assert "the provider is tcp" in report


# Rules: NET-8
def test_a_spawned_world_takes_its_parents_provider(mpi, ethernet):
    """Only the parent is asked for it."""
    report = ethernet.report("-n", 1, before="export FI_PROVIDER=net", program=[mpi.program("spawn_multiple")])
    assert "the provider is net, on eth0 (10.1.0.1), because the parent of this world uses it" in report


@pytest.mark.parametrize("before", ["true", WITHOUT_LINK])
def test_hosts_with_only_ipv6_need_no_option(hosts, before):
    hosts.add("eth1", "fd02::1/64")
    hosts.add("eth0", "fd01::1/64", default=True)
    assert "on eth0 (fd01::1)" in hosts.report(before=before)


@pytest.mark.parametrize("interface, address", [("eth1", "fd02::1"), ("fd02::/15", "fd02::1"), ("::1", "::1"),
                                                ("fd04::/15,eth0", "10.1.0.1"), ("fd02::1,eth0", "fd02::1")])
def test_an_interface_may_be_one_of_ipv6(ethernet, interface, address):
    ethernet.add("eth1", "fd02::1/64")
    assert f"({address})" in ethernet.report("--interface", interface)


def test_ranks_on_ipv4_and_on_ipv6_say_so(ethernet):
    ethernet.add("eth1", "fd02::1/64")
    outcome = ethernet.run(before=f"{WITHOUT_LINK}; {only_at_rank(1, 'EXEUNT_INTERFACE=eth1')}")
    assert outcome.status != 0 and "rank 0 listens on IPv4 and rank 1 on IPv6" in outcome.stderr


def test_a_host_may_be_named_by_its_ipv6_address(mpi):
    (mpi.folder / "hosts").write_bytes(b"fd00::1\r\n [fd00::2]:2\r\nfd00::3 slots=2 # two\r\n[::1]\r\nme@[fd00::4]:1")
    mpi.passes(7, "run_script", "init", "finalize",
               options=["--launcher", "fork", "-hostfile", "hosts", "--events", "log"])
    starts = sorted((event["rank"], event["host"]) for event in mpi.events("log") if event["event"] == "start")
    assert [host for _, host in starts] == ["fd00::1", "fd00::2", "fd00::2", "fd00::3", "fd00::3", "::1", "me@fd00::4"]


@pytest.fixture
def untested_adapters(mpi):
    mpi.env["LD_LIBRARY_PATH"] = str(mpi.build / "programs/strict_fabric")


# Rules: NET-10
def test_a_provider_that_was_never_run_is_only_mentioned(mpi, untested_adapters):
    outcome = mpi.act(2, " ".join(SCRIPT), options=["--report-fabric", "--virtual-hosts", 2])
    assert outcome.status == 0 and "the provider is tcp" in outcome.stderr
    assert "efa is there too, but has never been tested; --provider efa takes it" in outcome.stderr


# Rules: NET-10
def test_a_provider_that_was_never_run_says_so(mpi, untested_adapters):
    outcome = mpi.act(2, " ".join(SCRIPT), options=["--provider", "efa", "--virtual-hosts", 2])
    assert (outcome.status, outcome.stderr) == (
        0, "exeunt: warning: Exeunt has never been tested with the provider efa\n")
