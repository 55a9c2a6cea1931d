"""Signals to mpiexec, to its agents and to every process of a job. tests/cluster has those from a real Slurm."""

import os
import signal
from pathlib import Path
from signal import SIGINT, SIGTERM, SIGUSR1, SIGUSR2

import pytest

RANKS = 4


class Preempted:
    """A job of programs/preempted.c on two hosts, whose ranks are ready."""

    def __init__(self, mpi, *arguments, options=(), wrapper=()):
        self.mpi = mpi
        self.job = mpi.command([mpi.mpiexec, "--virtual-hosts", 2, "--grace", "1h", "--events", "log", *options,
                                "-n", RANKS, *wrapper, mpi.program("preempted"), *arguments])
        lines = self.job.await_output("ready", RANKS).splitlines()
        self.ranks = [int(line.split()[2]) for line in lines]
        self.mpiexec = self.job.process.pid
        self.agents = [pid for pid in self.job.processes() if parent_of(pid) == self.mpiexec]
        assert len(self.agents) == 2

    def receivers(self, name):
        runtime = [*self.agents, self.mpiexec]
        others = [pid for pid in self.job.processes() if pid not in runtime]
        return {"mpiexec": [self.mpiexec], "one agent": self.agents[1:], "agents": self.agents, "runtime": runtime,
                "one host": [pid for pid in others if parent_of(pid) == self.agents[1]] + self.agents[1:],
                "all": others + runtime}[name]

    def send(self, number, name="mpiexec"):
        for pid in self.receivers(name):
            os.kill(pid, number)

    def signal_events(self):
        return [(event["signal"], event["action"]) for event in self.mpi.events("log") if event["event"] == "signal"]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def lines_of_ranks(outcome):
    """What every rank has printed after its first line, which must be the same."""
    lines = [outcome.of(rank)[1:] for rank in range(RANKS)]
    assert lines == [lines[0]] * RANKS, outcome.stdout + outcome.stderr
    return lines[0]


@pytest.fixture
def hold(mpi):
    """Checkpoints take until this file is removed."""
    (mpi.folder / "hold").touch()
    return mpi.folder / "hold"


@pytest.fixture
def allocation(mpi):
    mpi.env.update(SLURM_JOB_ID="1", SLURM_CONF=str(mpi.folder / "slurm.conf"))


# Rules: PREEMPT-1, PREEMPT-2, PREEMPT-11
@pytest.mark.parametrize("receivers", ["mpiexec", "one agent", "runtime"])
def test_each_rank_gets_each_signal_once(mpi, hold, receivers):
    numbers = [SIGUSR1, signal.SIGALRM, signal.SIGURG, signal.SIGXCPU]
    last = signal.SIGRTMIN + 1  # it is read after any that is pending with it
    job = Preempted(mpi, "count", last)
    for number in [*numbers, last]:
        job.send(number, receivers)
    hold.unlink()
    outcome = job.job.finish()
    assert outcome.status == 0, outcome.stderr
    assert job.signal_events().count((SIGUSR1, "forward")) == 1
    assert lines_of_ranks(outcome) == ["saving", *(f"got {number} times 1" for number in [*numbers, last]), "saved"]


# Rules: PREEMPT-2
@pytest.mark.parametrize("variable, value, receivers", [
    ("SLURM_JOB_ID", "1", "all"), ("SLURM_JOB_ID", "1", "one host"), ("SLURM_JOB_ID", "1", "agents"),
    ("LSB_MCPU_HOSTS", "localhost 4", "all"), ("LSB_MCPU_HOSTS", "localhost 4", "runtime")])
def test_under_a_scheduler_a_rank_that_got_the_signal_directly_does_not_get_it_again(mpi, variable, value, receivers):
    mpi.env[variable] = value
    job = Preempted(mpi, "count", int(SIGUSR2))
    job.send(SIGUSR1, receivers)
    mpi.until(lambda: '"signal"' in (mpi.folder / "log").read_text())
    job.send(SIGUSR2)
    outcome = job.job.finish()
    assert outcome.status == 0, outcome.stderr
    assert lines_of_ranks(outcome) == ["saving", "got 10 times 1", "got 12 times 1", "saved"]


