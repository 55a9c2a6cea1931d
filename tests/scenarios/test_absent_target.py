"""A window's target serves its lock while its application stays outside MPI."""

import pytest


# Rules: WIN-2, WIN-10
@pytest.mark.parametrize("case", ["a_reader_is_admitted", "a_writer_is_admitted"])
def test_a_request_that_is_held_back_needs_no_call_by_the_target(mpi, case):
    mpi.passes(4, "window_absent_target", case)
