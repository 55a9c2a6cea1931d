"""Jobs with more hosts than --agent-fan-out, whose agents form a tree. The hosts are virtual."""

import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from test_unauthenticated_connections import listeners, pester

HOSTS = 7
TREE = ["--virtual-hosts", HOSTS, "--agent-fan-out", 2, "--events", "log"]
# Each rank names its agent, and then counts until the file `stop` exists. Its last line is the count.
COUNTER = """
trap "" USR1; echo "agent $PPID on host$EXEUNT_RANK"; i=0
while [ ! -e stop ]; do for j in 1 2 3 4 5 6 7 8 9 10; do i=$((i+1)); echo "$EXEUNT_RANK $i"; done; sleep 0.01; done
echo "$EXEUNT_RANK total $i"
"""


def events(mpi, kind):
    whole_lines = (mpi.folder / "log").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, whole_lines) if event["event"] == kind]


def relays(mpi):
    """The host that relays for each, or None."""
    return {event["host"]: event["relay"] for event in events(mpi, "attach")}


def below(tree, host):
    children = [other for other, relay in tree.items() if relay == host]
    return children + [other for child in children for other in below(tree, child)]


def highest_relay(mpi):
    tree = relays(mpi)
    return max(tree, key=lambda host: len(below(tree, host)))


def start_counters(mpi, *options):
    job = mpi.command([mpi.mpiexec, *TREE, *options, "-n", HOSTS, "sh", "-c", COUNTER])
    lines = job.await_output("agent", HOSTS).splitlines()
    return job, {line.split()[3]: int(line.split()[1]) for line in lines if line.startswith("agent")}


def stop_counters(mpi, job, *lost):
    (mpi.folder / "stop").touch()
    outcome = job.finish()
    for rank in range(HOSTS):
        if f"host{rank}" not in lost:
            *counts, total = outcome.of(rank)
            assert counts == [str(i + 1) for i in range(int(total.split()[1]))]
    assert [event["host"] for event in events(mpi, "host-lost")] == list(lost)
    return outcome


# Rules: TREE-1
def test_a_job_with_few_hosts_has_no_tree(mpi):
    options = ["--virtual-hosts", 2, "--agent-fan-out", 2, "--events", "log"]
    mpi.passes(2, "run_script", "init", "sum", "finalize", options=options)
    assert relays(mpi) == {}


# Rules: TREE-1, TREE-2
@pytest.mark.parametrize("fan_out", [1, 3])
def test_an_mpi_program_runs_on_a_tree(mpi, fan_out):
    options = ["--virtual-hosts", 5, "--agent-fan-out", fan_out, "--events", "log"]
    mpi.passes(5, "run_script", "init", "sum", "finalize", options=options)
    tree = relays(mpi)
    assert len(tree) == 5 and list(tree.values()).count(None) == fan_out


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5", "99999999999"])
def test_a_bad_fan_out_is_named(mpi, value):
    outcome = mpi.command([mpi.mpiexec, "--agent-fan-out", value, "true"]).finish()
    assert outcome.status == 2 and "agent-fan-out" in outcome.stderr and value in outcome.stderr


# Rules: TREE-4, TREE-6, TREE-8
@pytest.mark.parametrize("number, timeout", [(signal.SIGKILL, "off"), (signal.SIGSTOP, "1s")], ids=["dies", "freezes"])
def test_no_line_is_lost_or_repeated_when_a_relay(mpi, number, timeout):
    job, agents = start_counters(mpi, "--on-failure", "continue", "--failure-timeout", timeout)
    relay = highest_relay(mpi)
    orphans = below(relays(mpi), relay)
    os.kill(agents[relay], number)
    mpi.until(lambda: events(mpi, "host-lost") and not below(relays(mpi), relay))
    outcome = stop_counters(mpi, job, relay)
    assert orphans and f"host {relay} " in outcome.stderr and outcome.stderr.count("\n") == 1


# Rules: TREE-4, TREE-6
def test_a_relay_that_is_only_slow_stays_in_the_job(mpi):
    job, agents = start_counters(mpi, "--failure-timeout", "2s")
    relay = highest_relay(mpi)
    os.kill(agents[relay], signal.SIGSTOP)
    mpi.until(lambda: not below(relays(mpi), relay))
    os.kill(agents[relay], signal.SIGCONT)
    assert stop_counters(mpi, job).status == 0


