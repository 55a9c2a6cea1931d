"""Partitioned communication."""

import pytest


@pytest.mark.parametrize("case", ["each_leaves_when_it_is_ready", "the_sides_divide_the_buffer_differently",
                                  "a_short_buffer_is_not_overrun", "many_arrive_before_the_start"])
def test_partitions(mpi, transport, case):
    mpi.passes(2, "partitions", case)


@pytest.mark.parametrize("ints, options", [(2, []), (1000, []), (2, ["--check"])])
def test_a_flip_hits_the_partition_and_not_its_announcement(mpi, ints, options):
    options = [*options, "--inject", "flip rank=0 at=MPI_Pready bit=35"]
    outcome = mpi.passes(2, "partitions", "print_changes", options=options, env={"INTS": str(ints)})
    assert outcome.lines == [f"{ints + 1} 8"]
