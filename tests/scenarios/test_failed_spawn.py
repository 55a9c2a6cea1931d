import pytest


@pytest.mark.parametrize("case", ["the_program_is_missing", "the_children_exit_before_init"])
def test_a_process_with_no_launcher_is_told_that_its_spawn_failed(mpi, case):
    outcome = mpi.command([mpi.program("failed_spawn"), case]).finish(orphans=True)
    assert (outcome.status, outcome.stdout) == (0, "went on\n"), outcome.stderr


def test_a_spawn_from_a_removed_folder_names_the_cause(mpi):
    outcome = mpi.run(1, "failed_spawn", "the_folder_was_removed")
    assert outcome.status != 0 and "MPI_Comm_spawn: cannot find the working folder" in outcome.stderr
