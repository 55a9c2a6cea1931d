"""Runs Spin on the models in spec/models, as they are and with planted bugs."""

import re

import pytest

pytestmark = pytest.mark.unsanitized  # they run none of the library's code

THREE_MEMBERS = {"MEMBERS": 3, "CRASHES": 2, "ROUNDS": 2, "CLOSES": 1}
THREE_ON_ONE_HOST = {**THREE_MEMBERS, "ONE_HOST": 1}
INNER_NODE = {"MEMBERS": 4, "CRASHES": 3}
INNER_NODE_ON_ONE_HOST = {"MEMBERS": 4, "CRASHES": 1, "ONE_HOST": 1}

# Scopes are bit masks of ranks.
ONE_QUITTER = {"SIZE": 4, "SCOPE_0": 0b0101}
TWO_QUITTERS = {"SIZE": 3, "SCOPE_0": 0b011, "SCOPE_1": 0b110, "DELAYS": 1, "FACTS_PER_DATAGRAM": 1}
TWO_NEIGHBOURS_LEAVE = {"SIZE": 4, "SCOPE_0": 0b0001, "SCOPE_1": 0b0010, "LOST_ACKNOWLEDGEMENTS": 0}
QUIT_AND_REVOCATION = {"SIZE": 3, "SCOPE_0": 0b001, "REVOKER": 2, "DELAYS": 1, "FACTS_PER_DATAGRAM": 1}
REVOCATION = {"SIZE": 3, "SCOPE_0": 0, "REVOKER": 2}
BOTH_NEIGHBOURS_CRASH = {"SIZE": 5, "SCOPE_0": 0b01111, "CRASHES": 2, "LOST_ACKNOWLEDGEMENTS": 0}


def verify(mpi, model, configuration, bug=None, cycles=False):
    """The first error that an exhaustive search finds, or None. A bug is a text of the model and its replacement."""
    source = (mpi.root / f"spec/models/{model}.pml").read_text()
    if bug:
        assert source.count(bug[0]) == 1
        source = source.replace(*bug)
    (mpi.folder / "model.pml").write_text(source)
    definitions = [f"-D{name}={value}" for name, value in configuration.items()]
    for command in (["spin", *definitions, "-a", "model.pml"],
                    ["cc", "-w", "-O0" if bug else "-O1", "-DNP" if cycles else "-DSAFETY", "-DNOREDUCE",
                     "-DCOLLAPSE", "-DVECTORSZ=2048", "-DMEMLIM=1024", "-o", "pan", "pan.c"],
                    ["./pan", "-n", "-w20", *(["-l"] if cycles else [])]):
        outcome = mpi.command(command, deadline=300).finish()
        assert outcome.status == 0, outcome.stdout + outcome.stderr
    if error := re.search(r"^pan:1: (.*)", outcome.stdout, re.M):
        return error[1]
    assert "errors: 0" in outcome.stdout and not re.search("too small|not completed", outcome.stdout), outcome.stdout
    return None


# Rules: AGREE-1, AGREE-2, AGREE-3, AGREE-5
@pytest.mark.parametrize("configuration, cycles", [
    pytest.param(THREE_ON_ONE_HOST, False, id="two rounds and closing"),
    pytest.param(INNER_NODE, False, id="an inner node"),
    pytest.param(INNER_NODE_ON_ONE_HOST, False, id="an inner node on one host"),
    pytest.param(THREE_MEMBERS, True, id="no endless run")])
def test_agreement_is_uniform_and_valid_and_terminates(mpi, configuration, cycles):
    assert verify(mpi, "agreement", configuration, cycles=cycles) is None


@pytest.mark.parametrize("configuration, right, wrong, finding", [
    pytest.param(THREE_MEMBERS, "me.tally_is_proposal = me.held != 0", "me.tally_is_proposal = false", "uniformity",
                 id="a new view forgets the held proposal"),
    pytest.param(THREE_ON_ONE_HOST, "SILENT_PROPOSAL -> me.held = value", "SILENT_PROPOSAL -> skip", "uniformity",
                 id="a silent proposal is not held"),
    pytest.param(THREE_MEMBERS, "IS_PAIR -> is_promised = me.partner_served", "IS_PAIR -> is_promised = true",
                 "uniformity", id="a pair needs no acceptance between hosts"),
    pytest.param(INNER_NODE, "pass_on_acceptance:", "pass_on_acceptance: me.awaited = me.awaited * COORDINATES;",
                 "uniformity", id="an inner node accepts before its child"),
    pytest.param(THREE_MEMBERS, "me.own | UNACKNOWLEDGED", "me.own", "validity",
                 id="a failure during the round is not reported"),
    pytest.param(INNER_NODE, "send_to_each(IS_CHILD(peer), QUESTION, 0)", "skip", "termination",
                 id="a child that has decided is not asked"),
    pytest.param(THREE_MEMBERS, ":: else -> me.closing = true", ":: else -> me.closing = true; goto decide",
                 "all_have_the_last_decision", id="a member closes without waiting"),
    pytest.param(THREE_MEMBERS, "IS_REQUEST(incoming) || incoming.kind == PROPOSAL ->", "true ->", "non-progress cycle",
                 id="a decision is answered with a decision")])
def test_a_planted_bug_in_agreement_is_caught(mpi, configuration, right, wrong, finding):
    assert finding in str(verify(mpi, "agreement", configuration, (right, wrong), cycles="cycle" in finding))


