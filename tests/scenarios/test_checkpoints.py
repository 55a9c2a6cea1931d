"""Checkpoints in memory. test_checkpoint_folder.py has the folder."""

import os
import re
import signal
from pathlib import Path

import pytest

RESTART = ["--on-failure", "restart", "--checkpoint-every", "0"]
HOSTS = ["--virtual-hosts", "3"]
ON_ONE_HOST_AND_ON_THREE = pytest.mark.parametrize("hosts", [[], HOSTS], ids=["one host", "three hosts"])


def restored_steps(outcome):
    """The step from which each attempt went on, as rank 0 saw it. The program checks that the others agree."""
    assert "check failed" not in outcome.stderr and "Sanitizer" not in outcome.stderr, outcome.stderr
    return [int(line.split()[1]) for line in outcome.of(0) if line.startswith("restored")]


# Rules: SAVE-1, SAVE-7
@pytest.mark.parametrize("case", ["rolls_back", "nothing_protected", "derived_datatype", "large_and_unaligned",
                                  "bad_arguments"])
def test_a_restore_gives_what_was_saved(mpi, case):
    mpi.passes(3, "checkpoints", case)


# Rules: SAVE-1, SAVE-10
def test_buffers_may_move_and_grow_and_their_sizes_can_be_asked_for(mpi):
    mpi.passes(3, "checkpoints", "moves_and_grows", options=["--virtual-hosts", "2"])


# Rules: SAVE-1
def test_the_buffers_cannot_change_under_a_save(mpi):
    mpi.passes(2, "checkpoints", "second_thread")


# Rules: SAVE-9
def test_a_checkpoint_that_does_not_fit_is_an_error_at_every_rank(mpi):
    mpi.passes(3, "checkpoints", "misfit")


# Rules: SAVE-8
def test_a_rank_gets_its_part_from_whichever_host_has_it(mpi):
    mpi.passes(6, "checkpoints", "renumbered", options=HOSTS)


# Rules: SAVE-11
def test_two_groups_cannot_overwrite_each_other(mpi):
    mpi.passes(4, "checkpoints", "two_groups")


# Rules: SAVE-4
@ON_ONE_HOST_AND_ON_THREE
def test_a_save_that_finds_no_memory_leaves_the_checkpoint_before(mpi, hosts):
    mpi.passes(3, "checkpoints", "no_memory", options=hosts, env={"SEVERAL_HOSTS": "1"} if hosts else {})


# Rules: SAVE-6
@pytest.mark.parametrize("hosts, fault", [
    ([], "rank=0 at=mid-save:2"), ([], "rank=1 at=mid-commit:3"), ([], "rank=2 at=mid-restore:2"),
    ([], "rank=0 at=mid-collective:1..60"), (HOSTS, "rank=0 at=mid-rendezvous:3")])
def test_survivors_get_errors_and_can_save_again(mpi, hosts, fault):
    outcome = mpi.recovers(3, "checkpoints", "survives", options=[*hosts, "--inject", f"kill {fault}"])
    assert "died of signal 9" in outcome.stderr


# The third save is that of step 2.
# Rules: SAVE-2, SAVE-3, SAVE-4, SAVE-5
@pytest.mark.parametrize("hosts, fault, steps", [
    ([], "kill rank=1 at=mid-save:3", [1]),
    ([], "kill rank=1 at=mid-commit:3", [1, 2]),
    ([], "kill rank=1 after=MPIX_Checkpoint_save:3", [2]),
    (HOSTS, "kill-host rank=1 at=mid-save:3", [1]),
    (HOSTS, "kill-host rank=0 at=mid-commit:3", [1, 2]),
    (HOSTS, "kill-host rank=2 after=MPIX_Checkpoint_save:3", [2])])
def test_a_checkpoint_counts_once_every_part_is_safe(mpi, hosts, fault, steps):
    outcome = mpi.run(3, "checkpointed_steps", 5, options=[*RESTART, *hosts, "--inject", fault])
    assert outcome.status == 0 and outcome.of(0)[-1] == "ends at 5", outcome.stderr
    assert restored_steps(outcome) in [[step] for step in steps]


# Rules: SAVE-8
def test_a_restore_makes_new_copies_so_that_another_host_may_go(mpi):
    # The first host that goes has rank 0's second copy.
    job = mpi.start(3, "checkpointed_steps", 5, env={"WAIT_AFTER_RESTART": "1"},
                    options=[*RESTART, *HOSTS, "--inject", "kill-host rank=1 after=MPIX_Checkpoint_save:3"])
    os.kill(int(re.search(r"0 waits as \d+ below (\d+)", job.await_output("waits", 3))[1]), signal.SIGKILL)
    outcome = job.finish()
    assert outcome.status == 0 and outcome.of(0)[-1] == "ends at 5", outcome.stderr
    assert restored_steps(outcome) == [2, 2]


