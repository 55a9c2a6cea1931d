"""Injected faults that name a host, a spawned process or a replacement, and those that fire more than once."""

import os
import re

import pytest


def fired(mpi, *keys):
    return [tuple(event[key] for key in keys) for event in mpi.events("log") if event["event"] == "fault"]


def options(faults, *more):
    return ["--events", "log", "--inject", faults, *more]


def kill_all(mpi, ranks, faults, *more):
    return mpi.act(ranks, "init return hang", options=options(faults, "--on-failure", "continue", *more))


def test_the_first_process_of_a_host_to_reach_the_trigger_fires_it_for_all(mpi):
    script = "init return 3@point=here 23@hang 01@recv=2 01@recv=3 finalize".split()
    mpi.recovers(4, "run_script", *script, options=options("kill host=1 point=here", "--virtual-hosts", 2))
    (first, host, is_whole), second = fired(mpi, "rank", "host", "whole_host")
    assert (first, is_whole) == (3, True) and second == (2, host, True)
    mpi.recovers(4, "run_script", *script, options=options(f"kill-host host={host} time=0", "--virtual-hosts", 2))
    assert fired(mpi, "host") == [(host,)]
    assert [event["host"] for event in mpi.events("log") if event["event"] == "host-lost"] == [host]


def test_the_name_of_a_host_may_be_in_any_case_but_not_another_name_of_it(mpi):
    def act(host):
        return mpi.act(1, "init finalize",
                       options=["--host", "127.0.0.1" if host == "localhost" else "localhost",
                                "--inject", f"exit host={host} status=5 at=MPI_Finalize"])
    assert act("LocalHost").status == 5
    outcome = act("localhost")
    assert outcome.status == 2 and "the job's name for 'localhost' is 127.0.0.1" in outcome.stderr


def test_a_freeze_ends_although_it_is_over_before_the_rank_has_stopped(mpi):
    """On one processor, the report of a freeze lets mpiexec run before the rank goes on."""
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    try:
        mpi.passes(1, "run_script", "init", *["point=p"] * 10, "finalize",
                   options=options("freeze rank=0 point=p every=1 for=0"))
    finally:
        os.sched_setaffinity(0, processors)
    assert len(fired(mpi)) == 10


def test_each_process_of_a_frozen_host_goes_on(mpi):
    mpi.passes(4, "run_script", "init", "barrier", "barrier", "finalize",
               options=options("freeze host=1 at=MPI_Barrier for=50ms", "--virtual-hosts", 2))
    assert sorted(fired(mpi, "rank")) == [(2,), (3,)]


@pytest.mark.parametrize("faults, worlds", [
    ("kill rank=1 replacement=1 at=MPI_Allgather", [0, 1]),
    ("kill rank=1 replacement=1 at=MPI_Allgather; kill rank=1 replacement=2 at=MPI_Allgather", [0, 1, 2]),
    ("slow rank=1 replacement=every by=0 at=MPI_Allgather; kill rank=1 replacement=1 at=MPI_Allgather", [0, 1, 1, 2])])
def test_a_replacement_is_named_by_the_rank_that_it_replaces(mpi, faults, worlds):
    outcome = mpi.recovers(3, "replace", "report", options=options("kill rank=1 at=MPI_Allgather;" + faults))
    assert fired(mpi, "world") == [(world,) for world in worlds] and len(outcome.lines) == 3


def test_spawned_worlds_are_numbered_in_each_attempt(mpi):
    outcome = mpi.run(1, "restart_spawned", options=options(
        "exit rank=0 spawn=2 attempt=1 status=9 at=MPI_Barrier", "--on-failure", "restart"))
    spawned = [event["new_world"] for event in mpi.events("log") if event["event"] == "spawn"]
    assert fired(mpi, "world") == [(spawned[3],)] and "restart 2" in outcome.stderr


def test_every_counts_the_passes_of_a_place(mpi):
    mpi.act(1, "init " + "point=p " * 20 + "finalize", options=options("warn point=p:2 every=5 count=3"))
    assert fired(mpi, "where") == [("p:2",), ("p:7",), ("p:12",)]


def run_until(mpi, count, ranks, faults, *more):
    """For faults that end nothing: the job ends when so many of their times have come."""
    log, over = mpi.folder / "log", mpi.folder / "over"
    log.write_text("")
    over.unlink(missing_ok=True)
    job = mpi.start(ranks, "run_script", "init", "await=over", "finalize", options=options(faults, *more))
    mpi.until(lambda: len(re.findall('"event":"(fault|missed)"', log.read_text())) >= count)
    over.touch()
    return job.finish()


def test_every_fires_at_intervals_until_its_count(mpi):
    run_until(mpi, 5, 2, "warn rank=random every=20ms count=4; warn every=1h time=200ms")
    times = [time for time, number in fired(mpi, "time", "number") if number == 1]
    assert len(times) == 4 and all(time >= 0.02 * (i + 1) for i, time in enumerate(sorted(times)))


def test_random_failures_follow_the_seed_which_is_reported(mpi):
    def victims(seed):
        outcome = run_until(mpi, 12, 4, "warn rank=random mtbf=2ms shape=0.7 count=12", "--seed", seed)
        assert f"--seed {seed}\n" in outcome.stderr and mpi.events("log")[0]["seed"] == str(seed)
        return sorted(fired(mpi, "rank"))
    assert victims(3) == victims(3) != victims(4)


