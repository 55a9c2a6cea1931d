import os
import random

import pytest

CONTINUE = ["--on-failure", "continue"]
PLACES = ["MPI_Allreduce:1..9", "MPIX_Comm_agree:1..9", "mid-rendezvous:1..3", "mid-collective:1..12", "mid-revoke",
          "mid-agreement:1..6", "mid-decision:1..3", "mid-shrink", "mid-constructor", "mid-finalize"]


# Rules: RECOVER-1, RECOVER-2, AGREE-1
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_RUNS", 25))))
def test_three_of_eight_ranks_die_at_random(mpi, transport, seed):
    draw = random.Random(seed)
    faults = ";".join(f"kill rank={rank} " + draw.choice(["time=0..20ms", f"at={draw.choice(PLACES)}"])
                      for rank in draw.sample(range(8), 3))
    outcome = mpi.recovers(8, "ulfm_recovery", "loop", options=["--seed", seed, "--inject", faults])
    assert len(outcome.stdout.split()) >= 5 and len(set(outcome.stdout.split())) == 1


# Rules: AGREE-1, AGREE-3
@pytest.mark.parametrize("ranks", [17, 18], ids=["largest flat", "least with two levels"])
def test_larger_groups_agree_although_the_first_two_ranks_die(mpi, ranks):
    faults = "kill rank=0 at=mid-decision:2; kill rank=1 at=mid-agreement:4"
    outcome = mpi.recovers(ranks, "ulfm_recovery", "loop", options=["--inject", faults, "--transport", "auto"])
    assert len(outcome.lines) == ranks - 2 and len(set(outcome.lines)) == 1


def test_16_ranks_reduce_and_agree_through_one_root(mpi):
    """A segment that a rank has mapped delays its exit, and a new connection delays a recovery."""
    outcome = mpi.passes(16, "crowded_host", "reduce_and_agree", env={"EXEUNT_TRANSPORT": "auto"},
                         options=["--coll-slot-fan-in", 16])
    assert all(outcome.of(rank) == ["2"] for rank in range(1, 16)), outcome.stdout


def test_a_survivor_unmaps_the_segments_of_dead_peers(mpi):
    outcome = mpi.recovers(4, "crowded_host", "outlive_all_peers", env={"EXEUNT_TRANSPORT": "auto"})
    assert outcome.lines == ["4", "1"]


@pytest.mark.threads
def test_the_service_thread_reports_deaths_and_revocations(mpi):
    outcome = mpi.recovers(4, "ulfm_recovery", "loop", options=["--inject", "kill rank=0 at=mid-agreement:3"])
    assert len(set(outcome.stdout.split())) == 1


@pytest.mark.parametrize("case", ["wildcards", "nonblocking", "older_acknowledgement",
                                  pytest.param("repeated", marks=pytest.mark.unsanitized)])
def test_recovery(mpi, transport, case):
    mpi.recovers(3, "ulfm_recovery", case)


@pytest.mark.parametrize("ranks, case, fault", [
    (3, "revoked_at_random", None), (2, "revoked_in_a_stall", None), (2, "killed_in_a_stall", None),
    *((2, "until_killed", f"kill rank={rank} at=mid-rendezvous:{passes}") for rank in (0, 1) for passes in (1, 2, 9))])
def test_a_long_message_that_is_cut_short_fails_and_frees_its_buffer(mpi, transport, ranks, case, fault):
    injection = ["--inject", fault] if fault else []
    mpi.recovers(ranks, "interrupted_rendezvous", case,
                 options=["-initial-errhandler", "mpi_errors_return", *injection])


# Rules: FAIL-6, FAIL-8
@pytest.mark.parametrize("flag", [CONTINUE, ["--with-ft", "ulfm"], ["-disable-auto-cleanup"]])
def test_what_the_dead_had_sent_arrives_before_the_error(mpi, transport, flag):
    outcome = mpi.act(3, "init 1@send=0 1@send=0 1@raise=9 2@recv=1 2@send=0 0@recv=2 0@recv=1 0@recv=1 0@recv=1 "
                         "0@send=1 finalize", options=[*flag, "-initial-errhandler", "mpi_errors_return"])
    assert outcome.status == 0 and outcome.of(0) == ["received"] * 3 + ["failed"] * 2


# Rules: RECOVER-4
@pytest.mark.parametrize("hosts", [1, 2])
def test_a_revocation_passes_ranks_that_compute(mpi, transport, hosts):
    outcome = mpi.act(8, "init return meet=0 0@revoke 2@recv=3 2@touch=go await=go send=0 finalize",
                      options=[*CONTINUE, "--virtual-hosts", hosts])
    assert outcome.status == 0 and outcome.of(2) == ["revoked"] * 2


# Rules: DETECT-6
@pytest.mark.parametrize("options, is_forwarded", [
    ([], True), (["--virtual-hosts", 2], False), (["--inject", "delay rank=0 by=1ms at=MPIX_Comm_revoke"], False)])
def test_the_agent_of_a_whole_world_passes_a_revocation_on(mpi, options, is_forwarded):
    """In gossip, rank 2 is no neighbour of rank 0."""
    outcome = mpi.act(8, "init return 0@revoke 1234567@recv=0 finalize",
                      options=[*CONTINUE, "--events", "log", *options])
    informants = {event["rank"]: event["from"][1] for event in mpi.events("log") if event["event"] == "learn-revoke"}
    assert outcome.status == 0 and sorted(informants) == list(range(1, 8))
    assert (set(informants.values()) == {0}) == is_forwarded


# Rules: RECOVER-5, RECOVER-6, AGREE-2
@pytest.mark.parametrize("hosts", [1, 2])
def test_an_agreement_reports_a_failure_until_all_acknowledge_it(mpi, hosts):
    outcome = mpi.act(4, "init return 1@raise=9 agree failed ack agree shrink barrier finalize",
                      options=[*CONTINUE, "--virtual-hosts", hosts])
    assert outcome.status == 0
    for rank in (0, 2, 3):
        assert outcome.of(rank) == ["agreed 242", "failed", "failures 1", "agreed 242", "size 3"]


def test_a_collective_ends_although_a_survivor_has_turned_to_recovery(mpi, transport):
    outcome = mpi.act(3, "init return 2@raise=9 1@barrier shrink finalize", options=CONTINUE)
    assert outcome.status == 0 and outcome.of(1) == ["failed", "size 2"]


# Rules: FAIL-5
def test_a_frozen_rank_that_would_wake_does_no_harm(mpi, transport):
    outcome = mpi.act(3, "init return 1@barrier 1@send=0 02@recv=1 shrink finalize", options=[
        *CONTINUE, "--failure-timeout", "500ms", "--inject", "freeze rank=1 at=MPI_Barrier for=3s"])
    assert outcome.status == 0 and outcome.of(0) == ["failed", "size 2"] and outcome.of(1) == []


def test_the_example_saves_each_ranks_state(mpi):
    mpi.passes(3, mpi.build / "examples/termination_handler", "quit")
    assert all("rank 0 quit" in (mpi.folder / f"progress.{rank}").read_text() for rank in (1, 2))


@pytest.mark.parametrize("fault, step", [("at=MPI_Sendrecv:2500", 1000), ("at=MPI_File_write_at_all:2", 500)])
def test_the_heat_solver_goes_on_from_its_file_with_fewer_ranks(mpi, fault, step):
    heat = mpi.build / "examples/heat"
    assert mpi.run(5, heat, "rod", options=["--inject", f"kill rank=1 {fault}"]).status == 137
    assert mpi.passes(3, heat, "rod").lines == [f"going on from step {step}", *mpi.passes(4, heat).lines]
