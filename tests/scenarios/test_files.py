"""Views, atomic mode, and files after a failure."""

import platform
import re
import subprocess

import pytest


# Rules: IO-4
def test_overlapping_accesses_in_atomic_mode_do_not_mix(mpi, transport):
    mpi.passes(3, "file_locks")


# Rules: IO-5
def test_a_file_stays_usable_after_rank_0_has_closed_it(mpi, transport):
    assert mpi.recovers(3, "window_faults", "rank_0_has_closed_its_file").lines == ["done"] * 2
    assert (mpi.folder / "data").read_text() == "b"


@pytest.mark.parametrize("case", ["distances_in_elements_shrink", "distances_in_bytes_stay", "offsets_do_not_wrap",
                                  "a_read_of_pieces_stops_at_the_end_of_the_file"])
def test_a_view_puts_data_in_their_place(mpi, transport, case):
    mpi.passes(1, "file_views", case)


# Rules: IO-6
@pytest.mark.parametrize("case", ["part_of_an_etype", "negative_count", "null_datatype", "negative_offset_and_size"])
def test_an_invalid_argument_at_one_rank_leaves_nobody_waiting(mpi, case):
    mpi.passes(3, "file_invalid_arguments", case)


# Rules: IO-8
@pytest.mark.threads
def test_atomic_mode_needs_no_locks_of_the_file_system(mpi, transport):
    mpi.passes(3, "file_without_locks")


@pytest.mark.threads
def test_threads_write_at_the_shared_pointer_at_once(mpi):
    mpi.passes(4, "file_shared_pointer_threads")


# Rules: IO-9
def test_hints_shape_collective_writes(mpi):
    mpi.passes(4, "file_hints")


# Rules: IO-11
@pytest.mark.threads
@pytest.mark.parametrize("case", [
    "accesses_overlap_with_computing", "accesses_keep_their_order", "the_wait_reports_an_error",
    "the_error_of_a_freed_request_is_not_lost", "closing_finishes_the_accesses",
    "a_quit_finishes_them_before_the_exit_handlers"])
def test_nonblocking_accesses(mpi, case):
    mpi.passes(1, "file_background", case)


# Rules: IO-12
@pytest.mark.parametrize("case", ["contiguous_error", "few_pieces_error", "aggregated_error"])
def test_every_rank_gets_the_error_of_a_collective_write(mpi, case):
    mpi.passes(3, "file_collectives", case)


@pytest.mark.unsanitized
@pytest.mark.parametrize("case, equivalent", [
    ("write_contiguous", ["allreduce"]), ("write_few_pieces", ["allreduce"]), ("set_view", ["allreduce"]),
    ("write_ordered", ["reduce", "scan", "allreduce"])])
def test_a_call_takes_the_steps_of_few_collectives(mpi, case, equivalent):
    def steps(cases):
        mpi.passes(2, "file_collectives", "open_files", *cases, "close_files",
                   options=["--trace-calls", "--events", "log"])
        return {event["rank"]: event["count"] for event in mpi.events("log") if event.get("name") == "mid-collective"}

    assert steps([case]) == steps(equivalent) != {}


def test_a_new_view_resets_a_shared_pointer_that_any_rank_has_moved(mpi):
    mpi.passes(3, "file_collectives", "reset_the_shared_pointer")


# Rules: IO-6, IO-11, IO-12, IO-13
@pytest.mark.threads
def test_nonblocking_collective_writes_are_aggregated_on_request(mpi, transport):
    mpi.passes(3, "file_aggregated", "pieces_take_few_calls", "the_write_needs_no_further_call",
               "writes_keep_their_order", "a_local_call_waits_for_no_other_rank",
               "an_error_reaches_every_rank", "an_invalid_argument_leaves_nobody_waiting",
               "a_single_piece_stays_with_its_rank")


# Rules: IO-13
def test_a_nonblocking_collective_write_waits_for_no_other_rank_by_default(mpi):
    mpi.passes(3, "file_aggregated", "without_the_hint_the_ranks_may_write_in_turn")


# Rules: IO-2, IO-13
@pytest.mark.parametrize("case", ["a_member_is_killed_before_the_write", "an_aggregator_is_killed"])
def test_a_nonblocking_collective_write_outlives_a_member(mpi, case):
    assert mpi.recovers(3, "file_aggregated", case).lines == ["done"] * 2


# Rules: IO-14
def test_a_write_that_an_aggregator_may_yet_overwrite_does_not_succeed(mpi):
    assert mpi.recovers(3, "file_aggregated", "an_aggregator_writes_after_a_kill").lines == ["done"] * 2


# Rules: IO-11
def test_a_quit_writes_the_data_of_a_nonblocking_collective_write(mpi):
    assert mpi.run(3, "file_aggregated", "quit_during_the_write").lines == ["done"]


def maps_writes(folder):
    kind = subprocess.run(["stat", "-f", "-c", "%T", folder], capture_output=True, text=True, check=True).stdout
    kernel = tuple(int(number) for number in re.findall(r"\d+", platform.release())[:2])
    return kind.strip() in ("ext2/ext3", "xfs", "tmpfs", "overlayfs") and kernel >= (5, 14)


# Rules: IO-10
def test_interleaved_pieces_take_few_calls_where_the_file_can_be_mapped(mpi):
    calls = [int(line) for line in mpi.passes(3, "file_interleaved", "print_calls").lines]
    assert calls == [20 if maps_writes(mpi.folder) else 20000] * 3


# Rules: IO-10
def test_a_hint_forbids_mapped_writes(mpi):
    mpi.passes(2, "file_interleaved", "the_hint_forbids_the_mapping")


# Rules: IO-2
@pytest.mark.parametrize("case", ["a_killed_writer_spoils_nothing", "a_frozen_writer_spoils_nothing"])
def test_a_writer_that_stops_leaves_its_neighbours_bytes_alone(mpi, case):
    assert mpi.recovers(3, "file_interleaved", case, options=["--failure-timeout", "1s"]).lines == ["done"] * 2