def test_random_failures_strike_the_living_until_none_is_left(mpi):
    assert kill_all(mpi, 5, "kill rank=random mtbf=10ms").status == 128 + 9
    assert sorted(fired(mpi, "rank")) == [(rank,) for rank in range(5)]


def test_random_failures_go_on_across_restarts(mpi):
    outcome = mpi.act(2, "init hang", options=options("kill rank=1 mtbf=10ms", "--on-failure", "restart",
                                                      "--max-restarts", 2))
    assert outcome.status == 128 + 9 and fired(mpi, "world", "rank") == [(0, 1), (1, 1), (2, 1)]


def test_a_deterministic_run_replays_random_failures_and_their_times(mpi):
    def log(seed):
        kill_all(mpi, 4, "kill rank=random mtbf=10s shape=0.7", "--deterministic", "--seed", seed)
        return fired(mpi, "time", "rank")
    first = log(5)
    assert len(first) == 4 and first == log(5) != log(6)


def test_a_trace_is_replayed_as_users_type_it(mpi):
    (mpi.folder / "trace").write_bytes(
        b"\xef\xbb\xbftime,rank\r\n# a comment\r\n\r\n5h,\t0\r\n1h 2 # late\r\n4h,2\r\n2h 1")
    outcome = kill_all(mpi, 3, "kill rank=random trace=trace speed=360000")
    times = dict(fired(mpi, "rank", "time"))
    assert times[2] >= 0.01 and times[1] >= 0.02 and times[0] >= 0.05 and "--seed" not in outcome.stderr


@pytest.mark.parametrize("heading", ["timestamp,rank", "Time_s rank"])
def test_failures_at_one_time_strike_different_ranks(mpi, heading):
    (mpi.folder / "trace").write_text(heading + "\n" + "0\n" * 6)
    kill_all(mpi, 6, "kill rank=random trace=trace")
    assert sorted(fired(mpi, "rank")) == [(rank,) for rank in range(6)]


def test_a_failure_whose_target_is_not_running_is_reported(mpi):
    (mpi.folder / "trace").write_text("0\n1ms\n")
    outcome = run_until(mpi, 2, 1, "kill rank=0 spawn=1 trace=trace")
    assert "found no running target at 2 of its times" in outcome.stderr
    assert [event["event"] for event in mpi.events("log")].count("missed") == 2


def test_a_trace_names_hosts(mpi):
    (mpi.folder / "trace").write_text("10ms 1\n")
    mpi.recovers(4, "run_script", *"init return 23@hang recv=2 recv=3 finalize".split(),
                 options=options("kill-host host=random trace=trace", "--virtual-hosts", 2))
    assert fired(mpi, "rank") == [(2,)]


def test_a_deadlock_is_reported_although_a_call_could_still_fire_a_fault(mpi):
    outcome = mpi.act(2, "init 0@recv=1 1@recv=0", options=options("kill rank=0 at=MPI_Send; warn every=1ms count=2"))
    assert outcome.status == 124 and "deadlock:" in outcome.stderr


@pytest.mark.parametrize("fault, trace, words", [
    ("kill rank=0 host=0 time=0", "", "host= does not go with rank="),
    ("kill host=2 time=0", "", "from 0 to 0"), ("kill host=nowhere time=0", "", "no host 'nowhere'"),
    ("kill rank=random spawn=1 time=0", "", "give a range"), ("kill rank=0 time=0 count=2", "", "count= needs every="),
    ("kill rank=0 mtbf=1s every=1s", "", "one trigger"), ("kill rank=0 mtbf=1s at=MPI_Send", "", "one trigger"),
    ("kill rank=0 mtbf=0", "", "at least 1ms"), ("kill rank=0 mtbf=1s shape=0", "", "from 0.1 to 10"),
    ("kill rank=0 every=1s shape=2", "", "shape= needs mtbf="),
    ("kill rank=0 at=MPI_Send every=1s", "", "not a number"),
    ("cut rank=0 replacement=1 to=1 time=0", "", "does not go with to="), ("flip rank=0 time=0 for=1s", "", "no for="),
    ("file-error rank=0 time=0 error=ENOSPACE", "", "did you mean ENOSPC"),
    ("delay rank=0 by=1s time=0 messages=aplication", "", "did you mean application"),
    ("kill rank=random trace=none", "", "cannot open the trace none"),
    ("kill rank=0 trace=trace", "", "has no failure"),
    ("kill rank=random trace=trace", "1 0\n2 2", "line 2: '2' is no rank"),
    ("kill rank=random trace=trace", "soon", "'soon' is not a time"),
    ("kill rank=random trace=trace", "1,0\n,1", "line 2: the time is missing"),
    ("kill rank=random trace=trace", "1 0 1", "at most one")])
def test_a_bad_fault_is_refused_before_anything_starts(mpi, fault, trace, words):
    (mpi.folder / "trace").write_text(trace)
    outcome = mpi.act(2, "say=started", options=["--inject", fault])
    assert (outcome.status, outcome.stdout) == (2, "") and words in outcome.stderr


def test_without_mpiexec_a_series_is_refused_and_a_repeated_call_is_not(mpi):
    def alone(fault):
        return mpi.command([mpi.program("run_script"), "init", "point=p", "point=p", "finalize"],
                           env={"EXEUNT_INJECT": fault}).finish()
    assert "needs mpiexec" in alone("kill rank=0 mtbf=1h").stderr
    assert alone("exit rank=0 status=5 point=p:2 every=2").status == 5
