"""Long payloads between the ranks of a host: through shared memory, or by a direct copy."""

import os

import pytest

SHARED_MEMORY = ["--transport", "auto"]


@pytest.mark.parametrize("case", ["every_distance_within_a_page_gives_the_bytes", "a_message_is_one_read",
                                  "the_memory_of_another_process_with_the_pid_is_not_taken"])
def test_a_long_message(mpi, case):
    # A message that is split between both ranks may take two reads.
    mpi.passes(2, "long_copies", case, options=[*SHARED_MEMORY, "--shm-split-copy", 1 << 20])


def test_a_reduction_makes_no_direct_copy(mpi):
    options = [*SHARED_MEMORY, "--coll-oversubscribed-max-ranks", 1]
    mpi.passes(2, "long_copies", "a_reduction_makes_no_direct_copy", options=options)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) >= 6, reason="needs more ranks than processors")
def test_an_oversubscribed_alltoall_of_two_chunks_goes_through_slots(mpi):
    mpi.passes(6, "long_copies", "an_alltoall_of_two_chunks_makes_no_direct_copy", options=SHARED_MEMORY)


@pytest.mark.parametrize("far_core_time", ["0.001us", "1s"], ids=["far", "near"])
def test_the_parts_of_a_publication_arrive_whole(mpi, far_core_time):
    options = [*SHARED_MEMORY, "--shm-far-core-time", far_core_time]
    mpi.passes(5, "long_copies", "parts_that_end_inside_a_cache_line_arrive_whole", options=options)
