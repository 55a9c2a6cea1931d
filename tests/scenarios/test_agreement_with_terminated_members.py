"""An agreement in which a member will never take part."""

import pytest


# Rules: FINAL-7
@pytest.mark.parametrize("ranks, callers, before", [(3, "0", "agree"), (4, "01", "agree"), (4, "1", "barrier")])
@pytest.mark.parametrize("step", ["agree", "shrink"])
def test_after_a_failure_an_agreement_with_a_finalized_rank_is_diagnosed(mpi, transport, ranks, callers, before, step):
    outcome = mpi.act(ranks, f"init return {before} {callers}@{step} finalize", deadline=30, options=[
        "--on-failure", "continue", "--inject", f"kill rank={ranks - 1} after=MPI_Comm_set_errhandler"])
    assert outcome.status == 0
    for rank in range(ranks - 1):
        assert outcome.of(rank).count("failed") == (2 if str(rank) in callers else 1), outcome.stdout
