"""mpiexec --deterministic. REPLAY_RUNS says how often each job of the first test is replayed."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

RUNS = int(os.environ.get("REPLAY_RUNS", 2))
CONTINUE = ["--on-failure", "continue"]
PLAIN = ["--deterministic", "--schedule", "plain"]
PROCESSORS = sorted(os.sched_getaffinity(0))


@pytest.fixture(autouse=True)
def own_transport(mpi):
    mpi.env["EXEUNT_TRANSPORT"] = "auto"


def seeded(seed):
    return ["--deterministic", "--seed", seed]


def schedule_of(mpi, name="schedule"):
    return json.loads((mpi.folder / name).read_text())


def run_in_new_folder(mpi, words, processors):
    """All that the run has printed and written."""
    folder = mpi.folder / "run"
    folder.mkdir()
    outcome = mpi.command(["taskset", "-c", ",".join(map(str, processors)), mpi.mpiexec, "--events", "log",
                           "--record-schedule", "schedule", *words], cwd=folder).finish()
    files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    shutil.rmtree(folder)
    return {"status": outcome.status, "stdout": outcome.stdout, "stderr": outcome.stderr, **files}


# The command, and what its output must have.
JOBS = {
    "solver": (["-n", 4, *CONTINUE, "--inject", "kill rank=2 at=mid-collective:3", "--max-steps", 3000,
                "flawed_solver"], "died of signal 9"),
    "farm": (["-n", 6, "--virtual-hosts", 3, *CONTINUE, "--failure-timeout", "1s",
              "--inject", "kill-host rank=2 at=MPI_Send; freeze rank=5 at=MPI_Send", "task_farm"], "sum 4324"),
    "restart": (["-n", 3, "--virtual-hosts", 4, "--spare-hosts", 1, "--on-failure", "restart", "--checkpoint-every", 0,
                 "--checkpoint-dir", "saved", "--inject", "kill-host rank=1 at=mid-save:3",
                 "checkpointed_steps", 5, 4], "restored"),
    "quit": (["-n", 3, "run_script", "init", "handler=say=bye", "barrier", "1@quit=3", "recv=1"], "bye"),
    "spawn": (["-n", 3, "--virtual-hosts", 2, "determinism", "spawn_and_sum"], "has 10"),
    "windows and files": (["-n", 4, "--virtual-hosts", 2, "determinism", "tickets"], "11 to "),
    "wrapper": (["-n", 3, *CONTINUE, "--inject", "kill rank=1 at=MPI_Send:2",
                 "sh", "-c", "echo a; task_farm; echo b $?"], "b 137"),
}


# Rules: SEED-1
@pytest.mark.parametrize("job", JOBS)
def test_a_job_replays_byte_for_byte_on_one_processor_and_on_several(mpi, job):
    words, expected = JOBS[job]
    words = [*seeded(os.environ.get("REPLAY_SEED", 3)), *words]
    first = run_in_new_folder(mpi, words, PROCESSORS)
    assert expected in first["stdout"] + first["stderr"] + first.get("tickets", ""), first["stderr"]
    assert "pid " not in first["stderr"] and json.loads(first["schedule"])["delays"]
    for run in range(RUNS - 1):
        assert run_in_new_folder(mpi, words, PROCESSORS if run % 2 else PROCESSORS[:1]) == first


# Rules: SEED-1
def test_the_id_of_the_segment_does_not_move_the_stack(mpi):
    """The kernel's ids have 1 to 10 digits, and the stack lies below the environment."""
    outcome = mpi.command([mpi.mpiexec, *PLAIN, "-n", 1, "sh", "-c", "echo $EXEUNT_TURN_TABLE"]).finish()
    assert re.fullmatch(r"\d{10}:\d+\n", outcome.stdout)


# Rules: SEED-2
def test_logging_changes_no_step(mpi):
    options = [*seeded(3), *CONTINUE, "--inject", "kill rank=2 at=MPI_Send:2"]
    quiet = mpi.run(4, "task_farm", options=options)
    logged = mpi.run(4, "task_farm", options=[*options, "--events", "log", "--trace-calls", "--step-log", "steps",
                                              "--record-schedule", "schedule"])
    assert "is lost" in quiet.stdout and logged.stdout == quiet.stdout


