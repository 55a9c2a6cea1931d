"""Endings that meet a world which is still starting."""

import random
import re

import pytest

VERDICTS = {"quit": (0, ""), "quit_members": (0, ""), "abort": (42, r"mpiexec: rank \d \(.* aborted with status 42\n"),
            "kill": (0, r"mpiexec: rank 0 \(.* died of signal 9 .*\n")}


def start(mpi, ranks, moment, ending, *options):
    policy = "continue" if ending == "kill" else "abort"
    return mpi.start(ranks, "interrupted_spawn", moment, ending, options=["--on-failure", policy, *options])


def check(outcome, ending):
    status, text = VERDICTS[ending]
    assert outcome.status == status and re.fullmatch(text, outcome.stderr), outcome.stderr


# Rules: QUIT-7, VERDICT-18
@pytest.mark.parametrize("ending", VERDICTS)
def test_children_that_have_not_initialized_are_ended_in_silence(mpi, ending):
    check(start(mpi, 2, "before_init", ending).finish(), ending)


# Rules: QUIT-7, VERDICT-18
@pytest.mark.parametrize("ending", VERDICTS)
def test_children_that_call_on_their_parent_are_ended_in_silence(mpi, transport, ending):
    job = start(mpi, 2, "before_meeting", ending, "--events", "log", "--failure-timeout", "60s")
    mpi.until(lambda: (mpi.folder / "log").exists() and (mpi.folder / "log").read_text().count('"initialized"') == 4)
    (mpi.folder / "go").touch()
    check(job.finish(), ending)


# Rules: QUIT-7
@pytest.mark.parametrize("ranks, hosts", [(1, 1), (2, 1), (2, 2)])
def test_a_quit_at_any_moment_of_a_spawn_is_a_success(mpi, ranks, hosts):
    for microseconds in random.Random(1).sample(range(40000), 10):
        check(start(mpi, ranks, microseconds, "quit", "--virtual-hosts", hosts).finish(), "quit")


# Rules: QUIT-7, VERDICT-18
def test_a_process_with_no_launcher_may_quit_while_it_spawns(mpi):
    for microseconds in random.Random(1).sample(range(40000), 5):
        job = mpi.command([mpi.program("interrupted_spawn"), microseconds, "quit"])
        check(job.finish(orphans=True), "quit")
