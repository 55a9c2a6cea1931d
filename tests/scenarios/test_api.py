"""The local parts of the API, and the forms of functions that no other test calls."""

import pytest


@pytest.mark.threads
@pytest.mark.parametrize("level", ["single", "funneled", "serialized", "multiple"])
def test_the_functions_that_are_always_available_are_thread_safe(mpi, level):
    mpi.passes(2, "always_available", level, env={"EXEUNT_INITIAL_ERRHANDLER": "mpi_errors_return"})