def lose_hosts(mpi, ranks, options):
    """Runs four ranks on four hosts to the save of step 2, and then ends the hosts of these ranks at once."""
    job = mpi.start(4, "checkpointed_steps", 5, options=[*RESTART, "--virtual-hosts", "4", *options],
                    env={"WAIT_AT": "2"})
    agents = dict(re.findall(r"(\d) waits as \d+ below (\d+)", job.await_output("waits", 4)))
    if "--checkpoint-dir" in options:
        mpi.until(lambda: len(list(mpi.folder.glob("saved/checkpoint-000003-*/rank-?-of-4"))) == 4)
    for number in signal.SIGSTOP, signal.SIGKILL:
        for rank in ranks:
            os.kill(int(agents[str(rank)]), number)
    outcome = job.finish()
    assert outcome.status == 0 and outcome.of(0)[-1] == "ends at 5", outcome.stderr
    return outcome


# Rules: SAVE-2, SAVE-7
def test_hosts_that_are_no_neighbours_may_go_together(mpi):
    assert restored_steps(lose_hosts(mpi, [0, 2], [])) == [2]


# Rules: SAVE-7
def test_with_both_copies_gone_no_rank_gets_anything(mpi):
    outcome = lose_hosts(mpi, [1, 2], [])
    assert restored_steps(outcome) == [] and outcome.of(0).count("begins at 0") == 2
    assert outcome.stderr.count("checkpoint 3 is no longer in memory: no host has rank 1's part") == 1


# Rules: SAVE-7
@pytest.mark.parametrize("moment, lines", [("after=MPIX_Checkpoint_save:2", 1), ("at=MPIX_Checkpoint_save", 0)])
def test_a_loss_is_named_also_if_no_host_is_left_that_knew_of_the_checkpoint(mpi, moment, lines):
    outcome = mpi.run(2, "checkpointed_steps", 3, options=[
        *RESTART, "--virtual-hosts", "2", "--spare-hosts", "1", "--inject", f"kill-host rank=0 {moment}"])
    assert outcome.status == 0 and restored_steps(outcome) == [], outcome.stderr
    assert outcome.stderr.count("is no longer in memory") == lines


# Rules: SAVE-14
def test_with_both_copies_gone_the_folder_has_it(mpi):
    assert restored_steps(lose_hosts(mpi, [1, 2], ["--checkpoint-dir", "saved"])) == [2]


# Rules: SAVE-12
def test_saving_what_was_restored_is_no_progress(mpi):
    outcome = mpi.run(2, "checkpointed_steps", 5, options=RESTART, env={"CRASH_AT": "2"})
    assert outcome.status == 137 and "used up --max-restarts 3" in outcome.stderr
    assert restored_steps(outcome) == [2, 2, 2]


# Rules: SAVE-12
def test_a_program_that_never_restores_makes_no_progress(mpi):
    outcome = mpi.run(2, "checkpoints", "saves_and_dies", options=RESTART)
    assert outcome.status == 137 and "used up --max-restarts 3" in outcome.stderr


# Rules: SAVE-12
def test_a_new_checkpoint_allows_new_restarts(mpi):
    faults = "; ".join(f"kill rank=1 after=MPIX_Checkpoint_save:{count}" for count in (2, 3, 4))
    outcome = mpi.run(2, "checkpointed_steps", 8, options=[*RESTART, "--max-restarts", "1", "--inject", faults])
    assert outcome.status == 0 and restored_steps(outcome) == [1, 3, 6], outcome.stderr


def kept_bytes(agent):
    total = 0
    for descriptor in Path(f"/proc/{agent}/fd").iterdir():
        if "exeunt-checkpoint" in os.readlink(descriptor):
            total += descriptor.stat().st_size
    return total


# Rules: SAVE-2
@pytest.mark.parametrize("hosts, copies", [([], 1), (HOSTS, 2)], ids=["one host", "three hosts"])
def test_memory_is_two_checkpoints_for_each_copy(mpi, hosts, copies):
    cells = 1 << 19
    job = mpi.start(3, "checkpointed_steps", 6, cells, options=[*hosts, "--checkpoint-every", "0"],
                    env={"WAIT_AT": "4"})
    agents = set(re.findall(r"below (\d+)", job.await_output("waits", 3)))
    checkpoints = sum(map(kept_bytes, agents)) / (3 * cells * 8)
    (mpi.folder / "go").touch()
    assert job.finish().status == 0
    assert 2 * copies <= checkpoints < 2.1 * copies


# Rules: SAVE-18
def test_a_save_is_due_when_the_interval_has_passed(mpi):
    outcome = mpi.passes(3, "checkpoints", "intervals", options=["--checkpoint-every", "50ms"])
    # The rank whose interval began first decides.
    assert all(max(map(float, times)) >= 0.05 for times in zip(*map(outcome.of, range(3))))
    assert len(outcome.lines) == 9


# Rules: SAVE-18
@pytest.mark.parametrize("mtbf, steps", [("1000d", [0]), ("1us", [0, 1, 2]), ("off", [])])
def test_without_an_interval_the_first_save_measures_the_cost(mpi, mtbf, steps):
    outcome = mpi.passes(2, "checkpointed_steps", 3, options=["--mtbf", mtbf])
    assert outcome.of(1)[1:-1] == [f"saved {step}" for step in steps]


# Rules: SAVE-20
def test_saves_and_restores_are_in_the_event_log(mpi):
    mpi.passes(1, "checkpoints", "nothing_protected", options=["--events", "log"])
    assert [(event["event"], event["value"]) for event in mpi.events("log")
            if event["event"] in ("saved", "restored")] == [("saved", 1), ("restored", 1)]
