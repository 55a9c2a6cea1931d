"""MPIX_Fault_point, and what else the event log tells a timeline."""

import pytest
from test_python_module import start


def named(log, name):
    return [event for event in log if event["event"] == name]


def passes(log, name, rank=0):
    return [(event["name"], event["count"]) for event in named(log, name) if event["rank"] == rank]


def test_a_fault_fires_at_the_nth_pass_of_a_point_and_the_log_has_the_phases(mpi):
    script = "point=solve init return point=read point=solve say=a point=é point=solve say=b barrier finalize"
    outcome = mpi.recovers(2, "run_script", *script.split(),
                           options=["--events", "log", "--trace-calls", "--inject", "kill rank=1 point=solve:2"])
    assert (outcome.of(0), outcome.of(1)) == (["a", "b", "failed"], ["a"])
    log = mpi.events("log")
    assert passes(log, "point", 1) == [("read", 1), ("solve", 1), ("é", 1), ("solve", 2)]
    assert passes(log, "reached") == [("read", 1), ("solve", 2), ("é", 1)]
    assert [event["where"] for event in named(log, "fault")] == ["solve:2"]


@pytest.mark.parametrize("name", ["", "a b", "a:1", "a;b", "x" * 64])
def test_a_name_that_no_fault_could_have_is_refused(mpi, name):
    outcome = mpi.run(1, "run_script", "init", "point=" + "x" * 63, "say=long", f"point={name}", "finalize")
    assert outcome.status != 0 and outcome.of(0) == ["long"] and "1 to 63 bytes" in outcome.stderr


def test_a_point_in_an_inner_loop_does_not_fill_the_log(mpi):
    mpi.act(1, "init " + "point=p " * 10005 + "finalize", options=["--events", "log", "--inject", "warn point=p:10004"])
    log = mpi.events("log")
    assert len(named(log, "point")) == 10000 and passes(log, "points-omitted") == [("p", 10001)]
    assert named(log, "warned")


@pytest.mark.unsanitized
def test_fortran_and_python_have_points(mpi):
    assert mpi.passes(1, "fortran_fault_point", options=["--events", "log"]).lines == ["0"]
    assert passes(mpi.events("log"), "point") == [("step", 1), ("step", 2)]
    outcome = start(mpi, 1, """
        try:
            exeunt.fault_point("two words")
        except exeunt.Error:
            print("refused", flush=True)
        exeunt.fault_point("solve")
    """, options=["--inject", "exit rank=0 status=7 point=solve"]).finish()
    assert (outcome.status, outcome.lines) == (7, ["refused"])


@pytest.mark.parametrize("why, options", [("deadlock", []), ("timeout", ["--on-deadlock", "off", "--timeout", "2"])])
def test_the_log_says_where_stuck_ranks_are(mpi, why, options):
    assert mpi.act(2, "init 0@recv=1 1@recv=0", options=["--events", "log", *options]).status == 124
    log = mpi.events("log")
    assert (log[0]["ranks"], log[0]["seed"], log[0]["policy"]) == (2, "1", "abort")
    assert [(event["rank"], event["why"], event["state"]) for event in named(log, "stuck")] == [
        (0, why, "is in MPI_Recv, waiting for rank 1"), (1, why, "is in MPI_Recv, waiting for rank 0")]


def test_the_log_has_the_start_and_the_end_of_each_save_and_restore(mpi):
    mpi.run(1, "checkpointed_steps", 3, 2, options=[
        "--events", "log", "--checkpoint-every", 0, "--on-failure", "restart",
        "--inject", "kill rank=0 after=MPIX_Checkpoint_save"])
    names = [event["event"] for event in mpi.events("log") if event["event"].startswith(("save", "rest"))]
    assert names[:6] == ["restore-start", "save-start", "saved", "restart", "restore-start", "restored"]
