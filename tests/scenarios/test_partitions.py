"""Partitioned communication."""

import pytest


@pytest.mark.parametrize("case", ["each_leaves_when_it_is_ready", "the_sides_divide_the_buffer_differently",
                                  "a_short_buffer_is_not_overrun", "many_arrive_before_the_start"])
def test_partitions(mpi, transport, case):
    mpi.passes(2, "partitions", case)
