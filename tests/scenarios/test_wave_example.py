"""examples/wave.c, which shows how few lines make a solver resilient."""

import pytest

MARK = "/* resilience */"


def answer(outcome):
    assert outcome.status == 0, outcome.stderr
    return outcome.lines[-1]


@pytest.mark.unsanitized
def test_ten_lines_take_it_through_the_loss_of_a_rank_and_a_host(mpi):
    lines = (mpi.root / "examples/wave.c").read_text().splitlines(keepends=True)
    ordinary = "".join(line for line in lines if MARK not in line)
    assert sum(MARK in line for line in lines) <= 10 and "MPIX_" not in ordinary
    (mpi.folder / "ordinary.c").write_text(ordinary)
    # With the same flags, so that the compiler rounds alike.
    for name, source in ("ordinary", "ordinary.c"), ("resilient", mpi.root / "examples/wave.c"):
        assert mpi.command([mpi.build / "bin/mpicc", "-O1", "-o", name, source, "-lm"]).finish().status == 0
    expected = answer(mpi.run(4, mpi.folder / "ordinary"))
    outcome = mpi.run(4, mpi.folder / "resilient", options=[
        "--launcher", "fork", "-host", "a:2,b:2,c:2", "--spare-hosts", 1, "--on-failure", "restart",
        "--checkpoint-every", 0, "--inject", "kill rank=1 at=MPI_Sendrecv:200",
        "--inject", "kill-host rank=2 at=MPI_Sendrecv:300"])
    assert expected.startswith("sum of squares") and answer(outcome) == expected
    assert outcome.lines[:-1] == [f"starting at step {step}" for step in (0, 99, 248)]
    assert "host c takes over from b" in outcome.stderr