# Rules: TREE-7
def test_an_agent_that_dies_with_frames_unread_is_lost_before_the_timeout(mpi):
    job, agents = start_counters(mpi, "--on-failure", "continue", "--failure-timeout", "1h")
    relay = highest_relay(mpi)
    os.kill(agents[relay], signal.SIGSTOP)
    job.process.send_signal(signal.SIGUSR1)  # which the ranks ignore
    mpi.until(lambda: events(mpi, "signal"))
    os.kill(agents[relay], signal.SIGKILL)
    mpi.until(lambda: events(mpi, "host-lost"))
    stop_counters(mpi, job, relay)
    assert events(mpi, "host-lost")[0]["time"] - events(mpi, "signal")[0]["time"] < 10


# Rules: TREE-7
def test_hosts_that_die_with_their_relays_are_lost_before_they_count_as_silent(mpi):
    job, agents = start_counters(mpi, "--on-failure", "continue", "--failure-timeout", "2s")
    for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none reports another
        for pid in agents.values():
            os.kill(pid, number)
    assert job.finish(orphans=True).stderr.count("lost its agent") == HOSTS


# Rules: TREE-10
def test_the_tree_outlasts_its_lease_while_mpiexec_is_stopped_and_a_relay_dies(mpi):
    job, agents = start_counters(mpi, "--on-failure", "continue", "--failure-timeout", "750ms")
    relay = highest_relay(mpi)
    job.process.send_signal(signal.SIGSTOP)
    os.kill(agents[relay], signal.SIGKILL)
    mpi.command(["sleep", 3]).finish()  # the length of the stop; the lease is 2.5 s
    job.process.send_signal(signal.SIGCONT)
    mpi.until(lambda: events(mpi, "host-lost"))
    stop_counters(mpi, job, relay)


# Rules: TREE-11
@pytest.mark.parametrize("policy", ["abort", "restart"])
def test_nothing_is_left_when_mpiexec_is_killed(mpi, policy):
    job, _ = start_counters(mpi, "--on-failure", policy, "--failure-timeout", "1h")
    job.process.kill()
    assert job.finish(orphans=True).status == 137


def test_input_and_signals_reach_every_level(mpi):
    script = 'trap "echo signalled; exit" USR1; cksum; while :; do sleep 0.02; done 2>/dev/null'
    text = bytes(range(256)) * 1200
    job = mpi.command([mpi.mpiexec, *TREE, "--stdin", "all", "-n", HOSTS, "sh", "-c", script], stdin=text)
    checksum = mpi.command(["cksum"], stdin=text).finish().stdout
    job.await_output(checksum, HOSTS)
    job.process.send_signal(signal.SIGUSR1)
    assert job.finish().stdout.count("signalled") == HOSTS


def test_output_that_is_not_read_holds_the_ranks_back_but_no_signal(mpi):
    os.mkfifo(mpi.folder / "pipe")
    writer = 'trap "touch signalled$EXEUNT_RANK" USR1; (trap "" USR1; touch started$EXEUNT_RANK; ' \
             'yes | head -n 1000000; touch done) & until wait; do :; done'
    job = mpi.command(["sh", "-c", 'exec "$@" >pipe', "-", mpi.mpiexec, *TREE, "-n", HOSTS, "sh", "-c", writer])
    with open(mpi.folder / "pipe", "rb") as pipe:
        mpi.until(lambda: len(list(mpi.folder.glob("started*"))) == HOSTS)
        job.process.send_signal(signal.SIGUSR1)
        mpi.until(lambda: len(list(mpi.folder.glob("signalled*"))) == HOSTS)
        assert not (mpi.folder / "done").exists()
        assert pipe.read() == b"y\n" * (HOSTS * 1000000)
    assert job.finish().status == 0