# Rules: DETECT-3, QUIT-6, QUIT-12
@pytest.mark.parametrize("configuration", [
    pytest.param(TWO_QUITTERS, id="two quitters"),
    pytest.param(TWO_NEIGHBOURS_LEAVE, id="two neighbours leave"),
    pytest.param(QUIT_AND_REVOCATION, id="a quit and a revocation"),
    pytest.param(BOTH_NEIGHBOURS_CRASH, id="both neighbours crash")])
def test_a_quit_ends_exactly_its_scope(mpi, configuration):
    assert verify(mpi, "termination", configuration) is None


@pytest.mark.parametrize("configuration, right, wrong, finding", [
    pytest.param(BOTH_NEIGHBOURS_CRASH, "WATCHES && HAS(process[to].left, from)", "false", "reach",
                 id="a process that has missed the news is not told"),
    pytest.param(REVOCATION, "exists && IS_ACKED(receiver, sender)", "exists", "reach",
                 id="a neighbour that sends facts is taken to have all"),
    pytest.param(ONE_QUITTER, "process[p].leaving || HAS(SCOPE(fact), p)", "true", "scope",
                 id="every termination ends everyone"),
    pytest.param(REVOCATION, "process[sender].log[position]", "process[sender].log[last - 1 - position + start]",
                 "causality", id="the newest fact is learnt first"),
    pytest.param(TWO_QUITTERS, "IS_PRESENT(rank) && process[rank].role == UNDECIDED ->", "IS_PRESENT(rank) ->",
                 "one_role", id="a process that is being ended becomes a quitter"),
    pytest.param(ONE_QUITTER, "IS_PRESENT(rank) -> process[rank].ran_exit_handlers = true;", "IS_PRESENT(rank) ->",
                 "completion", id="a quitter skips its exit handlers"),
    pytest.param(ONE_QUITTER, "IS_PRESENT(rank) && IS_FLUSHED(rank) -> exit_now(rank)",
                 "IS_PRESENT(rank) -> exit_now(rank)", "accuracy", id="a quitter exits without flushing")])
def test_a_planted_bug_in_termination_is_caught(mpi, configuration, right, wrong, finding):
    assert finding in str(verify(mpi, "termination", configuration, (right, wrong)))


CLAIMS_AND_CRASHES = {"MEMBERS": 3, "CRASHES": 2}
CLAIMS_AND_ANOTHER_QUIT = {"MEMBERS": 3, "LEAVERS": 1}


# Rules: CLAIM-1, CLAIM-8, CLAIM-9
@pytest.mark.parametrize("configuration", [
    pytest.param(CLAIMS_AND_CRASHES, id="two crashes"),
    pytest.param(CLAIMS_AND_ANOTHER_QUIT, id="another quit")])
def test_a_claim_has_one_winner_at_a_time(mpi, configuration):
    assert verify(mpi, "claim", configuration) is None


@pytest.mark.parametrize("configuration, right, wrong, finding", [
    pytest.param(CLAIMS_AND_CRASHES, "(me.arbiter == 0 -> 0", "(true -> 0", "uniqueness",
                 id="a later arbiter's grant is enough"),
    pytest.param(CLAIMS_AND_CRASHES, "other.lowest_arbiter = me.query[peer] - 1", "skip", "uniqueness",
                 id="a dead arbiter's grant is accepted after a denial"),
    pytest.param(CLAIMS_AND_ANOTHER_QUIT, "HAS(me.rivals, peer) && HAS(gone, peer)",
                 "HAS(me.rivals, peer) && HAS(gone | left, peer)", "uniqueness",
                 id="a winner in the scope of another quit counts as gone"),
    pytest.param(CLAIMS_AND_CRASHES, " || other.holder == me.request[peer] - 1", " || me.request[peer] - 1 != NOBODY",
                 "uniqueness", id="each claimant that reports the holder's death replaces it"),
    pytest.param(CLAIMS_AND_CRASHES, "me.stage == WAITING && me.rivals == 0", "false", "progress",
                 id="a dead holder is not replaced")])
def test_a_planted_bug_in_the_claim_is_caught(mpi, configuration, right, wrong, finding):
    assert finding in str(verify(mpi, "claim", configuration, (right, wrong)))


# Rules: SAVE-3, SAVE-4, SAVE-5, SAVE-7
def test_a_restore_gives_the_newest_checkpoint_that_counts(mpi):
    assert verify(mpi, "checkpoint", {"HOSTS": 3, "SAVES": 3, "FAILURES": 2}) is None


@pytest.mark.parametrize("right, wrong, finding", [
    pytest.param(" && ALL_REACHED(SAVE_COMMIT)", "", "durability",
                 id="a rank commits when its own copies are sealed"),
    pytest.param(" && ALL_REACHED(SAVE_RETURN)", "", "durability", id="a save returns before all have committed"),
    pytest.param("newest_record_before(TORN, spared)", "spared = id - 1", "durability",
                 id="a save spares the last save, which may have failed"),
    pytest.param("record[_pid] = spared; ", "", "durability", id="a save overwrites before it has the record"),
    pytest.param(":: HAS(_pid, SECOND, id) ->", ":: true ->", "durability", id="a restore makes no second copy")])
def test_a_weakened_commit_rule_is_caught(mpi, right, wrong, finding):
    assert finding in str(verify(mpi, "checkpoint", {"HOSTS": 2, "SAVES": 4, "FAILURES": 3}, (right, wrong)))
