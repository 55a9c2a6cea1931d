"""mpiexec at the limits of the system, and at its own."""

import os
import re
import resource

import pytest

TRIVIAL = ["init", "barrier", "finalize"]


def assert_one_line(outcome, status, pattern):
    assert outcome.status == status and re.fullmatch(f"mpiexec: .*{pattern}.*\n", outcome.stderr), outcome.stderr


def test_mpiexec_takes_the_hard_limits_and_the_ranks_get_the_soft_ones(mpi):
    mpi.prefix = ["prlimit", "--nofile=32:1000", "--stack=131072:"]
    outcome = mpi.command([mpi.mpiexec, "-n", 40, "sh", "-c", "echo $(ulimit -n) $(ulimit -s)"]).finish()
    assert (outcome.status, outcome.stderr, outcome.lines) == (0, "", ["32 128"] * 40)


# Rules: VERDICT-19
@pytest.mark.unsanitized  # the sanitizers need descriptors of their own
def test_a_job_runs_or_names_the_limit_on_descriptors_whatever_it_is(mpi):
    statuses = set()
    for limit in range(8, 48, 2):
        mpi.prefix = ["prlimit", f"--nofile={limit}"]
        outcome = mpi.run(4, "run_script", *TRIVIAL)
        statuses.add(outcome.status)
        if outcome.status != 0:
            assert_one_line(outcome, 1, f"ulimit -n, is {limit}")
    assert statuses == {0, 1}


# Rules: VERDICT-19
@pytest.mark.unsanitized
def test_a_job_runs_or_names_the_limit_on_processes_whatever_it_is(mpi):
    if os.geteuid() != 0 and not os.environ.get("CI"):
        pytest.skip("only root can become a user that has no other processes")
    user = 100000 + os.getpid()
    statuses = set()
    for limit in range(1, 14):
        # The capability lets it into the build folder, and lifts no limit.
        mpi.prefix = ["setpriv", f"--reuid={user}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override",
                      "prlimit", f"--nproc={limit}"]
        outcome = mpi.run(1, "run_script", *TRIVIAL)
        statuses.add(outcome.status)
        assert outcome.status == 0 or f"ulimit -u, is {limit}" in outcome.stderr, outcome.stderr
    assert statuses == {0, 1}


# Rules: VERDICT-19
@pytest.mark.parametrize("limit, script, status, words", [
    ("--fsize=4096", "exec head -c 8192 /dev/zero >file", 153, "ulimit -f, is 4096 bytes"),
    ("--cpu=1:", "while :; do :; done", 152, "ulimit -t, is 1 s"),
    ("--cpu=1", "while :; do :; done", 137, "ulimit -t, is 1 s")], ids=["file_size", "soft_cpu", "hard_cpu"])
def test_the_verdict_names_the_limit_that_a_rank_died_of(mpi, limit, script, status, words):
    mpi.prefix = ["prlimit", limit]
    assert_one_line(mpi.command([mpi.mpiexec, "-n", 1, "sh", "-c", script]).finish(), status, words)


def test_a_kill_is_not_blamed_on_a_limit_that_was_not_reached(mpi):
    mpi.prefix = ["prlimit", "--cpu=100"]
    assert mpi.act(1, "init raise=9").stderr.endswith("(Killed)\n")


@pytest.mark.parametrize("words, status", [(["head", "-c", "8192", "/dev/zero"], 1), (["--events", "log", "true"], 0)],
                         ids=["output", "event_log"])
def test_a_file_that_mpiexec_cannot_write_to_its_end_names_the_limit(mpi, words, status):
    mpi.prefix = ["prlimit", "--fsize=200"]
    assert_one_line(mpi.command([mpi.mpiexec, "-n", 3, *words]).finish(), status, "ulimit -f, is 200 bytes")


@pytest.mark.unsanitized
def test_a_hard_limit_on_the_stack_that_is_too_low_is_named(mpi):
    mpi.prefix = ["prlimit", "--stack=131072"]
    assert_one_line(mpi.run(1, "run_script"), 1, "ulimit -s, is 128 KiB")


HOST_FILES = {"distinct": lambda: "".join(f"h{number:x}\n" for number in range(1000000)),
              "repeated": lambda: "a:5\n" * 1000000,
              "one_line": lambda: "a" * (9 << 20),
              "many": lambda: "".join(f"h{number} slots=4\n" for number in range(60000))}


@pytest.mark.parametrize("words, status, pattern", [
    ("--virtual-hosts 100000", 2, "from 1 to 1024"),
    ("-f /dev/zero", 2, "larger than 8 MiB"),
    ("-f one_line", 2, "larger than 8 MiB"),
    ("-f distinct", 2, "more than 65536 hosts"),
    ("-f repeated", 2, "at most 4194304 ranks"),
    ("-f many", 2, "at most 1024"),
    ("-f many --launcher false --interface lo --agent-fan-out 60000", 1, "ulimit -n, is 1000"),
    ("-n 100000", 1, "ulimit -n, is 1000"),
    (" ".join(f"-H h{number}" for number in range(20000)), 2, "at most 1024")],
    ids=lambda value: str(value)[:30])
def test_too_many_hosts_or_ranks_are_refused_at_once_with_the_limit(mpi, words, status, pattern):
    for name in HOST_FILES.keys() & words.split():
        (mpi.folder / name).write_text(HOST_FILES[name]())
    # Work that grew with the square of the input would be stopped by these.
    mpi.prefix = ["prlimit", "--cpu=8", "--nofile=1000"]
    outcome = mpi.command([mpi.mpiexec, "--launcher", "fork", *words.split(), "true"]).finish()
    assert_one_line(outcome, status, pattern)


def test_the_rest_of_a_long_list_is_not_tried_once_a_host_has_failed(mpi):
    count = min(10000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 100)
    (mpi.folder / "hosts").write_text("".join(f"h{number}\n" for number in range(count)))
    (mpi.folder / "refuse").write_text('#!/bin/sh\necho >>tried\nexit 1\n')
    (mpi.folder / "refuse").chmod(0o755)
    outcome = mpi.command([mpi.mpiexec, "-f", "hosts", "--launcher", "./refuse", "--interface", "lo", "true"]).finish()
    assert_one_line(outcome, 125, "cannot be reached")
    assert len((mpi.folder / "tried").read_text()) < count / 2
