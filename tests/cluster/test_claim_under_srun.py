"""MPIX_Quit_claim with no mpiexec, on two hosts."""


# Rules: CLAIM-1, CLAIM-2
def test_simultaneous_finders_leave_one_whole_answer(mpi, slurm):
    words = ["srun", "--mpi=pmix", "-N", 2, "--ntasks-per-node", 2, mpi.program("quit_claim"), "all_at_once"]
    outcome = mpi.command(words).finish(orphans=True)
    assert (outcome.status, len(outcome.lines)) == (0, 1), outcome.stdout + outcome.stderr
    winner = outcome.lines[0].split()[0]
    assert (mpi.folder / "answer.txt").read_text().splitlines() == [f"{winner} {line}" for line in range(2000)]
