"""MPIX_Comm_replace. REPLACE_RUNS sets the number of jobs with random deaths, and REPLACE_SEED the first seed."""

import os
import random
import re

import pytest

CONTINUE = ["--on-failure", "continue"]
FIRST_SEED = int(os.environ.get("REPLACE_SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("REPLACE_RUNS", 8)))


def inject(*faults):
    return [word for fault in faults for word in ("--inject", fault)]


def report(mpi, ranks, *options):
    """By rank: whether it is new, and its host."""
    outcome = mpi.recovers(ranks, "replace", "report", options=options)
    assert "never fired" not in outcome.stderr
    lines = sorted(line.split() for line in outcome.lines)
    assert [line[0] for line in lines] == [str(rank) for rank in range(ranks)]
    return [line[1] for line in lines], [line[2] for line in lines]


def answers(mpi, ranks):
    """Of the solver when nothing fails, by rank."""
    return sorted(line for line in mpi.passes(ranks, "replace", "checkpoints").lines if line.startswith("rank"))


# Rules: REPLACE-1, REPLACE-2
@pytest.mark.parametrize("dead", [[0], [1, 3], [0, 1, 2]])
def test_the_dead_are_started_anew_at_their_ranks(mpi, transport, dead):
    ages, _ = report(mpi, 4, *inject(*(f"kill rank={rank} at=MPI_Allgather" for rank in dead)))
    assert ages == ["new" if rank in dead else "old" for rank in range(4)]


# Rules: REPLACE-1
def test_with_nobody_missing_it_gives_a_fresh_communicator(mpi):
    mpi.passes(3, "replace", "nobody_is_missing")
    assert mpi.command([mpi.program("replace"), "nobody_is_missing"]).finish().status == 0


# Rules: REPLACE-1, REPLACE-2
def test_a_member_that_has_quit_is_replaced_in_any_communicator(mpi):
    mpi.passes(4, "replace", "part_of_the_world", options=CONTINUE)


# Rules: REPLACE-3
def test_a_replacement_has_the_command_of_the_process_that_it_replaces(mpi):
    (mpi.folder / "second").mkdir()
    program = mpi.program("replace")
    outcome = mpi.command([mpi.mpiexec, *CONTINUE, *inject("kill rank=2 at=MPI_Allgather"), "--events", "log",
                           "-n", 2, program, "report", ":",
                           "-n", 1, "-wdir", "second", "-env", "COLOR", "red", program, "report"]).finish()
    assert outcome.status == 0, outcome.stderr
    assert re.fullmatch(r"2 new \S+ 1 second red", max(outcome.lines))
    assert [event["subject"] for event in mpi.events("log") if event["event"] == "replace"] == [[0, 2]]


# Rules: REPLACE-4
def test_a_replacement_runs_on_the_host_of_the_dead(mpi):
    _, hosts = report(mpi, 4, "--launcher", "fork", "-host", "a:2,b:2,c:2", *inject("kill rank=2 at=MPI_Allgather"))
    assert hosts == ["a", "a", "b", "b"]


# Rules: REPLACE-4
def test_the_ranks_of_a_lost_host_go_to_a_spare(mpi):
    _, hosts = report(mpi, 4, "--launcher", "fork", "-host", "a:2,b:2,c:2", "--spare-hosts", 1,
                      *inject("kill-host rank=2 at=MPI_Allgather"))
    assert hosts == ["a", "a", "c", "c"]


# Rules: REPLACE-4
def test_the_ranks_of_a_lost_host_are_shared_among_the_others(mpi):
    ages, hosts = report(mpi, 6, "--launcher", "fork", "-host", "a:2,b:2,c:2",
                         *inject("kill-host rank=0 at=MPI_Allgather"))
    assert ages == ["new"] * 2 + ["old"] * 4
    assert sorted(hosts[:2]) == ["b", "c"]


# Rules: REPLACE-5
@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("point", ["mid-shrink:1", "mid-constructor:1", "mid-agreement:3", "mid-agreement:4",
                                   "mid-agreement:5", "mid-shrink:2"])
def test_a_survivor_may_die_at_each_step_of_the_repair(mpi, victim, point):
    ages, _ = report(mpi, 4, *inject("kill rank=3 at=MPI_Allgather", f"kill rank={victim} at={point}"))
    assert ages == ["new" if rank in (victim, 3) else "old" for rank in range(4)]


# Rules: REPLACE-5
@pytest.mark.parametrize("seed", SEEDS)
def test_processes_and_hosts_may_die_at_random_moments_of_the_repair(mpi, seed):
    draw = random.Random(seed)
    how = ("kill", "host", "kill", "freeze")[seed % 4]
    hosts = 3 if how == "host" else draw.choice([1, 1, 3])
    steady = draw.randrange(6)
    # With two ranks on each host, so that the loss of the doomed rank's host spares the steady one.
    doomed = draw.choice([rank for rank in range(6) if rank // 2 != steady // 2])
    environment = {"SEED": seed, "HOW": how, "DEATHS": draw.randint(1, 4), "STEADY": steady, "DOOMED": doomed,
                   "WINDOW": 60_000 if hosts == 1 else 500_000}
    options = ["--virtual-hosts", hosts, *(["--failure-timeout", "1s"] if how == "freeze" else [])]
    outcome = mpi.run(6, "replace", "random_deaths", options=[*CONTINUE, *options],
                      env={name: str(value) for name, value in environment.items()})
    assert [line for line in outcome.lines if line.startswith("rank")] == [answers(mpi, 6)[steady]], outcome.stderr
    # A death after MPI_Finalize counts like an exit status.
    assert outcome.status in (0, 137), outcome.stderr
    assert not re.search("check failed|Sanitizer|died of signal (?!9 )", outcome.stderr), outcome.stderr


# Rules: REPLACE-8
@pytest.mark.parametrize("options, faults, steps", [
    ([], ["kill rank=2 after=MPI_Allreduce:13"], [0, 10]),
    (["--launcher", "fork", "-host", "a:2,b:2,c:2", "--spare-hosts", 1],
     ["kill rank=1 after=MPI_Allreduce:13", "kill-host rank=2 after=MPI_Allreduce:27"], [0, 10, 20]),
    (["--virtual-hosts", 2], ["kill-host rank=0 after=MPI_Allreduce:13", "kill rank=3 at=mid-restore"], [0, 10])],
    ids=["rank", "rank_and_host", "during_the_restore"])
def test_a_checkpoint_is_restored_on_the_repaired_communicator(mpi, options, faults, steps):
    outcome = mpi.recovers(4, "replace", "checkpoints", options=[*options, *inject(*faults)])
    assert "never fired" not in outcome.stderr
    assert sorted(line for line in outcome.lines if line.startswith("rank")) == answers(mpi, 4)
    assert sorted({int(line.split()[-1]) for line in outcome.lines if line.startswith("from")} | {0}) == steps


# Rules: REPLACE-6
def test_it_gives_up_on_a_program_that_cannot_start(mpi):
    outcome = mpi.recovers(3, "replace", "refusal")
    assert len(outcome.lines) == 2
    for line in outcome.lines:
        assert re.search("10 attempts .* the replacement of rank 2 .* exited with status 3 before MPI_Init", line)


# Rules: REPLACE-6
def test_intercommunicators_and_those_of_sessions_are_refused(mpi):
    mpi.recovers(2, "replace", "wrong_communicators")


# Rules: REPLACE-6
def test_all_are_refused_if_one_survivor_has_no_mpiexec(mpi):
    job = mpi.command([mpi.program("replace"), "without_mpiexec"], env={"EXEUNT_ON_FAILURE": "continue"})
    outcome = job.finish(orphans=True)
    assert (outcome.status, outcome.lines) == (0, ["refused"] * 2), outcome.stderr


# Rules: REPLACE-7
def test_a_job_goes_on_when_only_replacements_are_left(mpi):
    outcome = mpi.run(3, "replace", "everyone_in_turn", options=CONTINUE)
    assert outcome.status == 42
    assert outcome.stderr.count("died of signal 9") == 6
    assert re.search(r"the replacement of rank 1 \(.* aborted with status 42\n$", outcome.stderr), outcome.stderr


# Rules: REPLACE-7
def test_a_replacement_can_disconnect_and_finalize_alone(mpi):
    mpi.recovers(3, "replace", "disconnect")
