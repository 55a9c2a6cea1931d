"""--checkpoint-dir, under mpiexec and without it."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import struct

import pytest

FOLDER = ["--checkpoint-dir", "saved", "--checkpoint-every", "0"]


def checkpoints(mpi):
    """Those in the folder, by number."""
    return {int(path.name.split("-")[1]): path for path in sorted(mpi.folder.glob("saved/checkpoint-??????-????????"))}


def solve(mpi, steps, *, ranks=2, options=(), cells=1000):
    """The first save is that of the step which is restored, or of step 0."""
    return mpi.run(ranks, "checkpointed_steps", steps, cells, options=[*FOLDER, *options])


def first_line(outcome):
    assert outcome.status == 0, outcome.stderr
    return outcome.of(0)[0]


def sealed(body):
    return body + hashlib.blake2b(body, digest_size=32).digest()


# Rules: SAVE-13, SAVE-14, SAVE-17
def test_a_later_job_goes_on_from_the_newest(mpi):
    others = [mpi.folder / "saved" / name for name in ("notes", "checkpoint-000001-00000001.kept", "checkpoint-1-1")]
    for path in others:
        path.mkdir(parents=True)
    assert first_line(solve(mpi, 6)) == "begins at 0"
    assert list(checkpoints(mpi)) == [4, 5, 6]
    outcome = solve(mpi, 7, options=["--virtual-hosts", "2"])
    assert (first_line(outcome), outcome.stderr) == ("restored 5", "")
    assert list(checkpoints(mpi)) == [6, 7, 8] and all(path.exists() for path in others)
    assert sorted(os.listdir(checkpoints(mpi)[8])) == ["rank-0-of-2", "rank-1-of-2"]


# Rules: SAVE-13
def test_the_write_is_in_the_background(mpi):
    mpi.passes(2, "checkpoints", "slow_disk", options=FOLDER)
    assert len(os.listdir(checkpoints(mpi)[1])) == 2


# Rules: SAVE-13
def test_a_save_on_fewer_ranks_waits_for_the_write_of_one_that_is_left_out(mpi):
    outcome = mpi.passes(3, "checkpoints", "leaves_one_out",
                         options=[*FOLDER, "--inject", "freeze rank=2 at=mid-folder-write for=500ms"])
    data = (checkpoints(mpi)[1] / "rank-2-of-3").read_bytes()
    assert data == sealed(data[:-32]) and outcome.stderr == ""


# Rules: SAVE-22
def test_a_second_job_is_refused_while_the_first_uses_the_folder(mpi):
    first = mpi.start(2, "checkpointed_steps", 3, 1000, options=FOLDER, env={"WAIT_AT": "1"})
    first.await_output("waits", 2)
    second = solve(mpi, 9)
    (mpi.folder / "go").touch()
    assert first.finish().status == 0
    assert second.status != 0 and f"another job is using the checkpoint folder {mpi.folder}/saved" in second.stderr
    assert first_line(solve(mpi, 0)) == "restored 2"


# A file server keeps the lock of a host that is lost. Here the test has it.
# Rules: SAVE-22
def test_the_lock_of_an_earlier_attempt_does_not_refuse_the_next(mpi):
    job = mpi.start(1, "checkpointed_steps", 3, options=[*FOLDER, "--on-failure", "restart"], env={"WAIT_AT": "1"})
    rank = int(re.search(r"waits as (\d+)", job.await_output("below"))[1])
    with open(mpi.folder / "saved/lock", "rb") as lock:
        held = fcntl.fcntl(lock, fcntl.F_GETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        _, _, start, length, owner = struct.unpack("hhqqi4x", held)
        assert owner == rank
        fcntl.lockf(lock, fcntl.LOCK_SH, length, start)
        mpi.kill(rank, signal.SIGKILL)
        outcome = job.finish()
    assert outcome.status == 0 and "restored 1" in outcome.of(0), outcome.stderr


DAMAGES = {
    "has a wrong checksum": lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
    "is cut short": lambda data: data[:-1],
    "is longer than its header says": lambda data: data + b"\n",
    "does not begin like a checkpoint": lambda data: bytes(len(data)),
    "belongs to another checkpoint or rank": lambda data: sealed(data[:20] + bytes(4) + data[24:-32]),
    "has a malformed list of buffers": lambda data: sealed(data[:104] + struct.pack("Q", 1 << 40) + data[112:-32]),
}


# Rules: SAVE-15
def test_a_damaged_checkpoint_is_named_and_passed_over(mpi):
    solve(mpi, 3)
    newest = checkpoints(mpi)[3]
    part = (newest / "rank-1-of-2").read_bytes()
    for complaint, damage in [*DAMAGES.items(), ("is cut short", lambda data: b"")]:
        (newest / "rank-1-of-2").write_bytes(damage(part))
        outcome = solve(mpi, 0)
        assert first_line(outcome) == "restored 1"
        assert outcome.stderr.splitlines() == [
            f"exeunt: {newest} is damaged, and is passed over: at rank 1: rank-1-of-2 {complaint}"]


# Rules: SAVE-15, SAVE-17
def test_a_job_that_is_killed_in_the_write_leaves_the_one_before(mpi):
    assert solve(mpi, 5, options=["--inject", "kill rank=1 at=mid-folder-write:3"]).status == 137
    partial = checkpoints(mpi)[3]
    outcome = solve(mpi, 4)
    assert first_line(outcome) == "restored 1" and f"{partial} is partial, and is passed over" in outcome.stderr
    assert list(checkpoints(mpi)) == [4, 5, 6]


# Rules: SAVE-17
def test_no_sound_checkpoint_is_removed_in_favour_of_damaged_ones(mpi):
    solve(mpi, 3)
    for number in 2, 3:
        (checkpoints(mpi)[number] / "rank-1-of-2").write_text("text")
    assert solve(mpi, 3, options=["--inject", "kill rank=0 at=mid-folder-write"]).status == 137
    assert first_line(solve(mpi, 3)) == "restored 0"
    assert list(checkpoints(mpi)) == [5, 6, 7]


# Rules: SAVE-15
def test_with_nothing_whole_the_job_begins_anew(mpi):
    solve(mpi, 2)
    (checkpoints(mpi)[2] / "rank-0-of-2").unlink()
    (checkpoints(mpi)[1] / "rank-0-of-2").write_text("text")
    outcome = solve(mpi, 0)
    assert first_line(outcome) == "begins at 0"
    assert [line.split(" is ", 1)[1] for line in outcome.stderr.splitlines()] == [
        "partial, and is passed over: it has 1 of 2 parts", "damaged, and is passed over: rank-0-of-2 is cut short"]


# Rules: SAVE-9, SAVE-15
def test_a_checkpoint_of_another_job_or_version_is_an_error(mpi):
    solve(mpi, 1)
    outcome = solve(mpi, 1, ranks=3)
    assert outcome.status != 0 and f"{checkpoints(mpi)[1]} was saved by 2 ranks, but comm has 3" in outcome.stderr
    outcome = solve(mpi, 1, cells=999)
    assert outcome.status != 0 and "'cells' has 8000 bytes in checkpoint 1, but 7992 are protected" in outcome.stderr
    outcome = mpi.run(2, "checkpoints", "rolls_back", options=FOLDER)
    assert outcome.status != 0 and "checkpoint 1 has a buffer 'step', which is not protected" in outcome.stderr
    part = checkpoints(mpi)[1] / "rank-0-of-2"
    data = part.read_bytes()
    part.write_bytes(sealed(data[:16] + struct.pack("I", 2) + data[20:-32]))
    outcome = solve(mpi, 1)
    assert outcome.status != 0 and "has format version 2, and this Exeunt reads version 1" in outcome.stderr
    assert list(checkpoints(mpi)) == [1]


def test_a_folder_that_cannot_be_made_is_an_error_at_the_first_call(mpi):
    (mpi.folder / "saved").touch()
    outcome = solve(mpi, 1)
    assert outcome.status != 0 and outcome.stdout == ""
    assert f"cannot read the checkpoint folder {mpi.folder}/saved: Not a directory" in outcome.stderr


@pytest.fixture
def small_disk(mpi):
    """Jobs see a disk at `saved` that has room for two and a half checkpoints of 2 ranks of 50,000 cells. Its
    contents are copied from and to `disk`."""
    if os.geteuid() != 0:
        assert not os.environ.get("CI")
        pytest.skip("a mount needs root")
    for name in ("saved", "disk"):
        (mpi.folder / name).mkdir()
    mpi.prefix = ["unshare", "--mount", "sh", "-c", """
        mount -t tmpfs -o size=2000k none saved && cp -r disk/. saved || exit
        "$@"; status=$?
        rm -r disk && cp -r saved disk && exit $status""", "sh"]


# Rules: SAVE-16, SAVE-19
def test_a_full_disk_loses_no_older_checkpoint(mpi, small_disk):
    outcome = solve(mpi, 6, cells=50000)
    assert outcome.status == 0 and outcome.of(0)[-1] == "ends at 6"
    assert "is only in memory: cannot write" in outcome.stderr and "No space left on device" in outcome.stderr
    assert len(list(mpi.folder.glob("disk/checkpoint-*"))) <= 3
    outcome = solve(mpi, 6, cells=50000, options=["--inject", "warn at=MPIX_Checkpoint_due"])
    assert outcome.status != 0 and "MPIX_Checkpoint_save" in outcome.stderr and "No space left" in outcome.stderr
    assert outcome.of(0) == ["restored 1"]


# Rules: SAVE-19
def test_the_save_after_a_warning_is_on_the_disk_when_it_returns(mpi):
    outcome = mpi.run(3, "checkpointed_steps", 9, 1000000, options=[
        "--checkpoint-dir", "saved", "--checkpoint-every", "1h",
        "--inject", "warn rank=2 at=MPIX_Checkpoint_due:4; kill rank=0 after=MPIX_Checkpoint_save"])
    assert outcome.status == 137
    assert first_line(solve(mpi, 0, ranks=3, cells=1000000)) == "restored 3"


# Rules: SAVE-19
def test_a_warning_asks_for_one_save(mpi):
    job = mpi.start(2, "checkpointed_steps", 5, env={"WAIT_AT": "1"},
                    options=["--checkpoint-every", "1h", "--warn-signal", "USR1", "--events", "log"])
    job.await_output("waits", 2)
    job.process.send_signal(signal.SIGUSR1)
    mpi.until(lambda: '"warned"' in (mpi.folder / "log").read_text())
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert len([line for line in outcome.of(1) if line.startswith("saved")]) == 1
    assert "its checkpoints end with it: no --checkpoint-dir" in outcome.stderr


# Rules: SAVE-21
def test_a_process_that_runs_alone_has_the_folder_as_its_store(mpi):
    def alone(**variables):
        return mpi.command([mpi.program("checkpointed_steps"), 5, 1000000],
                           env={"EXEUNT_CHECKPOINT_EVERY": "0", **variables}).finish()
    folder = "a new/földer\r\n"
    assert alone(EXEUNT_CHECKPOINT_DIR=folder, EXEUNT_INJECT="kill rank=0 after=MPIX_Checkpoint_save:2").status == 137
    shutil.move(mpi.folder / folder.strip(), mpi.folder / "saved")
    assert first_line(solve(mpi, 0, ranks=1, cells=1000000)) == "restored 1"
    assert first_line(alone(EXEUNT_CHECKPOINT_DIR="saved")) == "restored 1"
    assert alone().stderr.count("checkpoints end with this process") == 1


# Without their link, ranks take mpiexec for any PMIx launcher. tests/cluster has srun itself.
# Rules: SAVE-11, SAVE-21
def test_under_another_launcher_the_folder_is_the_store(mpi):
    def run(ranks, program, *arguments, options=()):
        return mpi.command([mpi.mpiexec, *FOLDER, *options, "-n", ranks, "env", "-u", "EXEUNT_LINK",
                            mpi.program(program), *arguments]).finish()
    assert run(3, "checkpointed_steps", 5, options=["--inject", "kill rank=0 after=MPIX_Checkpoint_save:3"]).status != 0
    assert first_line(run(3, "checkpointed_steps", 3)) == "restored 2"
    assert run(2, "checkpoints", "half_without_mpiexec").status == 0