# Rules: SEED-3
def test_seeds_give_orders_that_the_plain_schedule_does_not_and_no_message_overtakes(mpi):
    plain = mpi.passes(4, "determinism", "arrivals", options=[*PLAIN, "--record-schedule", "schedule"])
    assert plain.lines == ["1 2 3"] and schedule_of(mpi)["delays"] == []
    orders = set()
    for seed in range(1, 60):
        # With so short a timeout, delays that were not kept within it would get a rank killed.
        options = [*seeded(seed), "--failure-timeout", "100ms"]
        cases = ["arrivals", "no_overtaking"] if seed < 4 else ["arrivals"]
        orders.add(mpi.passes(4, "determinism", *cases, options=options).stdout)
        if len(orders) > 2 and any(not order.startswith("1") for order in orders):
            return
    pytest.fail(f"the early message always came first: {orders}")


# Rules: SEED-4
def test_output_comes_in_the_order_in_which_it_was_written_although_it_fills_the_pipes(mpi):
    outcome = mpi.passes(3, "determinism", "long_output", options=[*seeded(3), "--virtual-hosts", 2])
    assert outcome.lines == [f"{rank} {line:060}" for rank in (2, 1, 0) for line in range(5000)]


# Rules: SEED-4
def test_input_that_comes_late_is_read_at_the_same_virtual_time(mpi):
    command = f"{mpi.mpiexec} --deterministic -n 2 determinism echo_input"
    at_once = mpi.command(["sh", "-c", command], stdin=b"a\nb\n").finish()
    late = mpi.command(["sh", "-c", f"(echo a; sleep 0.2; echo b) | {command}"]).finish()
    assert len(at_once.lines) == 2 and late.stdout == at_once.stdout


# Rules: SEED-5
def test_sleeps_and_timeouts_take_virtual_time(mpi):
    assert mpi.passes(1, "determinism", "sleeps", "busy_wait", options=PLAIN).lines == ["slept 360.000", "waited 0.05"]
    outcome = mpi.act(2, "init recv=-1", options=[*PLAIN, "--failure-timeout", "1h", "--events", "log",
                                                  "--inject", "freeze rank=1 time=10m"])
    assert "rank 1" in outcome.stderr and "went silent for 1h" in outcome.stderr
    times = {event["event"]: event["time"] for event in mpi.events("log")}
    assert times["fault"] == pytest.approx(600, abs=0.01) and 4000 < times["verdict"] < 5000


# Rules: SEED-5
def test_under_restart_a_lone_rank_that_is_frozen_is_found(mpi):
    outcome = mpi.act(1, "init barrier finalize", options=[*PLAIN, "--on-failure", "restart",
                                                           "--inject", "freeze rank=0 at=MPI_Barrier"])
    assert outcome.status == 0 and "restart 1" in outcome.stderr


# Rules: SEED-6
def test_a_rank_that_spins_on_a_window_gives_way(mpi):
    first, second = (mpi.passes(2, "determinism", "shared_flags", options=PLAIN) for _ in range(2))
    assert len(first.lines) == 4 and second.stdout == first.stdout


# Rules: SEED-6
def test_the_search_for_spins_interrupts_no_sleep_and_no_poll(mpi):
    mpi.passes(2, "determinism", "uninterrupted_waits", options=PLAIN)


# Rules: SEED-7
def test_a_deadlock_is_reported_and_a_job_that_polls_for_ever_ends_at_its_limit_of_steps(mpi):
    stuck = mpi.act(2, "init 0@recv=1 1@recv=0", options=seeded(3))
    assert stuck.status == 124 and "deadlock: rank 0 waits for rank 1, which waits for rank 0" in stuck.stderr
    polling = mpi.run(2, "determinism", "poll_for_ever", options=[*PLAIN, "--max-steps", 500])
    assert polling.status == 124 and "the job's limit of 500 steps has been reached" in polling.stderr
    assert "MPI_Iprobe" in polling.stderr


def write_schedule(mpi, delays, **more):
    (mpi.folder / "given").write_text(json.dumps({"format": "exeunt-schedule", "version": 1, "delays": delays, **more}))
    return ["--deterministic", "--schedule", "given"]


# Rules: SEED-8
def test_a_recorded_schedule_replays_whatever_the_seed(mpi):
    options = [*CONTINUE, "--inject", "kill rank=2 at=MPI_Send:2"]
    recorded = mpi.run(4, "task_farm", options=[*seeded(3), *options, "--record-schedule", "schedule"])
    path = mpi.folder / "schedule"
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(schedule_of(mpi), indent="\t").replace("\n", "\r\n").encode())
    replayed = mpi.run(4, "task_farm", options=[*seeded(4), *options, "--schedule", path, "--record-schedule", "again"])
    assert (replayed.stdout, replayed.stderr) == (recorded.stdout, recorded.stderr)
    assert schedule_of(mpi, "again") == json.loads(path.read_bytes())