# Rules: PREEMPT-3
@pytest.mark.parametrize("number", [SIGTERM, signal.SIGHUP])
def test_a_terminating_signal_that_reaches_mpiexec_late_is_no_second_signal(mpi, hold, number):
    job = Preempted(mpi, "count", int(number))
    job.send(number, "agents")
    job.job.await_output("saving", RANKS)
    job.send(number)
    job.send(signal.SIGXCPU)  # mpiexec has handled the other when it logs this one
    mpi.until(lambda: '"forward"' in (mpi.folder / "log").read_text())
    hold.unlink()
    outcome = job.job.finish()
    assert outcome.status == 128 + number and "lost" not in outcome.stderr
    assert (outcome.stdout.count(f"got {int(number)} times 1"), outcome.stdout.count("saved")) == (RANKS, RANKS)


# Rules: PREEMPT-4
def test_a_checkpoint_outlasts_the_shell_that_wraps_the_program(mpi, hold):
    job = Preempted(mpi, "count", int(SIGTERM), wrapper=["sh", "-c", '"$@"; exit', "sh"])
    shells = [parent_of(pid) for pid in job.ranks]
    job.send(SIGTERM)
    mpi.until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in shells))
    hold.unlink()
    outcome = job.job.finish()
    assert (outcome.status, lines_of_ranks(outcome)) == (143, ["saving", "got 15 times 1", "saved"])


# Rules: PREEMPT-4
def test_a_checkpoint_outlasts_a_shell_that_dies_before_the_agent_knows_of_the_signal(mpi, allocation, hold):
    job = Preempted(mpi, "count", int(SIGTERM), wrapper=["sh", "-c", '"$@"; exit', "sh"])
    shells = [parent_of(pid) for pid in job.ranks]
    job.send(signal.SIGSTOP, "agents")
    mpi.until(lambda: all(state_of(pid) == "T" for pid in job.agents))
    job.send(SIGTERM, "all")
    mpi.until(lambda: all(state_of(pid) == "Z" for pid in shells))
    job.send(signal.SIGCONT, "agents")
    mpi.until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in shells))
    hold.unlink()
    outcome = job.job.finish()
    assert (outcome.status, lines_of_ranks(outcome)) == (143, ["saving", "got 15 times 1", "saved"])


# Rules: PREEMPT-4
def test_a_signal_to_one_wrapper_alone_is_a_failure(mpi):
    job = Preempted(mpi, "count", int(SIGTERM), wrapper=["sh", "-c", '"$@"; exit', "sh"])
    os.kill(parent_of(job.ranks[0]), SIGTERM)
    outcome = job.job.finish()
    assert outcome.status == 143 and "died of signal 15" in outcome.stderr and not job.signal_events()


# Rules: PREEMPT-7
@pytest.mark.parametrize("number, receivers", [(SIGTERM, "mpiexec"), (SIGINT, "mpiexec"), (SIGTERM, "all")])
def test_a_signal_runs_the_termination_handlers(mpi, hold, number, receivers):
    job = Preempted(mpi, "handler")
    job.send(number, receivers)
    job.job.await_output("told", RANKS)
    mpi.until(lambda: '"terminate"' in (mpi.folder / "log").read_text())
    hold.unlink()
    outcome = job.job.finish()
    assert (outcome.status, lines_of_ranks(outcome)) == (128 + number, [f"told runtime {128 + number}", "saved"])
    assert outcome.stderr.count("\n") == 1 and f"signal {int(number)} " in outcome.stderr


# Rules: PREEMPT-7
@pytest.mark.parametrize("is_held", [False, True])
def test_a_process_that_runs_alone_dies_of_the_signal_after_its_handler_or_the_grace(mpi, hold, is_held):
    if not is_held:
        hold.unlink()
    job = mpi.command([mpi.program("run_script"), "init", "handler=await=never" if is_held else "handler=say=saved",
                       "say=ready", "hang"], env={"EXEUNT_GRACE": "100ms" if is_held else "1h"})
    job.await_output("ready")
    job.process.terminate()
    outcome = job.finish()
    assert job.process.returncode == -SIGTERM and ("saved" in outcome.stdout) != is_held


