"""MPI_Bsend and MPI_Sendrecv_replace use the ring in place of a copy of their own."""

import pytest


def test_a_buffered_send_goes_straight_into_the_ring_as_far_as_that_has_room(mpi):
    mpi.passes(2, "copied_sends", "buffered_sends_fill_the_ring", options=["--transport", "auto"])


@pytest.mark.parametrize("size", ["4096", "524288"])
def test_an_exchange_in_place_is_right_whether_or_not_it_fits_in_the_ring(mpi, size):
    options = ["--shm-ring-bytes", size, "--shm-oversubscribed-ring-bytes", size, "--transport", "auto"]
    mpi.passes(2, "copied_sends", "replace_every_other_element", options=options)
