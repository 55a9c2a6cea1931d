"""MPIX_Termination_pending, and the warnings that need no launcher."""

import signal

import pytest


# Rules: PREEMPT-10, PREEMPT-11
@pytest.mark.parametrize("scope", ["world", "inter"])
def test_a_warning_of_one_rank_stops_all_at_the_same_step(mpi, scope):
    outcome = mpi.passes(3, "preempted", "pending", scope,
                         options=["--events", "log", "--inject", "warn rank=2 at=MPIX_Termination_pending:7"])
    assert [outcome.of(rank)[1:] for rank in range(3)] == [["saved at step 7"]] * 3
    assert [(event["rank"], event["value"]) for event in mpi.events("log") if event["event"] == "warned"] == [(2, 0)]


def test_the_fault_needs_no_rank_and_no_launcher(mpi):
    job = mpi.command([mpi.program("preempted"), "pending"],
                      env={"EXEUNT_INJECT": "warn after=MPIX_Termination_pending:2"})
    assert job.finish().of(0)[1:] == ["saved at step 3"]


# Rules: PREEMPT-9
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGXCPU])
def test_a_process_that_runs_alone_is_warned_by_a_signal(mpi, number):
    job = mpi.command([mpi.program("preempted"), "pending"], env={"EXEUNT_WARN_SIGNAL": "usr1,SIGTERM,24"})
    job.await_output("ready")
    job.process.send_signal(number)
    outcome = job.finish()
    assert outcome.status == 0 and "saved at step" in outcome.stdout


@pytest.mark.parametrize("value", ["KILL", "SEGV", "USR3", "USR1,", "0", "999", "10x"])
def test_a_signal_that_cannot_warn_is_refused(mpi, value):
    outcome = mpi.run(1, "preempted", "pending", options=["--warn-signal", value])
    assert outcome.status == 2 and f"bad value '{value}' for --warn-signal" in outcome.stderr
