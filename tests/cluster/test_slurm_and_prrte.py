"""Slurm and PRRTE."""

import os
import shutil
import time

import pytest

SRUN = ["srun", "--mpi=pmix", "-N", 2, "--ntasks-per-node", 2]


@pytest.fixture(params=["srun", "prterun"])
def pmix_launcher(request, mpi, cluster):
    """The words that start four ranks on two hosts under another launcher."""
    if request.param == "srun":
        request.getfixturevalue("slurm")
        return SRUN
    prterun = shutil.which("prterun", path=f"{os.environ['PATH']}:{mpi.build}/prrte/bin")
    if not prterun:
        pytest.skip("Debian has no prterun: put one on PATH, or install micromamba")
    # It keeps session files in TMPDIR when a job fails, which are not Exeunt's litter.
    mpi.env["TMPDIR"] = str(cluster.local)
    return [prterun, "--allow-run-as-root", "--host", "n1:2,n2:2", "--bind-to", "none", "-x", "EXEUNT_*", "-n", 4]


def act(mpi, launcher, script, **settings):
    env = {f"EXEUNT_{name.upper()}": value for name, value in {"grace": "2s", **settings}.items()}
    return mpi.command([*launcher, mpi.program("run_script"), *script.split()], env=env).finish(orphans=True)


def test_a_quitter_finishes_its_handlers_and_the_launcher_returns_0(mpi, pmix_launcher):
    outcome = act(mpi, pmix_launcher, "init sum 2@atexit=say=last 2@atexit=sleep=1500 2@buffer=filed 2@quit=0 hang")
    assert (outcome.status, outcome.of(2)) == (0, ["last"]), outcome.stderr
    assert (mpi.folder / "result").read_text() == "filed"


@pytest.mark.parametrize("step", ["raise=11", "raise=19", "abort=3", "quit=3"])
def test_a_bad_ending_ends_the_job_with_a_status(mpi, pmix_launcher, step):
    assert act(mpi, pmix_launcher, f"init sum 2@{step} hang", failure_timeout="1s").status != 0


def test_survivors_recover_from_a_fault_that_a_variable_injects(mpi, pmix_launcher):
    words = [*pmix_launcher, *(["--no-kill"] if pmix_launcher is SRUN else ["--runtime-options", "recoverable"])]
    outcome = act(mpi, words, "init return barrier shrink sum finalize", on_failure="continue",
                  inject="kill rank=1 at=MPIX_Comm_shrink")
    assert all(outcome.of(rank)[-1] == "size 3" for rank in (0, 2, 3)), outcome.stderr


# Rules: FAIL-12
def test_under_srun_a_tie_goes_to_the_side_with_the_lowest_rank(mpi, slurm):
    job = mpi.command([*SRUN, "--no-kill", mpi.program("ring_traffic")],
                      env={"EXEUNT_ON_FAILURE": "continue", "EXEUNT_FAILURE_TIMEOUT": "1s"})
    job.await_output("pid", 4)
    slurm.drop("n1", incoming="ip saddr 10.77.0.2", outgoing="ip daddr 10.77.0.2")
    job.await_output("size 2\n", 2)
    slurm.await_emptiness("n2")
    slurm.mend()
    (mpi.folder / "stop").touch()
    outcome = job.finish(orphans=True)
    assert sorted(line for line in outcome.lines if "size" in line)[-1] == "1 size 2" and "cut off" in outcome.stderr


def test_mpiexec_takes_the_hosts_of_its_allocation(mpi, slurm):
    words = ["salloc", "-Q", "-N", 2, "--ntasks-per-node", 2, mpi.mpiexec, "hostname"]
    outcome = mpi.command(words).finish(orphans=True)
    assert (outcome.status, sorted(outcome.lines)) == (0, ["n1", "n1", "n2", "n2"])


def submit(mpi, *words):
    job = mpi.command(["sbatch", "--parsable", "-o", "out", *words])
    job.process.wait(60)
    return job, job.stdout.strip()


def output(mpi):
    return (mpi.folder / "out").read_text() if (mpi.folder / "out").exists() else ""


def test_the_batch_script_of_the_examples_survives_a_kill(mpi, slurm):
    words = ["sbatch", "--wait", "-o", "out", mpi.root / "examples/resilient.sbatch", mpi.build / "examples/heat"]
    outcome = mpi.command(words, env={"EXEUNT_INJECT": "kill rank=5 at=MPI_Sendrecv:500"}).finish(orphans=True)
    assert outcome.status == 0 and "rank 5" in output(mpi) and "moment of the heat" in output(mpi)


# Rules: CLEAN-3, CLEAN-4
@pytest.mark.parametrize("launcher", ["mpiexec", "srun --mpi=pmix"])
@pytest.mark.parametrize("signal", [[], ["--signal=KILL"]], ids=["term", "kill"])
def test_scancel_leaves_nothing(mpi, slurm, launcher, signal):
    (mpi.folder / "journal").mkdir()
    mpi.env["EXEUNT_JOURNAL_DIR"] = str(mpi.folder / "journal")
    name = f"test-{os.getpid()}"
    job, number = submit(mpi, "-N", 2, "--ntasks-per-node", 2, "--wrap",
                         f"{launcher} run_script init 3@register={name} barrier pid hang")
    mpi.until(lambda: output(mpi).count("pid") == 4)
    assert os.path.exists(f"/dev/shm/{name}")
    slurm.slurm("scancel", *signal, number)
    job.finish(orphans=True)
    assert mpi.command(["srun", "-N", 2, mpi.mpiexec, "--sweep"]).finish().status == 0
    assert not os.path.exists(f"/dev/shm/{name}") and not (mpi.folder / "scratch").exists()
    assert os.listdir(mpi.folder / "journal") == []


# Rules: FAIL-4
@pytest.mark.parametrize("launcher", ["mpiexec", "srun --mpi=pmix"])
def test_a_suspension_is_no_failure(mpi, slurm, launcher):
    mpi.env["EXEUNT_FAILURE_TIMEOUT"] = "1500ms"
    job, number = submit(mpi, "-N", 2, "--ntasks-per-node", 2, "--wrap", f"{launcher} ring_traffic; echo status $?")
    mpi.until(lambda: output(mpi).count("pid") == 4)
    slurm.slurm("scontrol", "suspend", number)
    time.sleep(6)  # the length of the suspension; Slurm takes 2 s of it to stop the ranks
    slurm.slurm("scontrol", "resume", number)
    (mpi.folder / "stop").touch()
    job.finish(orphans=True)
    assert "status 0" in output(mpi) and "size" not in output(mpi)
