"""Checkpoints with no mpiexec, on two hosts."""


# Rules: SAVE-21
def test_a_job_under_srun_goes_on_from_the_folder(mpi, slurm):
    def run(**variables):
        words = ["srun", "--mpi=pmix", "-N", 2, "--ntasks-per-node", 2, mpi.program("checkpointed_steps"), 5]
        return mpi.command(words, env={"EXEUNT_CHECKPOINT_DIR": "saved", "EXEUNT_CHECKPOINT_EVERY": "0",
                                       **variables}).finish(orphans=True)
    assert run(EXEUNT_INJECT="kill rank=3 after=MPIX_Checkpoint_save:3").status != 0
    outcome = run()
    assert outcome.status == 0, outcome.stderr
    assert all((outcome.of(rank)[0], outcome.of(rank)[-1]) == ("restored 2", "ends at 5") for rank in range(4))
