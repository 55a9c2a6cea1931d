"""What a release has stored is still read. The samples in formats/ were written by the first release, and never change.

A format that changes gets a new version, and a new sample beside the old one."""

import ctypes
import hashlib
import json
import os
import re
import shutil
import struct
from pathlib import Path

from mpiscenario import events, scenario

SAMPLES = Path(__file__).parent / "formats"
LIBC = ctypes.CDLL(None)


def test_each_format_has_a_sample_of_its_present_version(mpi):
    sources = "".join(path.read_text() for path in (mpi.root / "src").rglob("cleanup_journal*.[ch]"))
    journal_version, = re.findall(r"JOURNAL_VERSION = (\d+)", sources)
    part_version, = re.findall(r"PART_VERSION = (\d+)", (mpi.root / "src/core/checkpoint/part.h").read_text())
    mpi.act(1, "init finalize", options=["--events", "log"])
    assert mpi.events("log")[0]["version"] == events.VERSION
    for name in (f"scenario-{scenario.VERSION}.toml", f"events-{events.VERSION}.jsonl",
                 f"journal-{journal_version}-path.record", f"checkpoints-{part_version}"):
        assert (SAMPLES / name).exists()


def test_a_scenario_of_version_1_replays_its_finding(mpi):
    shutil.copy(SAMPLES / "scenario-1.toml", mpi.folder / "found.scenario.toml")
    (mpi.folder / "data").write_text("input")
    (mpi.folder / "actor").symlink_to(mpi.program("run_script"))  # the sample's name for it
    outcome = mpi.command([mpi.build / "bin/mpiscenario", "run", "found.scenario.toml"]).finish()
    assert outcome.status == 1
    assert outcome.lines[1:3] == ["    the output (+) differs from that with no faults (-):", "    -1 answer"]
    assert "the file" not in outcome.stdout


def test_a_schedule_of_version_1_gives_its_order_of_messages(mpi):
    options = ["--deterministic", "--transport", "auto", "--record-schedule", "now", "--schedule"]
    outcome = mpi.run(4, "determinism", "arrivals", options=[*options, SAMPLES / "schedule-1.json"])
    assert (outcome.status, outcome.lines) == (0, ["3 1 2"])
    assert (SAMPLES / f"schedule-{json.loads((mpi.folder / 'now').read_text())['version']}.json").exists()


def test_a_deterministic_scenario_of_version_1_replays_its_finding(mpi):
    shutil.copy(SAMPLES / "scenario-1-deterministic.toml", mpi.folder / "found.scenario.toml")
    (mpi.folder / "actor").symlink_to(mpi.program("run_script"))
    outcome = mpi.command([mpi.build / "bin/mpiscenario", "run", "found.scenario.toml"]).finish()
    assert outcome.status == 1
    assert outcome.lines[1:4] == ["    the output (+) differs from that with no faults (-):", "    -1 answer",
                                  "    the check returned 1"]


def test_a_log_of_version_1_is_read_whole_and_drawn(mpi):
    sample = SAMPLES / "events-1.jsonl"
    log = events.read(sample)
    assert len(log) == len(sample.read_text().splitlines()) - 1 and events.failed_ranks(log) == [2]
    assert mpi.command([mpi.build / "bin/mpiscenario", "timeline", sample, "-o", "page.html"]).finish().status == 0
    assert "<td>rank 2: kill rank=2 at=MPI_Barrier<td>168.1 ms<td>9.739 ms<td>9.874 ms<td>21.08 ms" in (
        mpi.folder / "page.html").read_text()


def test_the_job_of_the_sample_still_logs_each_of_its_events_and_fields(mpi):
    def fields(log):
        # Whether a rank hears of a revocation before it revokes, and from whom it hears news, is a race.
        return {(event["event"], key, type(value)) for event in log for key, value in event.items()
                if event["event"] != "learn-revoke" and key != "from"}
    mpi.act(3, "init return barrier ack agree=1 revoke shrink finalize", options=[
        "--on-failure", "continue", "--events", "log", "--trace-calls",
        "--inject", "kill rank=2 at=MPI_Barrier; kill rank=0 at=MPI_Bcast"])
    sample = map(json.loads, (SAMPLES / "events-1.jsonl").read_text().splitlines())
    assert fields(sample) - fields(mpi.events("log")) == set()


