"""mpiexec --on-failure restart, for programs that know nothing of it."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from mpiscenario import events

RESTART = ["--on-failure", "restart"]


def answers(ranks):
    values = [0] * ranks
    for _ in range(20):
        values = [(values[i] * 31 + values[(i + 1) % ranks] + i + 1) % 2**32 for i in range(ranks)]
    return [f"answer {value}" for value in values]


def solve(mpi, ranks, faults, *options):
    outcome = mpi.run(ranks, "restart_files", options=[*RESTART, *options, "--inject", faults])
    assert outcome.status == 0, outcome.stderr
    assert [outcome.of(rank)[-1] for rank in range(ranks)] == answers(ranks)
    return outcome


def last_hosts(outcome, ranks):
    return [outcome.of(rank)[-2].split()[3] for rank in range(ranks)]


def restarts(outcome):
    return re.findall(r"^mpiexec: restart \d+: (.*)", outcome.stderr, re.MULTILINE)


def start_shell(mpi, ranks, script, *options, **how):
    """In the script, $0 is run_script and $A the number of the attempt."""
    return mpi.command([mpi.mpiexec, *RESTART, *options, "-n", ranks, "sh", "-c", f"A=$EXEUNT_RESTART_COUNT; {script}",
                        mpi.program("run_script")], **how)


def stat_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def parent_of(pid):
    return int(stat_of(pid)[1])


# Rules: RESTART-1, RESTART-13, RESTART-16
def test_a_program_goes_on_from_its_own_restart_file(mpi):
    outcome = solve(mpi, 3, "kill rank=1 at=MPI_Allgather:8; exit rank=2 at=MPI_Allgather:13 status=7",
                    "--events", "log")
    assert [re.sub(r"on \S+ ", "", line) for line in outcome.of(1)[:-1]] == [
        "attempt 0 from step 0", "attempt 1 from step 5", "attempt 2 from step 15"]
    assert re.fullmatch(r"mpiexec: restart 1: rank 1 \(.*\) died of signal 9 \(Killed\)\n"
                        r"mpiexec: restart 2: rank 2 \(.*\) exited with status 7 without calling MPI_Finalize\n",
                        outcome.stderr)
    log = mpi.events("log")
    assert [(each["count"], each["first_world"], each["text"]) for each in log if each["event"] == "restart"] == [
        (count, count, text) for count, text in enumerate(restarts(outcome), 1)]
    for name in ("start", "exit"):
        assert sorted((each["world"], each["rank"]) for each in log if each["event"] == name) == [
            (world, rank) for world in range(3) for rank in range(3)]


# Rules: RESTART-2
def test_the_survivors_run_their_termination_handlers_first(mpi):
    outcome = mpi.act(2, "init handler=say=saved barrier barrier finalize say=done",
                      options=[*RESTART, "--tag-output", "--inject", "kill rank=1 at=MPI_Barrier:2"])
    assert outcome.status == 0
    assert [line for line in outcome.lines if line.startswith("[0]")][1:] == ["[0] 0 saved", "[0] 0 done"]


# Rules: RESTART-2
def test_spawned_worlds_end_with_their_attempt(mpi):
    outcome = mpi.run(1, "restart_spawned", options=RESTART)
    assert (outcome.status, len(outcome.stderr.splitlines())) == (0, 1), outcome.stderr
    assert outcome.lines == ["connected 0", "disconnected 0", "connected 1", "disconnected 1"]


# Rules: RESTART-3
def test_the_loss_of_a_host_after_others_have_finalized_restarts_them_too(mpi):
    job = start_shell(mpi, 3, '[ $A = 1 ] && exec "$0" init finalize say=done; '
                      'exec "$0" init finalize pid 0@exit=5 hang', "--virtual-hosts", "2")
    pids = {line[0]: int(line.split()[2]) for line in job.await_output("pid", 3).splitlines()}
    job.await_exit([pids["0"]])
    mpi.kill(parent_of(pids["2"]), signal.SIGKILL)
    outcome = job.finish()
    assert (outcome.status, outcome.stdout.count("done"), len(restarts(outcome))) == (0, 3, 1)


# Rules: RESTART-3, RESTART-4, RESTART-5
@pytest.mark.parametrize("script, options, status", [
    ("init 1@abort=3 hang", [], 3),
    ("init 1@quit=4 hang", [], 4),
    ("init 1@send=99 hang", [], 1),
    ("init 1@atexit=raise=9 1@quit=0 hang", [], 137),
    ("init 0@use=self 0@quit=0 1@return 1@recv=0 1@raise=9", [], 137),
    ("init finalize 1@raise=9", [], 137),
    ("init 0@recv=1 1@recv=0", [], 124),
    ("hang", ["--timeout", "100ms"], 124),
], ids=["abort", "quit", "fatal-error", "crash-in-quit", "crash-after-scoped-quit", "crash-after-finalize", "deadlock",
        "time-limit"])
def test_what_is_not_restarted(mpi, script, options, status):
    outcome = mpi.act(2, script, options=[*RESTART, *options])
    assert (outcome.status, restarts(outcome)) == (status, [])


# Rules: RESTART-4
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("receiver", ["mpiexec", "watchdog"])
def test_a_signal_to_the_job_is_not_restarted(mpi, number, receiver):
    job = mpi.start(1, "run_script", "init", "pid", "hang", options=RESTART)
    rank = int(job.await_output("\n").split()[2])
    mpi.kill(job.process.pid if receiver == "mpiexec" else parent_of(parent_of(rank)), number)
    outcome = job.finish()
    assert (outcome.status, restarts(outcome)) == (128 + number, [])


def test_a_signal_to_both_the_agent_and_its_watchdog_counts_once(mpi):
    job = mpi.start(1, "run_script", "init", "pid", "await=stop", "finalize",
                    options=[*RESTART, "--warn-signal", "USR1,USR2", "--events", "log"])
    agent = parent_of(int(job.await_output("\n").split()[2]))
    mpi.kill(agent, signal.SIGUSR1)
    mpi.kill(parent_of(agent), signal.SIGUSR1)
    mpi.kill(parent_of(agent), signal.SIGUSR2)
    mpi.until(lambda: f'"signal":{signal.SIGUSR2:d}' in (mpi.folder / "log").read_text())
    (mpi.folder / "stop").touch()
    assert job.finish().status == 0
    logged = [each["signal"] for each in mpi.events("log") if each["event"] == "signal"]
    assert logged == [signal.SIGUSR1, signal.SIGUSR2]


# Rules: RESTART-4
def test_a_program_that_cannot_be_started_is_not_restarted(mpi):
    outcome = mpi.run(2, "no_such_program", options=RESTART)
    assert (outcome.status, restarts(outcome)) == (127, [])


# Rules: RESTART-6, RESTART-16
@pytest.mark.parametrize("options, limit", [([], 3), (["--max-restarts", "1"], 1), (["--max-restarts", "0"], 0)])
def test_a_bug_cannot_loop(mpi, options, limit):
    outcome = mpi.act(2, "init barrier finalize",
                      options=[*RESTART, *options, "--inject", "kill rank=1 at=MPI_Barrier attempt=every"])
    assert (outcome.status, len(restarts(outcome))) == (137, limit)
    refusal, verdict = outcome.stderr.splitlines()[limit:]
    assert f"--max-restarts {limit}" in refusal and "rank 1" in verdict


# Rules: RESTART-12, RESTART-16
def test_a_fault_can_wait_for_a_later_attempt(mpi):
    outcome = solve(mpi, 3, "kill rank=0 at=MPI_Init attempt=1; kill rank=1 at=MPI_Allgather:3; "
                    "kill rank=2 at=MPI_Init attempt=5")
    assert [cause[:6] for cause in restarts(outcome)] == ["rank 1", "rank 0"]
    assert "attempt=5' never fired" in outcome.stderr


# Rules: RESTART-16
def test_a_fault_follows_one_of_an_earlier_attempt(mpi):
    outcome = start_shell(mpi, 2, '[ $A = 2 ] || exec "$0" init barrier hang', "--inject",
                          "kill rank=0 at=MPI_Barrier; kill rank=1 following=1 attempt=1").finish()
    assert (outcome.status, [cause[:6] for cause in restarts(outcome)]) == (0, ["rank 0", "rank 1"])


# Rules: RESTART-10, RESTART-11
def test_the_ranks_of_a_lost_host_go_to_a_spare_and_then_to_the_others(mpi):
    outcome = solve(mpi, 3, "kill-host rank=1 at=MPI_Allgather:7; kill-host rank=2 at=MPI_Allgather:9",
                    "--virtual-hosts", "3", "--spare-hosts", "1")
    assert [line.split()[3] for line in outcome.of(0)[:-1]] == ["host0", "host2", "host2"]
    assert last_hosts(outcome, 3) == ["host2"] * 3
    first, warning, second = outcome.stderr.splitlines()
    assert first.endswith("host host2 takes over from host0") and "restart 2: host host1 lost" in second
    assert "warning: there is no spare for host host1" in warning


# Rules: RESTART-11
def test_the_job_ends_with_its_last_host(mpi):
    outcome = mpi.act(2, "init barrier finalize", options=[*RESTART, "--inject", "kill-host rank=1 at=MPI_Barrier"])
    assert outcome.status == 125 and "every host is lost" in outcome.stderr


# In the first attempt the wrapper leaves a writer in a session of its own. The second attempt looks for all the pids.
FENCED = """
if [ $A = 0 ]; then
    setsid sh -c 'echo $$ >>pids; touch writer-$EXEUNT_RANK; exec sleep 600' &
    echo $$ >>pids
    "$0" await=writer-$EXEUNT_RANK %s pid hang
