import pytest


@pytest.mark.unsanitized
def test_a_correct_program_is_silent_under_valgrind(mpi, transport):
    valgrind = ["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9"]
    # Valgrind runs one thread at a time, so heartbeats can be late.
    outcome = mpi.command([mpi.mpiexec, "--failure-timeout", "off", "-n", 2, *valgrind,
                           mpi.program("receive_uninitialized")],
                          deadline=180).finish()
    assert (outcome.status, outcome.stderr) == (0, ""), outcome.stderr