def test_a_checkpoint_of_version_1_is_restored_and_is_as_the_manual_says(mpi):
    shutil.copytree(SAMPLES / "checkpoints-1", mpi.folder / "saved")
    outcome = mpi.passes(2, "checkpointed_steps", 3, 4, options=["--checkpoint-dir", "saved", "--checkpoint-every", 0])
    assert outcome.of(1) == ["restored 2", "saved 2", "ends at 3"]
    for number in 3, 4:  # the sample, and the same state as it is written now
        path, = mpi.folder.glob(f"saved/checkpoint-00000{number}-*/rank-1-of-2")
        data = path.read_bytes()
        identity = number << 32 | int(path.parent.name[-8:], 16)
        assert struct.unpack_from("=8sQ4IQ", data) == (b"EXEUNTCP", len(data) - 32, 1, 1, 2, 2, identity)
        assert [(name.rstrip(b"\0"), *place) for name, *place in struct.iter_unpack("=64sQQ", data[40:200])] == [
            (b"step", 256, 4), (b"cells", 320, 40)]
        assert data[-32:] == hashlib.blake2b(data[:-32], digest_size=32).digest()


def sweep_record(mpi, sample, number, facts, path):
    """A record names a resource of one boot of one machine. So the sample is given one that exists here, with the
    fingerprint that version 1 would have stored for it."""
    header = (SAMPLES / sample).read_bytes()[:20]  # the magic word, the version and the kind
    fingerprint = hashlib.blake2b(facts, digest_size=16).digest()
    journal = mpi.folder / f"exeunt-journal-{os.geteuid()}-{os.uname().nodename}"
    journal.mkdir(mode=0o700)
    (journal / "70e2de66b2f30a13-dcc0169c603aed2e").write_bytes(
        header + struct.pack("i", number) + fingerprint + path + b"\0")
    outcome = mpi.command([mpi.mpiexec, "--sweep"], env={"EXEUNT_JOURNAL_DIR": str(mpi.folder)}).finish()
    assert outcome.status == 0 and not journal.exists(), outcome.stderr


def test_a_path_in_a_journal_of_version_1_is_swept(mpi):
    at_fdcwd, statx_btime, handle_room = -100, 0x800, 128
    file = mpi.folder.resolve() / "registered"
    file.touch()
    statx = ctypes.create_string_buffer(256)
    assert LIBC.statx(at_fdcwd, bytes(file), 0, statx_btime, statx) == 0
    mask, seconds, nanoseconds = struct.unpack_from("I76xqI", statx)
    handle = ctypes.create_string_buffer(struct.pack("I", handle_room), 8 + handle_room)
    LIBC.name_to_handle_at(at_fdcwd, bytes(file), handle, ctypes.byref(ctypes.c_int()), 0)  # or it stays zero
    status = file.stat()
    facts = struct.pack("QQq", os.major(status.st_dev) << 32 | os.minor(status.st_dev), status.st_ino,
                        seconds * 10**9 + nanoseconds if mask & statx_btime else 0) + handle.raw[8:]
    sweep_record(mpi, "journal-1-path.record", 0, facts, bytes(file))
    assert not file.exists()


def test_a_segment_in_a_journal_of_version_1_is_swept(mpi):
    ipc_private, ipc_rmid, kind, size = 0, 0, 2, 4096
    segment = LIBC.shmget(ipc_private, size, 0o600)
    assert segment >= 0
    try:
        facts = struct.pack("7Q40s", kind, segment, ipc_private, os.geteuid(), size, os.getpid(),
                            os.stat("/proc/self/ns/ipc").st_ino, Path("/proc/sys/kernel/random/boot_id").read_bytes())
        sweep_record(mpi, "journal-1-segment.record", segment, facts, b"System V segment")
    finally:
        was_left = LIBC.shmctl(segment, ipc_rmid, None) == 0
    assert not was_left