else
    for pid in $(cat pids); do if [ -e /proc/$pid ]; then echo $pid is left; fi; done
    echo done
fi"""


# Rules: RESTART-7
@pytest.mark.parametrize("victims, number", [
    (["rank"], signal.SIGKILL), (["wrapper"], signal.SIGKILL), (["agent"], signal.SIGKILL),
    (["watchdog"], signal.SIGKILL), (["agent"], signal.SIGSTOP),
    (["watchdog", "agent", "wrapper", "rank"], signal.SIGSTOP),
], ids=lambda value: "-".join(value) if isinstance(value, list) else value.name)
def test_nothing_of_the_old_attempt_is_left_when_the_new_one_starts(mpi, victims, number):
    is_mpi = victims == ["rank"]  # the others need no network, which is slow to open
    options = ["--failure-timeout", "300ms"] if number == signal.SIGSTOP else []
    job = start_shell(mpi, 2, FENCED % ("init" if is_mpi else ""), *options,
                      *([] if is_mpi else ["--virtual-hosts", "2"]))
    ranks = [int(line.split()[2]) for line in sorted(job.await_output("pid", 2).splitlines())]
    with open(mpi.folder / "pids", "a") as pids:
        print(*ranks, file=pids)
    pid, pid_of = ranks[1], {}
    for name in ("rank", "wrapper", "agent", "watchdog"):
        pid_of[name], pid = pid, parent_of(pid)
    mpi.kill(ranks[0], signal.SIGSTOP)
    for name in victims:
        mpi.kill(pid_of[name], number)
    outcome = job.finish()
    assert (outcome.status, outcome.lines[2:], len(restarts(outcome))) == (0, ["done"] * 2, 1), outcome.stderr


# Rules: RESTART-7
def test_a_frozen_rank_is_killed_and_started_again(mpi):
    outcome = solve(mpi, 2, "freeze rank=1 at=MPI_Allgather:7", "--failure-timeout", "500ms")
    assert "went silent" in restarts(outcome)[0]


# Rules: RESTART-18
@pytest.mark.parametrize("ranks, steps", [(2, "1@raise=19 init"), (1, "init raise=19")], ids=["before-init", "alone"])
def test_a_frozen_rank_that_no_heartbeat_misses_is_started_again(mpi, ranks, steps):
    outcome = start_shell(mpi, ranks, f'[ $A = 1 ] || exec "$0" {steps}', "--failure-timeout", "200ms").finish()
    assert outcome.status == 0 and "went silent" in restarts(outcome)[0]


# Rules: RESTART-18
def test_suspending_the_job_restarts_nothing(mpi):
    job = mpi.start(1, "run_script", "init", "pid", "await=stop", "finalize",
                    options=[*RESTART, "--failure-timeout", "300ms"])
    rank = int(job.await_output("\n").split()[2])
    mpi.kill(job.process.pid, signal.SIGTSTP)
    mpi.until(lambda: [stat_of(pid)[0] for pid in (rank, job.process.pid)] == ["T", "T"])
    time.sleep(0.7)  # the length of the suspension
    (mpi.folder / "stop").touch()
    mpi.kill(job.process.pid, signal.SIGCONT)
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")


# Rules: RESTART-9
def test_the_ranks_die_with_mpiexec_and_run_no_handler(mpi):
    job = mpi.start(2, "run_script", "init", "handler=touch=handled", "daemon", "pid", "hang", options=RESTART)
    job.await_output("pid", 2)
    mpi.kill(job.process.pid, signal.SIGKILL)
    job.finish(orphans=True)
    assert not (mpi.folder / "handled").exists()


# Rules: RESTART-14
@pytest.mark.parametrize("hosts", [[], ["--virtual-hosts", "2"]], ids=["same-host", "other-host"])
def test_each_attempt_reads_a_file_on_standard_input_from_its_start(mpi, hosts):
    failure = "kill -9 $PPID; sleep 600" if hosts else "kill -9 $$"
    job = start_shell(mpi, 1, f'cat; [ $A = 1 ] || {{ "$0" await=go; {failure}; }}', *hosts, stdin=b"input\n")
    job.await_output("input")
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.lines) == (0, ["input"] * 2)


# Rules: RESTART-14
def test_a_pipe_on_standard_input_goes_on(mpi):
    script = 'read line; echo $line; [ $EXEUNT_RESTART_COUNT = 1 ] || kill -9 $$'
    outcome = mpi.command(["sh", "-c", 'printf "one\\ntwo\\n" | "$@"', "-", mpi.mpiexec, *RESTART, "-n", 1,
                           "sh", "-c", script]).finish()
    assert (outcome.status, outcome.lines) == (0, ["one", "two"])


# Rank 1 holds up the restart until the line is in the pipe.
# Rules: RESTART-14
def test_input_that_comes_during_a_restart_goes_to_the_next_attempt(mpi):
    script = """
        [ $EXEUNT_RESTART_COUNT = 1 ] && exec cat
        [ $EXEUNT_RANK = 0 ] && exec "$0" await=trapped raise=9
        trap 'touch terminating; exec "$0" await=written' TERM
        touch trapped; while :; do sleep 0.01; done"""
    outcome = mpi.command(["sh", "-c", '{ "$0" await=terminating; echo line; touch written; } | "$@"',
                           mpi.program("run_script"), mpi.mpiexec, *RESTART, "--stdin", "all", "--grace", "60s",
                           "-n", 2, "sh", "-c", script, mpi.program("run_script")]).finish()
    assert (outcome.status, outcome.lines) == (0, ["line"] * 2), outcome.stderr


# Rules: RESTART-15
def test_registered_resources_are_removed_between_attempts(mpi):
    name = f"/exeunt-restart-{os.getpid()}"
    outcome = start_shell(mpi, 1, f'ls; exec "$0" init register={name} barrier finalize',
                          "--inject", "kill rank=0 at=MPI_Barrier").finish()
    assert outcome.status == 0 and [line.split()[0] for line in outcome.lines] == ["registered", "kept", "registered"]
    assert os.listdir(mpi.folder) == ["kept"] and not os.path.exists(f"/dev/shm{name}")


@pytest.mark.unsanitized
def test_the_agent_does_not_grow_with_each_restart(mpi):
    outcome = start_shell(mpi, 1, "grep RssAnon /proc/$PPID/status; [ $A = 60 ] || kill -9 $$",
                          "--max-restarts", "60").finish()
    kibibytes = [int(line.split()[1]) for line in outcome.lines]
    assert outcome.status == 0 and kibibytes[60] - kibibytes[10] < 500


# Rules: RESTART-17
def test_a_program_without_mpiexec_warns_that_it_is_not_restarted(mpi):
    mpi.env["EXEUNT_ON_FAILURE"] = "restart"
    outcome = mpi.command([mpi.program("run_script"), "init", "finalize"]).finish()
    assert outcome.status == 0 and "restart needs mpiexec" in outcome.stderr


@pytest.mark.parametrize("options, problem", [
    (["--max-restarts", "2"], "needs --on-failure restart"),
    (["--virtual-hosts", "2", "--spare-hosts", "1"], "needs --on-failure restart or continue"),
    ([*RESTART, "--virtual-hosts", "2", "--spare-hosts", "2"], "leaves no host"),
    ([*RESTART, "--max-restarts", "-1"], "a number from 0"),
    ([*RESTART, "--inject", "kill rank=0 time=0 attempt=often"], "'often' is not a number"),
])
def test_bad_usage_is_refused(mpi, options, problem):
    outcome = mpi.act(1, "init finalize", options=options)
    assert outcome.status == 2 and problem in outcome.stderr


@pytest.mark.unsanitized
def test_mpiscenario_runs_and_draws_a_restarted_job(mpi):
    faults = ["kill rank=1 at=MPI_Allgather:8", "kill rank=2 at=MPI_Allgather:9"]
    scenario = (f'version = 1\nprogram = "restart_files"\nranks = 3\nfaults = {json.dumps(faults)}\n'
                'policy = "restart"\n[expect]\nsame_output = true\nignore = ["attempt"]\nfailed = [1, 2]\n'
                'restarts = %d\n')
    for count, report in ((2, "1 of 1"), (1, "the job was restarted 2 times, not 1")):
        (mpi.folder / "a.scenario.toml").write_text(scenario % count)
        assert report in mpi.command(["mpiscenario", "run", "a.scenario.toml"]).finish().stdout

    solve(mpi, 3, "; ".join(faults), "--events", "log")
    assert mpi.command(["mpiscenario", "timeline", "log"]).finish().status == 0
    page = (mpi.folder / "log.html").read_text()
    assert re.search(r"Restart 2 at .*: rank 2 .* died of signal 9", page) and page.count('["restart",') == 2
    rows = re.findall(r"<tr><td>(rank \d).*<td>(.*)", page)
    assert [cause for cause, _ in rows] == ["rank 1", "rank 2"] and all("s" in recovered for _, recovered in rows)
    assert events.failed_ranks(events.read(mpi.folder / "log")) == [1, 2]
