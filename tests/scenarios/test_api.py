"""The local parts of the API, and the forms of functions that no other test calls."""

import pytest


@pytest.mark.threads
@pytest.mark.parametrize("level", ["single", "funneled", "serialized", "multiple"])
def test_the_functions_that_are_always_available_are_thread_safe(mpi, level):
    mpi.passes(2, "always_available", level, env={"EXEUNT_INITIAL_ERRHANDLER": "mpi_errors_return"})


# Linear time is a second or so, and quadratic time is many minutes.
@pytest.mark.unsanitized
@pytest.mark.parametrize("case", ["attributes", "info_keys", "error_codes", "integer_handles"])
def test_the_cost_of_an_object_does_not_grow_with_their_number(mpi, case):
    mpi.passes(1, "many_objects", case)


@pytest.mark.unsanitized
def test_the_cost_of_a_fortran_array_section_does_not_grow_with_their_number(mpi):
    mpi.passes(1, "fortran_many_sections")


@pytest.mark.parametrize("case", ["a_delete_callback_reuses_its_key", "info_keys_keep_their_order"])
def test_lookup_by_key_keeps_the_order(mpi, case):
    mpi.passes(1, "many_objects", case)


@pytest.mark.parametrize("program, ranks", [("large_collectives", 3), ("large_messages", 2), ("large_windows", 2)])
def test_the_large_count_forms_communicate(mpi, transport, program, ranks):
    mpi.passes(ranks, program)


@pytest.mark.parametrize("program, ranks", [("large_datatypes", 1), ("large_files", 1), ("abi_queries", 1),
                                            ("tool_interface", 1), ("local_queries", 2), ("spawn_multiple", 1)])
def test_the_functions_of_a_chapter(mpi, program, ranks):
    mpi.passes(ranks, program)
    assert not list(mpi.folder.iterdir())
