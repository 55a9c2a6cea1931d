import re

import pytest


@pytest.mark.parametrize("case", ["objects_give_their_names", "windows_keep_the_hints_of_their_creation",
                                  "the_environment_has_the_command_line", "true_bounds_ignore_a_resizing"])
def test_descriptions(mpi, case):
    mpi.passes(2, "names_hints_and_error_texts", case)


@pytest.mark.parametrize("call", ["MPI_Waitall", "MPI_Testall", "MPI_Waitsome", "MPI_Testsome"])
def test_a_fatal_error_among_several_requests_names_the_request_and_the_cause(mpi, call):
    outcome = mpi.run(1, "names_hints_and_error_texts", "one_of_several_requests_fails", env={"CALL": call})
    assert outcome.status != 0 and re.search(rf"{call}: request 1: .*\b8 bytes", outcome.stderr), outcome.stderr
