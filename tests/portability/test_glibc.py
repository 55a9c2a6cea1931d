"""The product as RHEL 8 would have it: built against glibc 2.28, and run on it with the system calls of Linux 4.18."""

import pytest


@pytest.fixture
def run(mpi, old_glibc):
    mpi.prefix = [mpi.program("linux_4_18")]
    return lambda ranks, program, *arguments, options=(): mpi.command(
        [old_glibc.mpiexec, *options, "-n", ranks, old_glibc.program(program), *arguments]).finish()


def test_the_old_c_library_is_the_one_that_runs(mpi, old_glibc):
    outcome = mpi.command([old_glibc.mpiexec, "--version"], env={"LD_DEBUG": "libs"}).finish()
    assert "sysroot/lib64/libc.so.6" in outcome.stderr and "init: /lib" not in outcome.stderr


@pytest.mark.parametrize("transport_name", ["auto", "ofi"])
@pytest.mark.parametrize("ranks, program, case", [
    (2, "point_to_point", "every_size_and_mode"), (3, "windows", "every_flavor_and_epoch"),
    (3, "files", "interleaved")])
def test_jobs_run(run, transport_name, ranks, program, case):
    outcome = run(ranks, program, case, options=["--transport", transport_name])
    assert (outcome.status, outcome.stderr) == (0, "")


def test_survivors_go_on(run):
    outcome = run(3, "windows", "lock_holder_dies", options=["--on-failure", "continue"])
    assert (outcome.status, outcome.stdout) == (0, "freed\n" * 2), outcome.stderr


def test_a_deterministic_run_replays(run):
    options = ["--deterministic", "--seed", 3, "--virtual-hosts", 2, "--on-failure", "continue",
               "--inject", "kill rank=2 at=MPI_Send:2"]
    first, second = (run(4, "task_farm", options=options) for _ in range(2))
    assert "is lost" in first.stdout, first.stderr
    assert (second.status, second.stdout, second.stderr) == (first.status, first.stdout, first.stderr)
