"""A spawn that names a host which the job does not have."""

import pytest

FORK = ["--launcher", "fork"]


@pytest.fixture
def launcher(mpi):
    """Stands for ssh. It starts agents on this machine, except for two hosts."""
    script = mpi.folder / "launcher"
    script.write_text('#!/bin/sh\necho "$1" >>asked\n'
                      'case $1 in unreachable) exit 255;; mute) exec sleep 600;; esac\nshift\nexec "$@"\n')
    script.chmod(0o755)
    return ["--launcher", script]


def spawn(mpi, options, *lists, key="host"):
    return mpi.passes(1, "spawn_on_hosts", key, *lists, options=options).lines


# Rules: REPLACE-9
@pytest.mark.parametrize("listed, key", [("a", "host"), ("a,z", "add-host")])
def test_a_host_gets_an_agent_and_stays(mpi, listed, key):
    first, second, third = spawn(mpi, [*FORK, "-host", listed], "b", "b,c", "d:2,e", key=key)
    # The first children may not have left b yet.
    assert (first, third) == ("b b", "d d") and second in ("b c", "c b", "c c")


# Rules: REPLACE-9
def test_a_spare_is_taken_into_use(mpi):
    assert spawn(mpi, [*FORK, "-host", "a,b", "--spare-hosts", 1, "--on-failure", "continue"], "b") == ["b b"]


# Rules: REPLACE-9, REPLACE-10
def test_the_job_goes_on_after_a_host_that_cannot_be_reached(mpi, launcher):
    lines = spawn(mpi, [*launcher, "--interface", "lo"], "unreachable", "far", "far,unreachable", "far", "a;b")
    assert lines[1] == lines[3] == "far far"
    assert "host unreachable cannot be reached" in lines[0] and lines[2] == lines[0]
    assert "'a;b' is not a host name" in lines[4]
    assert (mpi.folder / "asked").read_text().split() == ["unreachable", "far"]


# So many that mpiexec crashes also without a sanitizer, if a table has room only for the hosts of its list.
# Rules: REPLACE-10
def test_the_job_goes_on_after_many_hosts_that_cannot_be_reached(mpi):
    hosts = ",".join(f"far{number}" for number in range(60))
    assert "cannot be reached" in spawn(mpi, ["--launcher", "false", "--interface", "lo"], hosts)[0]


# Rules: REPLACE-10
def test_a_host_that_does_not_answer_is_given_up(mpi, launcher):
    lines = spawn(mpi, [*launcher, "--interface", "lo", "--launch-timeout", "2s"], "mute")
    assert "host mute did not answer within --launch-timeout" in lines[0]


# Rules: REPLACE-10
def test_a_job_without_a_network_is_told_how_to_get_one(mpi, launcher):
    assert "start it with --interface" in spawn(mpi, launcher, "far")[0]
    assert not (mpi.folder / "asked").exists()


# Rules: REPLACE-9
def test_a_host_can_be_added_after_a_restart(mpi):
    outcome = mpi.run(1, "spawn_on_hosts", "host", "b", "c", options=[
        *FORK, "-host", "a", "--on-failure", "restart", "--inject", "kill rank=0 at=MPI_Comm_spawn:2"])
    assert (outcome.status, outcome.lines) == (0, ["b b", "b b", "c c"]), outcome.stderr
