"""Hydra and srun --mpi=pmi2, and srun with no PMI at all."""

import pytest

SIZE = "run_script init shrink finalize"  # prints the size of its world


@pytest.fixture(params=["srun", "hydra"])
def launcher(request, cluster, peer_prefix):
    """The words that start three ranks, of which the last is alone on its host."""
    if request.param == "srun":
        request.getfixturevalue("slurm")
        return ["srun", "--mpi=pmi2", "-N", 2, "-n", 3, "-m", "plane=2"]
    return [peer_prefix("hydra") / "bin/mpiexec.hydra", "-launcher-exec", cluster.folder / "bin/ssh",
            "-launcher", "ssh", "-localhost", "10.77.0.254", "-hosts", "n1:2,n2:1", "-n", 3]


def act(mpi, launcher, script, **settings):
    env = {f"EXEUNT_{name.upper()}": value for name, value in {"grace": "2s", **settings}.items()}
    return mpi.command([*launcher, "run_script", *script.split()], env=env).finish(orphans=True)


# Rules: JOIN-1, JOIN-3, JOIN-4
def test_the_first_program_is_one_job_and_the_second_says_that_it_is_not(mpi, launcher):
    (mpi.folder / "child").write_text(f"#!/bin/sh\n{SIZE}\n")
    (mpi.folder / "child").chmod(0o755)
    script = f"run_script init 1@system=./child shrink finalize && {SIZE}"
    outcome = mpi.command([*launcher, "sh", "-c", script]).finish(orphans=True)
    assert (outcome.status, sorted(outcome.lines)) == (0, ["0 size 1"] * 4 + [f"{rank} size 3" for rank in range(3)])
    assert outcome.stderr.count("PMI_SIZE is 3") == len(outcome.stderr.splitlines()) == 3, outcome.stderr


# Rules: JOIN-1
def test_a_quitter_finishes_its_handlers_and_the_launcher_returns_0(mpi, launcher):
    outcome = act(mpi, launcher, "init sum 1@atexit=say=last 1@atexit=sleep=500 1@buffer=filed 1@quit=0 hang")
    assert (outcome.status, outcome.lines, outcome.stderr) == (0, ["1 last"], "")
    assert (mpi.folder / "result").read_text() == "filed"


# Rules: JOIN-1
@pytest.mark.parametrize("step, status", [("raise=11", None), ("raise=19", None), ("exit=0", None), ("abort=3", 3),
                                          ("quit=3", 3)])
def test_a_bad_ending_ends_the_job_with_a_status(mpi, launcher, step, status):
    """No other rank is on that host, so only the launcher can kill it when it freezes."""
    outcome = act(mpi, launcher, f"init sum 2@{step} hang", failure_timeout="5s" if status else "1s")
    assert outcome.status != 0 and status in (None, outcome.status), outcome.stderr


# Rules: JOIN-1
def test_survivors_recover(mpi, launcher):
    words = [*launcher, *(["--no-kill"] if launcher[0] == "srun" else ["sh", "-c", '"$@"; true', "-"])]
    outcome = act(mpi, words, "init return barrier shrink sum finalize", on_failure="continue",
                  inject="kill rank=1 at=MPIX_Comm_shrink")
    assert all(outcome.of(rank)[-1:] == ["size 2"] for rank in (0, 2)), outcome


# Rules: JOIN-3
def test_under_a_plain_srun_each_task_says_that_it_is_alone(mpi, slurm):
    outcome = mpi.command(["srun", "--mpi=none", "-N", 2, *SIZE.split()]).finish(orphans=True)
    assert (outcome.status, outcome.lines) == (0, ["0 size 1"] * 2)
    assert outcome.stderr.count("srun --mpi=pmix or srun --mpi=pmi2") == 2


# Rules: JOIN-4
@pytest.mark.parametrize("protocol", ["pmi2", "pmix"])
def test_a_rank_of_mpiexec_can_start_a_job_with_srun(mpi, slurm, protocol):
    (mpi.folder / "child").write_text(f"#!/bin/sh\nsrun --mpi={protocol} -N 2 {SIZE}\n")
    (mpi.folder / "child").chmod(0o755)
    outcome = mpi.start(1, "run_script", "init", "system=./child", "finalize").finish(orphans=True)
    assert (outcome.status, sorted(outcome.lines), outcome.stderr) == (0, ["0 size 2", "1 size 2"], "")
