"""Injected faults in the application's messages and files."""

import pytest


def run(mpi, ranks, case, fault, *options, size=8):
    return mpi.passes(ranks, "disturbed", case, options=["--events", "log", "--inject", fault, *options],
                      env={"BYTES": str(size)})


def logged(mpi, name, *keys):
    return [tuple(event[key] for key in keys) for event in mpi.events("log") if event["event"] == name]


@pytest.mark.parametrize("size, bit", [(8, 63), (3_000_000, 23_999_990)])
def test_a_flip_inverts_one_bit_of_one_message_and_not_the_senders_buffer(mpi, transport, size, bit):
    outcome = run(mpi, 2, "zeros", f"flip rank=0 at=MPI_Send:3 bit={bit}", size=size)
    assert outcome.lines == [f"1 message 3 bit {bit}"]
    assert logged(mpi, "flip", "rank", "subject", "value") == [(0, [0, 1], bit)]


def test_random_flips_follow_the_seed_and_spare_the_librarys_own_messages(mpi):
    faults = "flip rank=0 at=MPI_Comm_split; flip rank=0 at=MPI_Send:2 every=2"
    first, again, other = (run(mpi, 2, "zeros", faults, "--seed", seed, size=4096).lines for seed in (7, 7, 8))
    assert [line.split()[2] for line in first] == ["1", "2", "4"] and first == again != other
    assert len({line.split()[4] for line in first}) == 3


def test_a_flip_reaches_a_collective(mpi):
    assert "0 sum 4" in run(mpi, 2, "sum_of_zeros", "flip rank=1 at=MPI_Allreduce bit=2").lines


@pytest.mark.parametrize("fault, size", [
    ("drop rank=0 for=200ms", 8), ("delay rank=0 by=200ms for=200ms", 1_000_000),
    ("partition ranks=1..2 for=200ms", 40_000)])
def test_held_messages_arrive_late_whole_and_in_order_while_the_sender_computes(mpi, transport, fault, size):
    outcome = run(mpi, 3, "latency", f"{fault} point=send messages=application", size=size)
    assert float(outcome.stdout) >= 0.2 and not logged(mpi, "suspect")


@pytest.mark.parametrize("fault", ["cut rank=0 to=2", "delay rank=0 to=2 by=1h"])
def test_a_held_message_is_overtaken_by_one_that_it_has_caused(mpi, fault):
    assert run(mpi, 3, "detour", f"{fault} at=MPI_Send messages=application").lines == ["first from 1, another 0"]


def test_a_partition_of_all_messages_costs_the_host_that_it_cuts_off(mpi):
    script = "init return 3@send=0 23@hang recv=3 recv=2 shrink finalize"
    outcome = mpi.recovers(6, "run_script", *script.split(), options=[
        "--virtual-hosts", 3, "--failure-timeout", "1s", "--events", "log",
        "--inject", "partition host=1 at=MPI_Send messages=all"])
    assert outcome.of(0) == ["failed", "failed", "size 4"]
    assert {rank for rank, orderly in logged(mpi, "exit", "rank", "orderly") if not orderly} == {2, 3}


@pytest.mark.parametrize("fault, lines", [
    ("rank=1 at=MPI_File_open", ["0 open io", "1 open io"]),
    ("rank=1 at=MPI_File_set_size error=ENOSPC", ["0 resize full", "1 resize full"]),
    ("rank=1 at=MPI_File_write_at error=enospc", ["1 write full"]),
    ("rank=1 at=MPI_File_write_at_all", ["1 write_all io"]),
    ("rank=0 at=MPI_File_close", ["0 close io", "1 close io"]),
    ("rank=0 at=MPI_File_sync for=1h",
     ["0 close io", "0 delete io", "0 read io", "0 size io", "0 sync io", "1 close io", "1 sync io"])])
def test_a_file_error_fails_the_next_call_or_all_for_a_time(mpi, fault, lines):
    assert sorted(run(mpi, 2, "file_calls", f"file-error {fault}").lines) == lines
    assert logged(mpi, "file-error", "rank")


def test_a_file_error_fails_the_write_of_a_checkpoint(mpi):
    outcome = mpi.run(1, "checkpointed_steps", 3, 2, options=[
        "--checkpoint-dir", "saved", "--checkpoint-every", 0, "--inject", "file-error rank=0 at=MPI_Init error=EDQUOT"])
    assert "quota" in outcome.stderr


def test_in_a_deterministic_run_a_message_is_no_later_than_its_delay(mpi):
    outcome = run(mpi, 3, "latency", "delay rank=0 by=3s point=send messages=application", "--deterministic")
    assert 3 <= float(outcome.stdout) < 3.5


def test_every_kind_of_send_and_receive_works_with_delays(mpi):
    mpi.passes(2, "point_to_point", "long_messages_reach_every_kind_of_receive", "probes_and_cancels",
               "persistent_and_partitioned",
               options=["--inject", "delay rank=0 by=200us at=MPI_Init_thread messages=application"])
