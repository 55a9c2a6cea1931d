import os
import random

import pytest

QUIT_STATUS = 7
SIGNAL_RUNS = int(os.environ.get("QUIT_SIGNAL_RUNS", "10"))


# Rules: QUIT-23
@pytest.mark.parametrize("case", ["sibling_reads_freed_memory", "sibling_aborts", "sibling_traps", "main_thread_faults",
                                  "sibling_faults_under_a_crash_reporter"])
def test_a_siblings_fault_neither_fails_the_quit_nor_stops_its_handlers(mpi, case):
    outcome = mpi.run(1, "quit_threads", case)
    assert (outcome.status, outcome.lines) == (QUIT_STATUS, ["finished"]), outcome.stderr


# Rules: QUIT-24
@pytest.mark.parametrize("case, line", [("handler_joins_sibling", "joined"), ("sibling_faults_on_purpose", "wrote it")])
def test_siblings_run_on_for_a_handler_that_joins_them(mpi, case, line):
    outcome = mpi.run(1, "quit_threads", case)
    assert (outcome.status, outcome.lines) == (QUIT_STATUS, [line, "finished"]), outcome.stderr


# Rules: QUIT-25
def test_the_main_threads_exit_leaves_the_handlers_to_the_quitter(mpi):
    outcome = mpi.run(1, "quit_threads", "main_thread_exits")
    assert (outcome.status, outcome.lines) == (QUIT_STATUS, ["run by the quitter", "finished"]), outcome.stderr


# Rules: QUIT-14, QUIT-33
@pytest.mark.parametrize("case, status, lines", [("quitter_faults", 139, []), ("process_is_killed", 134, []),
                                                 ("quitter_faults_under_a_crash_reporter", 139, ["reported"])])
def test_the_quitters_own_fault_and_a_kill_still_end_the_process(mpi, case, status, lines):
    outcome = mpi.run(1, "quit_threads", case)
    assert (outcome.status, outcome.lines) == (status, lines), outcome.stderr


# Rules: QUIT-33
def test_a_child_that_a_handler_forks_dies_of_its_fault(mpi):
    outcome = mpi.run(1, "quit_threads", "child_of_handler_faults")
    assert (outcome.status, outcome.lines) == (QUIT_STATUS, ["finished"]), outcome.stderr


# Rules: QUIT-26
@pytest.mark.parametrize("ranks, case", [(3, "twice_while_holding_a_lock"), (3, "inside_mpi"),
                                         (3, "and_the_program_finishes"), (1, "and_the_program_finishes")])
def test_a_quit_from_a_signal_handler_runs_the_exit_handlers(mpi, ranks, case):
    outcome = mpi.run(ranks, "quit_from_signal", case)
    assert (outcome.status, outcome.lines) == (QUIT_STATUS, ["0 saved"]), outcome.stderr


# Rules: QUIT-26
def test_the_signal_may_come_at_any_moment(mpi):
    for delay in random.Random(1).sample(range(1, 20000), SIGNAL_RUNS):
        outcome = mpi.run(3, "quit_from_signal", "at_any_moment", env={"DELAY_MICROSECONDS": str(delay)})
        assert (outcome.status, outcome.lines) == (QUIT_STATUS, ["0 saved"]), f"after {delay} us: {outcome.stderr}"


# Rules: QUIT-26
def test_a_quit_from_a_signal_handler_has_the_scope_of_its_communicator(mpi):
    assert sorted(mpi.run(2, "quit_from_signal", "of_self").lines) == ["0 saved", "1 went on"]
    mpi.passes(1, "quit_from_signal", "with_an_invalid_communicator")


# Rules: QUIT-27
@pytest.mark.parametrize("case, output", [("before_init", ""), ("after_finalize", "buffered")])
def test_a_quit_from_a_signal_handler_outside_mpi(mpi, case, output):
    outcome = mpi.run(1, "quit_from_signal", case)
    assert (outcome.status, outcome.stdout.strip()) == (QUIT_STATUS, output)