# Rules: RESTART-7
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_a_restart_waits_for_the_processes_of_a_relay_that(mpi, number):
    script = """
        setsid sh -c 'while :; do echo $EXEUNT_RESTART_COUNT >>writes; sleep 0.05; done' &
        echo "agent $PPID on host$EXEUNT_RANK"
        if [ $EXEUNT_RESTART_COUNT = 0 ]; then exec sleep 600; fi
        until grep -qs 1 writes; do sleep 0.02; done; sleep 0.2"""
    job = mpi.command([mpi.mpiexec, "--virtual-hosts", 3, "--agent-fan-out", 1, "--events", "log", "--on-failure",
                       "restart", "--failure-timeout", "500ms", "-n", 3, "sh", "-c", script])
    agents = {line.split()[3]: int(line.split()[1]) for line in job.await_output("agent", 3).splitlines()}
    relay = highest_relay(mpi)
    os.kill(agents[relay], number)
    outcome = job.finish()
    writes = (mpi.folder / "writes").read_text().split()
    assert outcome.status == 0 and writes == sorted(writes) and writes[-1] == "1"
    assert [event["host"] for event in events(mpi, "host-lost")] == [relay]


def test_a_host_that_a_spawn_adds_joins_the_tree(mpi):
    options = ["--launcher", "fork", "-host", "a,b", "--agent-fan-out", 1, "--events", "log"]
    assert mpi.passes(1, "spawn_on_hosts", "host", "c", options=options).lines == ["c c"]
    assert relays(mpi)["c"] in ("a", "b")


# Rules: TREE-12
def test_strangers_do_not_disturb_the_mending_of_the_tree(mpi):
    job, agents = start_counters(mpi, "--on-failure", "continue")
    ports = [each for each in listeners([job.process.pid, *agents.values()]) if each[0] == socket.AF_INET]
    relay = highest_relay(mpi)
    with contextlib.ExitStack() as stack:
        pester(ports, stack)
        os.kill(agents[relay], signal.SIGKILL)
        mpi.until(lambda: events(mpi, "host-lost") and not below(relays(mpi), relay))
        assert len(ports) > HOSTS and stop_counters(mpi, job, relay).status == 0


# Rules: TREE-2, TREE-3, TREE-5
@pytest.mark.unsanitized
def test_mpiexec_stays_small_with_many_hosts_whose_ranks_are_stand_ins(mpi):
    hosts = int(os.environ.get("STAND_IN_HOSTS", 200))
    script = Path(mpi.root, "bench/scale.py")
    outcome = mpi.command([sys.executable, "-B", script, "--build", mpi.build, "--hosts", hosts], deadline=300).finish()
    assert outcome.status == 0 and outcome.stderr.count("lost its agent") == 1, outcome.stderr
    figures = json.loads(outcome.stdout)
    assert figures["orphans"] >= 2 and figures["mpiexec_sockets"] < 100 and figures["mpiexec_mb"] < hosts / 5


@pytest.mark.parametrize("wrapper", [[], ["env"]], ids=["linked_to_exeunt", "unknown"])
def test_a_large_world_is_described_to_pmix_only_for_programs_that_may_need_it(mpi, wrapper):
    job = mpi.command([mpi.mpiexec, "--launcher", mpi.program("stand_in_agent"), "--interface", "lo", "--agent-fan-out",
                       1, "-host", "localhost,far:16384", *wrapper, mpi.program("run_script"), "pid", "hang"])
    pid = job.await_output("\n").split()[2]
    assert (b"PMIX_NAMESPACE=" in Path("/proc", pid, "environ").read_bytes()) == bool(wrapper)
    job.process.kill()
    job.finish(orphans=True)


# Rules: FAIL-4
def test_a_job_goes_on_after_all_of_its_launcher_is_suspended_for_longer_than_a_lease(mpi):
    job, agents = start_counters(mpi, "--on-failure", "restart", "--failure-timeout", "500ms")
    watchdogs = [int(Path(f"/proc/{pid}/stat").read_text().split()[3]) for pid in agents.values()]
    launcher = [job.process.pid, *watchdogs, *agents.values()]
    for pid in launcher:
        os.kill(pid, signal.SIGSTOP)
    mpi.command(["sleep", 2.3]).finish()  # the length of the stop; the lease is 2 s
    for pid in launcher:
        os.kill(pid, signal.SIGCONT)
    assert stop_counters(mpi, job).stderr == ""
