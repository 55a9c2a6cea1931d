"""The tree of agents on hosts of their own. With TREE_HOSTS=128, the first test runs 1,024 ranks."""

import contextlib
import json
import os
import signal
import time
from pathlib import Path

import pytest
from testbed import address

CHAIN = ["-host", "n1,n2,n3", "--agent-fan-out", 1, "--events", "log"]  # n1 starts n2, and relays for it and n3


def events(mpi, kind):
    whole_lines = (mpi.folder / "log").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, whole_lines) if event["event"] == kind]


def relays(mpi):
    return {event["host"]: event["relay"] for event in events(mpi, "attach")}


def lost_hosts(mpi):
    return [event["host"] for event in events(mpi, "host-lost")]


def footprint(pid):
    """The most memory that the process has had, in MB, and its sockets."""
    kibibytes = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    sockets = sum(os.readlink(path).startswith("socket:") for path in Path(f"/proc/{pid}/fd").iterdir())
    return round(kibibytes * 1024 / 1e6, 1), sockets


# Rules: TREE-3, TREE-4, TREE-7
def test_a_job_loses_an_inner_host_recovers_and_quits(mpi, cluster):
    hosts = int(os.environ.get("TREE_HOSTS", 4))
    per_host, fan_out = (8, 32 if hosts > 32 else 4) if "TREE_HOSTS" in os.environ else (2, 2)
    cluster.grow(hosts)
    ranks, began = hosts * per_host, time.monotonic()
    # Many hosts wait long for this machine's processors.
    job = mpi.start(ranks, "outlive_a_host", deadline=60 + 10 * hosts, options=[
        "-host", f"n[1-{hosts}]:{per_host}", "--agent-fan-out", fan_out, "--on-failure", "continue", "--events", "log",
        "--on-deadlock", "off", "--launch-timeout", "10m", "--failure-timeout", f"{20 + hosts}s"])
    job.await_output("ready")
    started = time.monotonic()
    tree = list(relays(mpi).values())
    inner = max(filter(None, tree), key=tree.count)
    megabytes, sockets = footprint(job.process.pid)
    assert sockets <= fan_out + 3 and not [words for words in cluster.processes().values() if "BatchMode" in words]
    victims, killed = cluster.job_processes(inner), time.monotonic()
    cluster.kill(victims)
    job.await_output(f"size {ranks - per_host}\n")
    recovered = time.monotonic()
    megabytes = footprint(job.process.pid)[0]
    (mpi.folder / "stop").touch()
    outcome = job.finish(orphans=True)
    assert outcome.status == 0 and lost_hosts(mpi) == [inner] and inner not in relays(mpi).values()
    print(json.dumps({"kind": "real", "ranks": ranks, "hosts": hosts, "orphans": tree.count(inner),
                      "start_s": round(started - began, 3), "recover_s": round(recovered - killed, 3),
                      "quit_s": round(time.monotonic() - recovered, 3), "mpiexec_mb": megabytes,
                      "mpiexec_sockets": sockets}))


def starters(mpi, *options):
    """The address from which each host's agent was started."""
    outcome = mpi.command([mpi.mpiexec, *CHAIN, *options, "sh", "-c", 'echo "$(hostname) $SSH_CLIENT"']).finish()
    assert (outcome.status, outcome.stderr) == (0, "")
    return [line.split()[1] for line in sorted(outcome.lines)]


# Rules: TREE-3
def test_agents_start_each_other(mpi, cluster):
    assert starters(mpi) == [address(host) for host in ("head", "n1", "n2")]


# Rules: TREE-3
@pytest.mark.parametrize("how", ["reset", "drop"])
def test_mpiexec_starts_the_agents_where_hosts_cannot_log_in_to_each_other(mpi, cluster, how):
    if how == "reset":
        cluster.reset_connections("n2", "n1")
    else:
        cluster.drop("n1", outgoing="tcp dport 22")
    timeout = "30s" if how == "reset" else "12s"
    assert starters(mpi, "--launch-timeout", timeout) == [address("head")] * 3


# Rules: TREE-6, TREE-8
@pytest.mark.parametrize("cut", [dict(incoming="", outgoing=""), dict(outgoing=f"ip daddr {address('head')}")],
                         ids=["from_all", "from_mpiexec"])
def test_only_the_relay_is_lost_when_it_is_cut_off(mpi, cluster, cut):
    job = mpi.start(3, "ring_traffic", options=[*CHAIN, "--on-failure", "continue", "--failure-timeout", "1s"])
    job.await_output("pid", 3)
    assert "n1" in [event["relay"] for event in events(mpi, "attach")]
    cluster.drop("n1", **cut)
    job.await_output("size 2\n", 2)
    (mpi.folder / "stop").touch()
    assert job.finish(orphans=True).status == 0 and lost_hosts(mpi) == ["n1"]


# Rules: TREE-4, TREE-7
def test_no_host_is_lost_when_a_firewall_resets_the_links_between_two(mpi, cluster):
    job = mpi.command([mpi.mpiexec, *CHAIN, "sh", "-c", "until [ -e stop ]; do hostname; sleep 0.05; done"])
    job.await_output("n3")
    cluster.reset_connections("n1", "n2")
    mpi.until(lambda: len(events(mpi, "attach")) > 3 and relays(mpi)["n2"] != "n1")
    (mpi.folder / "stop").touch()
    outcome = job.finish(orphans=True)
    assert (outcome.status, outcome.stderr) == (0, "")


def name_of(pid):
    with contextlib.suppress(OSError):  # the writer's sleeps come and go
        return Path(f"/proc/{pid}/comm").read_text().strip()


# Rules: TREE-9
def test_a_subtree_that_is_cut_off_stops_writing_before_the_restart(mpi, cluster):
    script = """
        setsid sh -c 'while :; do echo $EXEUNT_RESTART_COUNT >>writes; sleep 0.05; done' &
        echo started; if [ $EXEUNT_RESTART_COUNT = 0 ]; then exec sleep 600; fi; sleep 0.3"""
    options = [*CHAIN, "--on-failure", "restart", "--failure-timeout", "500ms"]
    job = mpi.command([mpi.mpiexec, *options, "sh", "-c", script])
    job.await_output("started", 3)
    # There only the watchdog is left to see to it.
    frozen, = (pid for pid in cluster.job_processes("n3") if name_of(pid) == "mpiexec")
    os.kill(frozen, signal.SIGSTOP)
    outside = f"{{ {address('head')}, {address('n1')} }}"
    for host in ("n2", "n3"):
        cluster.drop(host, incoming=f"ip saddr {outside}", outgoing=f"ip daddr {outside}")
    outcome = job.finish(orphans=True)
    writes = (mpi.folder / "writes").read_text().split()
    assert outcome.status == 0 and sorted(lost_hosts(mpi)) == ["n2", "n3"]
    assert writes == sorted(writes) and writes[-1] == "1"


def test_the_agents_of_a_slurm_step_form_a_tree(mpi, slurm):
    outcome = mpi.command(["salloc", "-Q", "-N", 2, mpi.mpiexec, "--agent-fan-out", 1, "--events", "log", "-n", 2,
                           mpi.program("run_script"), "init", "sum", "finalize"]).finish()
    assert outcome.status == 0 and sorted(map(str, relays(mpi).values())) in (["None", "n1"], ["None", "n2"])
