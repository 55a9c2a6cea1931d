"""The build for aarch64, under qemu-user. That shows nothing of ARM's weaker order of memory."""

import pytest

PATIENT = ["--failure-timeout", "60s"]


def run_mixed(mpi, aarch64, ranks, program, case, options):
    """Rank 0 runs on x86-64, and the others on aarch64."""
    return mpi.command([mpi.mpiexec, *PATIENT, *options, "-n", 1, mpi.program(program), case, ":",
                        "-n", ranks - 1, *aarch64.emulator, aarch64.program(program), case], deadline=300).finish()


@pytest.mark.parametrize("transport_name", ["auto", "ofi"])
@pytest.mark.parametrize("ranks, program, case", [
    (2, "point_to_point", "every_size_and_mode"), (3, "windows", "every_flavor_and_epoch"),
    (3, "files", "interleaved")])
def test_a_mixed_job_runs(mpi, aarch64, transport_name, ranks, program, case):
    outcome = run_mixed(mpi, aarch64, ranks, program, case, ["--transport", transport_name])
    assert (outcome.status, outcome.stderr) == (0, "")


def test_the_survivors_of_a_mixed_job_go_on(mpi, aarch64):
    outcome = run_mixed(mpi, aarch64, 3, "windows", "lock_holder_dies", ["--on-failure", "continue"])
    assert (outcome.status, outcome.stdout) == (0, "freed\n" * 2), outcome.stderr


def test_its_own_mpiexec_runs_a_job(mpi, aarch64):
    outcome = mpi.command([*aarch64.emulator, aarch64.mpiexec, *PATIENT, "-n", 2, *aarch64.emulator,
                           aarch64.program("requests")], deadline=300).finish()
    assert (outcome.status, outcome.stderr) == (0, "")
