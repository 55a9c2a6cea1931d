import re


# Rules: VERDICT-8
def test_a_timeout_names_only_the_peers_that_each_call_waits_for(mpi):
    outcome = mpi.start(4, "endless_waits", options=["--timeout", "3s"]).finish()
    assert outcome.status == 124
    assert dict(re.findall(r"is in (\w+), waiting for (.*)", outcome.stderr)) == {
        "MPI_Waitany": "rank 2, rank 3", "MPI_Win_lock": "rank 1", "MPI_Barrier": "rank 1"}
