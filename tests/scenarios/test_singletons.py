"""A process that is one of several never runs as a job of one rank in silence. tests/cluster has the real launchers."""

import os
import socket
import threading

import pytest

SIZE = "run_script init shrink finalize"  # prints the size of its world


@pytest.fixture
def child(mpi):
    """The step by which a rank runs another MPI program."""
    def step(*wrapper):
        (mpi.folder / "child").write_text(f"#!/bin/sh\n{' '.join(wrapper)} {SIZE}\n")
        (mpi.folder / "child").chmod(0o755)
        return "system=./child"
    return step


def shell(mpi, script, *options, ranks=2):
    return mpi.command([mpi.mpiexec, *options, "-n", ranks, "sh", "-c", script]).finish()


# Rules: JOIN-3
@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"])
def test_one_of_several_says_so_and_runs_alone(mpi, variable):
    outcome = mpi.command(SIZE.split(), env={variable: "4"}).finish()
    assert (outcome.status, outcome.lines) == (0, ["0 size 1"])
    assert f"({variable} is 4)" in outcome.stderr and "start it with Exeunt's mpiexec" in outcome.stderr


# Rules: JOIN-3
@pytest.mark.parametrize("env", [{"SLURM_STEP_NUM_TASKS": "4", "EXEUNT_ON_SINGLETON": "off"}, {"SLURM_NTASKS": "4"},
                                 {"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "1"}, {"PMI_SIZE": "many", "PMI_FD": "1"}])
def test_one_that_is_meant_to_be_alone_is_silent(mpi, env):
    outcome = mpi.command(SIZE.split(), env=env).finish()
    assert (outcome.status, outcome.lines, outcome.stderr) == (0, ["0 size 1"], "")


# Rules: JOIN-3
def test_a_setting_makes_it_an_error(mpi):
    outcome = mpi.command(SIZE.split(), env={"SLURM_STEP_NUM_TASKS": "4", "EXEUNT_ON_SINGLETON": "abort"}).finish()
    assert (outcome.status, outcome.lines) == (1, []) and "srun --mpi=pmi2" in outcome.stderr


# Rules: JOIN-2
def test_a_rank_in_its_own_network_namespace_fails(mpi, child):
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root")
    isolated = ["unshare", "-n", "sh", "-c", "'ip link set lo up; exec \"$@\"'", "-"]
    outcome = shell(mpi, " ".join(["exec", *isolated, SIZE]), "--on-singleton", "off")
    assert (outcome.status, outcome.lines) == (1, []) and "another network namespace" in outcome.stderr
    assert mpi.passes(2, "run_script", "init", "0@" + child(*isolated), "finalize").lines == ["0 size 1"]


# Rules: JOIN-2
def test_under_the_mpiexec_of_the_first_release_a_rank_fails(mpi):
    """That agent closes the link on a greeting of another version."""
    name = f"exeunt-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as agent:
        agent.bind("\0" + name)
        agent.listen()
        agent.settimeout(60)
        job = mpi.command(SIZE.split(), env={"EXEUNT_LINK": f"{name}:{'00' * 32}"})
        with agent.accept()[0] as link:
            link.recv(4096)
        outcome = job.finish()
    assert (outcome.status, outcome.lines) == (1, []) and "older version of Exeunt" in outcome.stderr


# Rules: JOIN-4
@pytest.mark.parametrize("wrapper, child_wrapper", [("", ""), ("env -u EXEUNT_LINK", ""),
                                                    ("", "env -u EXEUNT_LINK -u PMIX_NAMESPACE")],
                         ids=["mpiexec", "pmix", "scrubbed"])
def test_a_program_that_a_rank_runs_is_a_job_of_its_own(mpi, child, wrapper, child_wrapper):
    step = child(child_wrapper)
    outcome = shell(mpi, f"{wrapper} run_script init 1@{step} shrink finalize 1@{step}", "--on-singleton", "abort")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert sorted(outcome.lines) == ["0 size 1", "0 size 1", "0 size 2", "1 size 2"]


# Rules: JOIN-4
def test_a_rank_can_start_a_job(mpi, child):
    outcome = mpi.passes(2, "run_script", "init", "1@" + child("mpiexec -n 3"), "finalize")
    assert sorted(outcome.lines) == [f"{rank} size 3" for rank in range(3)]


# Rules: JOIN-5
def test_later_programs_run_alone_which_mpiexec_says_once(mpi):
    outcome = shell(mpi, f"{SIZE}; {SIZE}; {SIZE}", "--virtual-hosts", 2)
    assert (outcome.status, sorted(outcome.lines)) == (0, ["0 size 1"] * 4 + ["0 size 2", "1 size 2"])
    assert len(outcome.stderr.splitlines()) == 1 and "--successive-programs runs it on all 2" in outcome.stderr
    assert shell(mpi, f"{SIZE}; EXEUNT_ON_SINGLETON=off {SIZE}").stderr == ""
    refused = shell(mpi, f"{SIZE}; {SIZE}", "--on-singleton", "abort")
    assert refused.status == 1 and "0 size 1" not in refused.lines and "--successive-programs" in refused.stderr


# Rules: JOIN-6
@pytest.mark.parametrize("hosts", [1, 2])
def test_successive_programs_each_have_all_the_ranks(mpi, hosts, child):
    script = f"{SIZE}; run_script init 0@{child()} shrink finalize; exec {SIZE}"
    outcome = shell(mpi, script, "--successive-programs", "--virtual-hosts", hosts, ranks=3)
    assert (outcome.status, outcome.stderr) == (0, "")
    assert sorted(outcome.lines) == ["0 size 1", *sorted([f"{rank} size 3" for rank in range(3)] * 3)]


# Rules: JOIN-6
@pytest.mark.parametrize("steps, status, verdict", [("1@quit=3 hang", 3, "quit with status 3"),
                                                    ("1@raise=9 hang", 137, "died of signal 9"),
                                                    ("0@recv=1 1@recv=0", None, "deadlock")])
def test_a_later_program_gets_the_verdict(mpi, steps, status, verdict):
    outcome = shell(mpi, f"{SIZE}; exec run_script init {steps}", "--successive-programs")
    assert outcome.status != 0 and status in (None, outcome.status) and verdict in outcome.stderr, outcome.stderr


# Rules: JOIN-7
@pytest.mark.parametrize("first, second", [
    ("echo $$ >part; mv part pid", "run_script await=pid; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done"),
    ("until [ $(grep -c '\"start\"' log) = 3 ]; do sleep 0.01; done", ":")], ids=["before", "after"])
def test_a_rank_that_leaves_out_a_program_has_failed(mpi, first, second):
    """Rank 0 exits before or after rank 1 has called MPI_Init again."""
    script = f"{SIZE}; if [ $EXEUNT_RANK = 0 ]; then {first}; else {second}; exec {SIZE}; fi"
    outcome = shell(mpi, script, "--successive-programs", "--events", "log")
    assert outcome.status == 1 and "exited after 1 MPI program, and other ranks" in outcome.stderr, outcome.stderr


# Rules: JOIN-7
def test_a_rank_that_is_between_programs_at_a_failure_does_not_wait(mpi):
    script = f"""{SIZE}
        case $EXEUNT_RANK in
        0) until [ $(grep -c '"start"' log) = 4 ]; do sleep 0.01; done ;;
        1) exec {SIZE} ;;
        2) until [ $(grep -c '"exit"' log) = 2 ]; do sleep 0.01; done; exec {SIZE} ;;
        esac"""
    outcome = shell(mpi, script, "--successive-programs", "--events", "log", ranks=3)
    assert (outcome.status, len(outcome.lines)) == (1, 3), outcome.stderr


ANSWERS = {"init": "response_to_init rc=0", "get_my_kvsname": "my_kvsname kvsname=job", "get_appnum": "appnum appnum=2",
           "get_universe_size": "universe_size size=-1", "put": "put_result rc=0", "barrier_in": "barrier_out",
           "get": "get_result rc=0 value={}", "finalize": "finalize_ack"}


def run_under_pmi1(mpi, size, **answers):
    """Rank 0 under a launcher that answers a byte at a time. Returns the outcome and the commands that it got."""
    name = str(mpi.folder / "launcher")
    commands, store = [], {}

    def serve(listener):
        with listener.accept()[0] as carrier:
            own, other = socket.socketpair()
            with other:
                socket.send_fds(carrier, [b"."], [other.fileno()])
        with own, own.makefile() as lines:
            for line in lines:
                words = dict(word.split("=") for word in line.split())
                commands.append(words["cmd"])
                value = store.setdefault(words.get("key"), words.get("value"))
                if answer := {**ANSWERS, **answers}[words["cmd"]]:
                    for byte in f"cmd={answer.format(value)}\n":
                        own.sendall(byte.encode())

    wrapper = """if True:
        import os, socket, sys
        carrier = socket.socket(socket.AF_UNIX)
        carrier.connect("launcher")
        os.dup2(socket.recv_fds(carrier, 1, 1)[1][0], 9)
        os.execvp(sys.argv[1], sys.argv[1:])"""
    with socket.create_server(name, family=socket.AF_UNIX) as listener:
        listener.settimeout(60)
        server = threading.Thread(target=serve, args=[listener])
        server.start()
        env = {"PMI_FD": "9", "PMI_RANK": "0", "PMI_SIZE": str(size)}
        outcome = mpi.command(["/usr/bin/python3", "-c", wrapper, *SIZE.split()], env=env).finish()
        server.join()
    return outcome, commands


# Rules: JOIN-1
def test_a_rank_speaks_pmi1_from_init_to_finalize(mpi):
    outcome, commands = run_under_pmi1(mpi, 1)
    assert (outcome.status, outcome.lines, outcome.stderr) == (0, ["0 size 1"], "")
    assert (commands[0], commands[-1], commands.count("finalize")) == ("init", "finalize", 1)


# Rules: JOIN-1
@pytest.mark.parametrize("answers, complaint", [
    ({"init": "response_to_init rc=1"}, "answered PMI's cmd=init with 'cmd=response_to_init rc=1'"),
    ({"get": "get_result rc=0 value=00"}, "cut or changed the secret of rank 0"),
    ({"barrier_in": None}, "not every rank has called MPI_Init within EXEUNT_LAUNCH_TIMEOUT")])
def test_a_fault_of_pmi1_is_named(mpi, answers, complaint):
    if "barrier_in" in answers:
        mpi.env["EXEUNT_LAUNCH_TIMEOUT"] = "1s"
    outcome, _ = run_under_pmi1(mpi, 2, **answers)
    assert (outcome.status, outcome.lines) == (1, []) and complaint in outcome.stderr, outcome.stderr