# Rules: SEED-8
@pytest.mark.parametrize("delay, order", [(["message", 0, 1, 1, 9_000_000], "2 3 1"),
                                          (["call", 0, 2, 3, 1_000_000], "1 3 2")])
def test_one_delay_of_a_schedule_does_what_it_says(mpi, delay, order):
    assert mpi.passes(4, "determinism", "arrivals", options=write_schedule(mpi, [delay])).lines == [order]


# Rules: SEED-8
@pytest.mark.parametrize("delays, more, reason", [
    ([], {"version": 2}, "it has version 2"),
    ([], {"format": "exeunt-events"}, "no file of --record-schedule"),
    ([["call", 0, 0, 0, 5]], {}, "delay 1 is not"),
    ([["call", 0, 0, 1, 5], ["nap", 0, 0, 1, 5]], {}, "delay 2 is not"),
    ([["news", 0, 0, 1, 5], ["news", 0, 0, 1, 6]], {}, "for the same choice"),
    ([], {"checks": [[1, "12"]]}, "check 1 is not"),
])
def test_a_schedule_that_is_not_valid_is_refused(mpi, delays, more, reason):
    outcome = mpi.act(1, "say=started", options=write_schedule(mpi, delays, **more))
    assert (outcome.status, outcome.stdout) == (2, "") and reason in outcome.stderr


# Rules: SEED-9
@pytest.mark.parametrize("recorded, replayed, where", [
    ("own_random", "own_random", "by step"), ("arrivals", "tickets", "calls MPI_Win_allocate")])
def test_a_replay_that_diverges_says_so_once(mpi, recorded, replayed, where):
    mpi.passes(2, "determinism", recorded, options=[*PLAIN, "--record-schedule", "schedule"])
    outcome = mpi.run(2, "determinism", replayed,
                      options=["--deterministic", "--schedule", "schedule", "--events", "log"])
    line, = outcome.stderr.splitlines()
    assert outcome.status == 0 and line.startswith("mpiexec: the replay diverges from the recorded run after step")
    assert where in line
    assert [f"mpiexec: {event['text']}" for event in mpi.events("log") if event["event"] == "determinism"] == [line]


# Rules: SEED-10
def test_a_rank_is_held_for_gdb_at_a_step_of_the_log_and_the_run_stays_the_same(mpi):
    options = [*seeded(3), "--failure-timeout", "100ms", "--step-log", "steps"]
    free = mpi.passes(3, "task_farm", options=[*options, "--record-schedule", "schedule"])
    steps = [line.split() for line in (mpi.folder / "steps").read_text().splitlines()]
    assert [int(step[0]) for step in steps] == list(range(1, schedule_of(mpi)["steps"] + 1))
    number = [step[0] for step in steps if step[3:] == ["2", "MPI_Send"]][1]
    job = mpi.start(3, "task_farm", options=[*options, "--hold-at", number])
    mpi.until(lambda: "gdb -p" in job.stderr)
    pid, = re.findall(rf"rank 2 is held before step {number}, MPI_Send, until .*: gdb -p (\d+)", job.stderr)
    debugger = subprocess.run(["gdb", "-nx", "-batch", "-p", pid, "-ex", "break PMPI_Iprobe",
                               "-ex", "backtrace", "-ex", "continue", "-ex", "detach"],
                              capture_output=True, text=True, timeout=60, env={**os.environ, "DEBUGINFOD_URLS": ""})
    assert "MPI_Send" in debugger.stdout and "hit Breakpoint" in debugger.stdout, debugger.stdout + debugger.stderr
    held = job.finish()
    assert (held.status, held.stdout) == (0, free.stdout)


# Rules: SEED-11
def test_a_second_thread_in_mpi_is_named_and_two_at_once_are_refused(mpi):
    in_sequence = mpi.run(2, "determinism", "threads_in_sequence", options=PLAIN)
    assert (in_sequence.status, len(in_sequence.lines)) == (0, 4)
    assert in_sequence.stderr.count("rank 1 calls MPI from more than one thread") == 1
    at_once = mpi.run(1, "determinism", "threads_at_once", options=PLAIN)
    assert at_once.status == 2 and "--deterministic cannot order the threads of rank 0" in at_once.stderr


# Rules: SEED-6, SEED-11
def test_a_rank_whose_error_handler_has_jumped_out_of_a_call_is_no_longer_in_it(mpi):
    outcome = mpi.run(2, "determinism", "jump_out_of_a_call", "threads_in_sequence", "shared_flags", options=PLAIN)
    assert (outcome.status, len(outcome.lines)) == (0, 8), outcome.stderr