# Rules: PREEMPT-8
@pytest.mark.parametrize("script, status, lines", [
    ("catch=15 init handler=say=saved say=ready hang", 0, ["ready", "caught 15"]),
    ("init handler=say=saved catch=15 say=ready hang", 0, ["ready", "caught 15"]),
    ("init handler=say=saved atexit=hang atexit=say=ready quit=0", 143, ["ready"]),
    ("init handler=say=saved raise=15 say=ready hang", 143, []),
])
def test_the_program_keeps_what_it_does_with_the_signal(mpi, script, status, lines):
    job = mpi.command([mpi.program("run_script"), *script.split()])
    if lines:
        job.await_output("ready")
        job.process.terminate()
    outcome = job.finish()
    assert (outcome.status, outcome.of(0)) == (status, lines)


# Rules: PREEMPT-8
def test_the_child_of_a_fork_just_dies(mpi):
    job = mpi.command([mpi.program("run_script"), *"init handler=say=saved daemon say=ready await=go finalize".split()])
    job.await_output("ready")
    children = [pid for pid in job.processes() if pid != job.process.pid]
    os.kill(children[0], SIGTERM)
    job.await_exit(children)
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.of(0)) == (0, ["ready"])


# Rules: PREEMPT-9, PREEMPT-11
@pytest.mark.parametrize("number, receivers", [(SIGUSR1, "mpiexec"), (SIGTERM, "one agent")])
def test_a_warning_signal_warns_every_rank_and_ends_nothing(mpi, number, receivers):
    job = Preempted(mpi, "pending", "self", options=["--warn-signal", "USR1,TERM"])
    job.send(number, receivers)
    outcome = job.job.finish()
    assert (outcome.status, outcome.stderr, outcome.stdout.count("saved at")) == (0, "", RANKS)
    assert job.signal_events() == [(number, "warn")]
    warned = [(event["rank"], event["value"]) for event in mpi.events("log") if event["event"] == "warned"]
    assert sorted(warned) == [(rank, number) for rank in range(RANKS)]


# Rules: PREEMPT-9
def test_a_warning_before_mpi_init_kills_no_wrapper_and_is_kept(mpi):
    wrapper = "echo up $$; until [ -e go ]; do sleep 0.01; done; preempted pending"
    job = mpi.command([mpi.mpiexec, "--warn-signal", "USR1", "--events", "log", "-n", 2, "sh", "-c", wrapper])
    for pid in [*job.await_output("up", 2).split()[1::2], job.process.pid]:
        os.kill(int(pid), SIGUSR1)
    mpi.until(lambda: '"warn"' in (mpi.folder / "log").read_text())
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stdout.count("saved at")) == (0, 2)


# Rules: PREEMPT-6
@pytest.mark.parametrize("configuration, options, grace", [
    ("ClusterName=c\n# KillWait=7\n  killwait = 90 # seconds\n", [], "89.5s"),
    ("ClusterName=c\n", [], "29.5s"),
    ("KillWait=1\n", [], "4.5s"),
    ("Include timers.conf\n", [], "599.5s"),
    ("Include slurm.conf\nKillWait=10\n", [], "9.5s"),
    ("KillWait=90\n", ["--grace", "1s"], "1s"),
    (None, [], "2s"),
])
def test_the_default_grace_follows_kill_wait(mpi, allocation, configuration, options, grace):
    (mpi.folder / "timers.conf").write_text("KillWait=600\n")
    if configuration:
        (mpi.folder / "slurm.conf").write_text(configuration)
    outcome = mpi.command([mpi.mpiexec, *options, "-n", 1, "printenv", "EXEUNT_GRACE"]).finish()
    assert outcome.lines == [grace]
