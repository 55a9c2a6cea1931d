import os
import random

import pytest

# Not accept and connect: a server cannot know that the group of a client that it has never heard of has lost a member.
CONSTRUCTORS = ["duplicate", "start_duplicate", "create", "create_group", "split", "split_type", "grid",
                "distributed_graph", "intercomm", "merge", "window", "file"]


# Rules: RECOVER-8
def test_the_revocation_of_the_parent_strands_nobody(mpi, transport):
    mpi.recovers(4, "interrupted_constructors", "revoked")


@pytest.mark.parametrize("seed", range(int(os.environ.get("CONSTRUCTOR_RUNS", 1))))
@pytest.mark.parametrize("end", ["kill", "signal name=USR1"], ids=["death", "quit"])
@pytest.mark.parametrize("constructor", CONSTRUCTORS)
def test_members_that_end_in_the_middle_strand_nobody(mpi, constructor, end, seed):
    draw = random.Random(f"{constructor} {seed}")
    faults = ";".join(f"{end} rank={rank} at=mid-collective:{100 * turn + draw.randrange(50, 100)}"
                      for turn, rank in enumerate(draw.sample(range(8), 4)))
    mpi.recovers(8, "interrupted_constructors", "members_end", options=["--inject", faults],
                 env={"CONSTRUCTOR": constructor})


@pytest.mark.parametrize("policy", ["abort", "continue"])
def test_a_duplicate_is_revoked_where_a_copy_callback_has_failed_at_another_rank(mpi, policy):
    mpi.passes(3, "interrupted_constructors", "callback_fails", options=["--on-failure", policy])


def test_an_intercommunicator_can_be_made_after_an_attempt_that_one_group_gave_up(mpi):
    mpi.recovers(4, "interrupted_constructors", "intercomm_is_tried_again")


@pytest.mark.parametrize("rank", [0, 1])
def test_a_child_is_not_stranded_by_a_spawn_that_fails_at_its_parents(mpi, rank):
    # With no failure timeout, since that would end a wait for parents that have gone.
    reports = [mpi.recovers(2, "interrupted_constructors", "spawn_is_revoked", options=[
        "--failure-timeout", "off", "--inject", f"signal name=USR1 rank={rank} at=mid-collective:{step}"]).stdout
        for step in range(1, 5)]
    assert "child revoked\n" in reports


def test_a_join_does_not_wait_for_a_peer_that_has_died(mpi, transport):
    mpi.recovers(2, "interrupted_constructors", "peer_ends_in_join")