# Rules: SEED-12
@pytest.mark.parametrize("options, reason", [
    (["--deterministic", "--host", "other.invalid", "--launcher", "false"], "cannot use the host other.invalid"),
    (["--deterministic", "--transport", "ofi"], "cannot use --transport ofi"),
    (["--deterministic", "--stdin", "all"], "cannot give the standard input"),
    (["--deterministic", "--hold-at", "0"], "--hold-at takes a number"),
    (["--schedule", "plain"], "--schedule goes only with --deterministic"),
])
def test_options_that_cannot_be_kept_are_refused(mpi, options, reason):
    outcome = mpi.act(1, "say=started", options=options)
    assert (outcome.status, outcome.stdout) == (2, "") and reason in outcome.stderr


# Rules: SEED-12
def test_what_lies_outside_the_job_is_refused(mpi):
    alone = mpi.command([mpi.program("determinism"), "arrivals"], env={"EXEUNT_DETERMINISTIC": "1"}).finish()
    assert alone.status != 0 and "--deterministic cannot schedule this process" in alone.stderr
    port = mpi.passes(1, "determinism", "open_port").stdout.strip()
    connecting = mpi.run(1, "determinism", "connect_to_port", options=PLAIN, env={"PORT": port})
    assert connecting.status != 0 and "another job, which --deterministic cannot reach" in connecting.stderr
    spawning = mpi.run(1, "determinism", "spawn_on_new_host", options=[*PLAIN, "--virtual-hosts", 2])
    assert spawning.status != 0 and "--deterministic cannot add one" in spawning.stderr


# Rules: SEED-13
@pytest.mark.unsanitized
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_mpiexec_ends_a_job_whose_rank_keeps_the_turn(mpi, number):
    job = mpi.start(2, "determinism", "keep_turn", options=PLAIN)
    mpi.until((mpi.folder / "kept").exists)
    job.process.send_signal(number)
    outcome = job.finish(orphans=number == signal.SIGKILL)
    assert outcome.status == 128 + number
    assert number == signal.SIGKILL or (outcome.lines == ["last words"] and "ended by signal 15" in outcome.stderr)


# Rules: SEED-13
@pytest.mark.unsanitized
def test_the_time_limit_passes_in_real_time_for_a_rank_that_keeps_the_turn(mpi):
    outcome = mpi.run(2, "determinism", "keep_turn",
                      options=[*PLAIN, "--timeout", "1s", "--record-schedule", "schedule"])
    assert (outcome.status, outcome.lines) == (124, ["last words"]) and schedule_of(mpi)["steps"] > 0
    assert "rank 0 has not given up its turn" in outcome.stderr and "is computing" in outcome.stderr


# Rules: SEED-13
def test_a_signal_to_mpiexec_reaches_ranks_that_take_turns(mpi):
    job = mpi.start(2, "run_script", "init", "say=ready", "recv=-1", options=[*PLAIN, "--on-deadlock", "off"])
    job.await_output("ready", 2)
    job.process.send_signal(signal.SIGTERM)
    outcome = job.finish()
    assert outcome.status == 128 + signal.SIGTERM and "the job was ended by signal 15" in outcome.stderr


# Rules: SEED-1
@pytest.mark.unsanitized
@pytest.mark.parametrize("binary", ["bin/mpiexec", "lib/libmpi_abi.so"])
def test_the_product_waits_in_no_function_that_is_not_redirected(mpi, binary):
    table = subprocess.run(["nm", "-D", "-u", mpi.build / binary], capture_output=True, text=True, check=True).stdout
    imported = set(re.findall(r" U (\w+)", table))
    sources = "".join(path.read_text() for path in (mpi.root / "src/base/deterministic").glob("redirect_*.c"))
    redirected = set(re.findall(r"REDIRECTION\((\w+),", sources))
    waits = {"poll", "ppoll", "pselect", "epoll_wait", "epoll_pwait", "epoll_pwait2", "sleep", "usleep", "nanosleep",
             "pause", "sigsuspend", "sched_yield", "pthread_join", "pthread_barrier_wait", "pthread_mutex_lock",
             "pthread_mutex_timedlock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_spin_lock",
             "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "sem_wait", "sem_timedwait",
             "sem_clockwait", "recv", "recvmsg", "send", "sendmsg"}
    assert "epoll_wait" in imported and imported & waits <= redirected
