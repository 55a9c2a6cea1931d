"""The spin of a collective on an oversubscribed host."""

import os

import pytest

PROCESSORS = sorted(os.sched_getaffinity(0))


@pytest.mark.skipif(len(PROCESSORS) < 2, reason="needs two processors")
def test_a_long_spin_time_does_not_keep_a_reader_from_answering(mpi):
    words = ["taskset", "-c", ",".join(map(str, PROCESSORS[:2])), mpi.mpiexec, "--transport", "auto",
             "--spin-time", "1000s", "-n", 3, mpi.program("spinning_reader"), "a_writer_needs_an_answer_first"]
    outcome = mpi.command(words).finish()
    assert (outcome.status, outcome.stderr) == (0, "")
