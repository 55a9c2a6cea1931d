"""MPIX_Quit_claim in whole jobs. CLAIM_RUNS gives the number of races among eight finders."""

import os

import pytest

RUNS = int(os.environ.get("CLAIM_RUNS", 3))
CONTINUE = ["--on-failure", "continue"]
# Without their link, ranks take mpiexec for any PMIx launcher.
WRAPPERS = {"mpiexec": [], "pmix": ["env", "-u", "EXEUNT_LINK"]}


def start(mpi, ranks, case, options=(), launcher="mpiexec"):
    return mpi.command([mpi.mpiexec, *options, "-n", ranks, *WRAPPERS[launcher], mpi.program("quit_claim"), case])


def winners(outcome):
    return [int(line.split()[0]) for line in outcome.stdout.splitlines() if line.endswith(" won")]


def take_author(mpi):
    """The rank whose whole answer is in the file, which is removed."""
    answer = mpi.folder / "answer.txt"
    lines = answer.read_text().splitlines()
    answer.unlink()
    author = int(lines[0].split()[0])
    assert lines == [f"{author} {number}" for number in range(2000)]
    return author


def check_one_answer(mpi, job):
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, ""), outcome.stdout + outcome.stderr
    assert winners(outcome) == [take_author(mpi)]


# Rules: CLAIM-1
@pytest.mark.parametrize("options, launcher", [
    pytest.param([], "mpiexec", id="one host"), pytest.param(["--virtual-hosts", 4], "mpiexec", id="four hosts"),
    pytest.param([], "pmix", id="pmix")])
def test_simultaneous_finders_leave_one_whole_answer(mpi, options, launcher):
    for _ in range(RUNS):
        check_one_answer(mpi, start(mpi, 8, "all_at_once", options, launcher))


# Rules: CLAIM-1, CLAIM-2, CLAIM-3, CLAIM-4, CLAIM-6
@pytest.mark.parametrize("ranks, case", [
    (3, "threads"), (4, "others_are_busy"), (3, "revoked"), (4, "intercommunicator"), (2, "spawned"), (3, "session"),
    (4, "first_rank_has_left"), (4, "winner_quits_alone"), (1, "sibling_quits")])
def test_one_caller_wins(mpi, ranks, case):
    check_one_answer(mpi, start(mpi, ranks, case))


# Rules: CLAIM-2
@pytest.mark.parametrize("case", ["all_at_once", "threads"])
def test_a_claim_needs_no_launcher(mpi, case):
    check_one_answer(mpi, mpi.command([mpi.program("quit_claim"), case]))


# Rules: CLAIM-8
@pytest.mark.parametrize("case, ranks, options", [
    ("winners_crash", 4, []), ("winners_crash", 4, ["--virtual-hosts", 2]), ("winners_abort", 4, []),
    ("winners_freeze", 2, ["--failure-timeout", "2s"])])
def test_the_next_caller_wins_when_the_winner_is_lost(mpi, case, ranks, options):
    outcome = start(mpi, ranks, case, [*CONTINUE, *options]).finish()
    assert outcome.status == 0 and sorted(winners(outcome)) == list(range(ranks)), outcome.stdout + outcome.stderr
    assert take_author(mpi) != 0


# Rules: CLAIM-1
def test_survivors_and_replacements_have_one_winner(mpi):
    outcome = start(mpi, 4, "repaired", CONTINUE).finish()
    assert (outcome.status, winners(outcome)) == (0, [take_author(mpi)]), outcome.stderr


# Rules: CLAIM-8
def test_each_attempt_has_a_winner_of_its_own(mpi):
    outcome = start(mpi, 3, "first_attempts_winner_crashes", ["--on-failure", "restart"]).finish()
    assert (outcome.status, winners(outcome)[1:]) == (0, [take_author(mpi)]), outcome.stderr


# Rules: CLAIM-4, RESTART-5
def test_the_quit_of_a_winner_calls_off_the_restart_for_another_rank(mpi):
    (mpi.folder / "go").touch()
    outcome = start(mpi, 3, "another_crashes", ["--on-failure", "restart"]).finish()
    assert (outcome.status, winners(outcome), take_author(mpi)) == (137, [1], 1), outcome.stderr
    assert "not restarted, since a rank has quit" in outcome.stderr


# Rules: CLAIM-10
def test_a_claim_in_a_session_that_began_after_mpi_finalize_is_refused(mpi):
    outcome = start(mpi, 2, "session_after_finalize", ["--timeout", "20s"]).finish()
    assert (outcome.status, winners(outcome)) == (1, []) and "after MPI_Finalize" in outcome.stderr, outcome.stderr


# Rules: CLAIM-8
def test_a_failure_that_ends_the_job_passes_no_claim_on(mpi):
    outcome = start(mpi, 3, "winners_crash").finish()
    assert (outcome.status, winners(outcome)) == (137, [0]), outcome.stderr


# Rules: CLAIM-4
@pytest.mark.parametrize("case, launcher, status", [
    ("another_quits", "mpiexec", 0), ("another_quits", "pmix", 0), ("another_aborts", "mpiexec", 3),
    ("another_crashes", "mpiexec", 137)])
def test_a_winner_outlives_the_termination_of_the_job(mpi, case, launcher, status):
    (mpi.folder / "go").touch()
    outcome = start(mpi, 3, case, launcher=launcher).finish()
    assert (outcome.status, winners(outcome), take_author(mpi)) == (status, [1], 1), outcome.stderr


# Rules: CLAIM-4
@pytest.mark.parametrize("launcher, line", [("mpiexec", "did not finish quitting within 1500ms"),
                                            ("pmix", "has not called MPIX_Quit within its grace")])
def test_a_winner_has_the_grace_of_a_quitter(mpi, launcher, line):
    outcome = start(mpi, 3, "another_quits", ["--grace", "100ms", "--quit-grace", "1500ms"], launcher).finish()
    assert outcome.status != 0 and line in outcome.stderr, outcome.stderr


# Rules: CLAIM-3, CLAIM-9
def test_a_winner_keeps_the_claim_in_the_scope_of_another_quit(mpi):
    job = start(mpi, 3, "another_quits_with_the_winner")
    mpi.until((mpi.folder / "claiming").exists)
    (mpi.folder / "go").touch()
    check_one_answer(mpi, job)


# Rules: CLAIM-5
def test_the_time_limit_terminates_a_winner_and_says_who_waits(mpi):
    outcome = start(mpi, 2, "winner_hangs", ["--timeout", "2s", "--quit-grace", "1000s"]).finish()
    assert outcome.status == 124, outcome.stderr
    for winner in winners(outcome):
        assert f"is in MPIX_Quit_claim, waiting for rank {winner}" in outcome.stderr, outcome.stderr


# Rules: CLAIM-6
@pytest.mark.parametrize("case, line", [("winner_finalizes", "must call MPIX_Quit"),
                                        ("winner_exits", "without calling MPI_Finalize")])
def test_a_winner_must_quit(mpi, case, line):
    outcome = start(mpi, 3, case).finish()
    assert (outcome.status, len(winners(outcome))) == (1, 1) and line in outcome.stderr, outcome.stderr


# Rules: CLAIM-7
def test_each_communicator_has_its_own_winner(mpi):
    assert sorted(winners(mpi.passes(2, "quit_claim", "duplicates"))) == [0, 1]


# Rules: CLAIM-7
def test_a_quitter_cannot_claim(mpi):
    assert mpi.passes(1, "quit_claim", "quitter_claims").stdout == "refused\n"
