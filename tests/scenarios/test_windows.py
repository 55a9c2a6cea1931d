"""Windows: their locks, their ranges, their costs, and what a failure does to them."""

import os
import random
import subprocess

import pytest


@pytest.fixture(params=["auto-allocate", "auto-create", "ofi-allocate"])
def implementation(request, mpi):
    """Runs the test on a shared segment, and on packets over each transport."""
    mpi.env["EXEUNT_TRANSPORT"], mpi.env["FLAVOR"] = request.param.split("-")


# Rules: WIN-1
def test_conflicting_locks_wait_for_each_other(mpi, implementation):
    mpi.passes(3, "window_locks", "conflicting_locks_wait", "locking_all_waits_for_a_writer")


# Rules: WIN-1, WIN-2, WIN-10
def test_locking_all_holds_every_lock(mpi, implementation):
    mpi.passes(4, "window_lock_all", "a_holder_of_two_exclusive_locks_goes_first", "an_untouched_target_is_locked",
               "ranks_meet_in_their_epochs_while_a_writer_waits", "a_reader_may_wait_for_it_while_a_writer_waits")


# Rules: WIN-2, WIN-10
def test_locking_all_and_exclusive_locks_both_get_their_turn(mpi):
    mpi.passes(4, "window_lock_all", "neither_kind_starves_the_other")


# Rules: WIN-1, WIN-10
def test_a_mix_of_all_locks_never_sees_half_a_transfer(mpi, transport):
    mpi.passes(7, "window_lock_all", "transfers_keep_the_sum")


# Rules: WIN-3, WIN-4, WIN-10
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_RUNS", "3"))))
def test_a_mix_of_all_locks_ends_whoever_is_killed(mpi, seed):
    choose = random.Random(seed)
    call = choose.choice(["MPI_Win_lock", "MPI_Win_lock_all", "MPI_Win_unlock_all"])
    fault = f"kill rank={choose.choice([0, 0, 4, *range(7)])} after={call}:{choose.randint(1, 10)}"
    mpi.recovers(7, "window_lock_all", "transfers_keep_the_sum", options=["--inject", fault], env={"LOSS": "kill"})


# Rules: WIN-10
def test_locks_of_one_kind_need_no_other_member(mpi):
    mpi.passes(4, "window_lock_all", "one_kind_needs_nobody_else")


# Rules: WIN-3, WIN-10
@pytest.mark.parametrize("victims, loss", [("0", "kill"), ("04", "kill"), ("46", "quit"), ("04", "free")])
def test_locking_all_outlasts_the_loss_of_other_members(mpi, victims, loss):
    outcome = mpi.recovers(8, "window_lock_all", "it_outlasts_other_members", env={"VICTIMS": victims, "LOSS": loss})
    assert outcome.lines == ["done"] * (8 - len(victims))


# Rules: WIN-3, WIN-10
@pytest.mark.parametrize("case", ["its_holder_is_lost", "it_waits_for_a_writer_that_is_lost"])
def test_locking_all_and_a_lost_holder(mpi, case):
    assert mpi.recovers(4, "window_lock_all", case).lines == ["done"] * 3


# Rules: WIN-2
@pytest.mark.parametrize("case", ["readers_cannot_starve_a_writer",
                                  "a_reader_may_wait_for_another_while_a_writer_waits"])
def test_shared_and_exclusive_requests_both_get_their_turn(mpi, implementation, case):
    mpi.passes(4, "window_locks", case)


# Rules: WIN-3
@pytest.mark.parametrize("case, loss", [*(("an_exclusive_holder_is_lost", loss) for loss in ("kill", "quit", "free")),
                                        *(("a_shared_holder_is_lost", loss) for loss in ("kill", "free")),
                                        ("a_holder_unlocks_and_dies", "kill"), ("an_accumulator_dies", "kill")])
def test_the_lock_of_a_lost_holder_stays_held(mpi, implementation, case, loss):
    assert mpi.recovers(5, "window_locks", case, env={"LOSS": loss}).lines == ["done"] * 4


# Rules: WIN-4
@pytest.mark.parametrize("case, ranks", [("a_target_has_freed_its_window", 3),
                                         ("a_target_frees_its_window_under_waiters", 4)])
def test_nobody_waits_for_a_rank_that_has_freed_the_window(mpi, transport, case, ranks):
    assert mpi.recovers(ranks, "window_faults", case).lines == ["done"] * (ranks - 1)


# Rules: WIN-11
def test_the_memory_of_a_freed_window_is_left_alone(mpi, transport):
    assert mpi.recovers(3, "window_messages", "freed_memory_is_left_alone").lines == ["done"] * 2


# Rules: WIN-11
def test_detached_memory_is_left_alone(mpi, transport):
    mpi.passes(2, "window_messages", "detached_memory_is_left_alone")


# Rules: WIN-5
def test_a_request_may_outlive_its_window(mpi, transport):
    assert mpi.recovers(2, "window_faults", "requests_outlive_their_window").lines == ["done"]


# Rules: RECOVER-8
def test_a_revocation_strands_nobody_in_a_new_window_or_file(mpi, transport):
    assert mpi.recovers(4, "window_faults", "constructors_meet_revocations").lines == ["done"] * 4


# Rules: WIN-6
def test_an_operation_reaches_only_what_the_target_exposes(mpi, implementation):
    mpi.passes(3, "window_ranges", "a_dynamic_window_checks_every_byte", "attachments_may_be_empty_or_overlap",
               "products_do_not_wrap")


# Rules: WIN-6
@pytest.mark.parametrize("table_limit", ["2", "3"])
def test_parts_may_differ_with_a_table_and_without(mpi, table_limit):
    mpi.passes(3, "window_ranges", "parts_may_differ", "the_null_rank_names_one_part_for_all",
               env={"EXEUNT_WINDOW_TABLE_LIMIT": table_limit})


# Rules: WIN-6
def test_long_operations_travel_as_messages(mpi, transport):
    mpi.passes(3, "window_messages", "each_epoch_completes_them", "a_short_accumulation_does_not_overtake_a_long_one",
               "values_that_straddle_frames_accumulate_whole", "a_refused_one_leaves_the_next_intact",
               "a_flush_may_go_with_its_put", "an_unlock_stays_behind_a_put_to_oneself")


@pytest.mark.parametrize("ranks", [3, 5])
def test_a_fence_orders_the_operations_of_different_origins(mpi, ranks):
    mpi.recovers(ranks, "window_messages", "a_fence_orders_the_operations_of_different_origins",
                 options=["--inject", "delay rank=0 to=1 by=2ms at=MPI_Win_fence messages=application"])


def test_locks_work_after_a_fence_has_failed(mpi):
    assert mpi.recovers(3, "window_messages", "locks_work_after_a_fence_has_failed").lines == ["done"] * 2


def test_a_post_and_a_completion_wake_a_sleeper(mpi):
    mpi.passes(2, "window_locks", "a_post_and_a_completion_wake_a_sleeper", env={"FLAVOR": "allocate"})


def test_one_variable_may_be_operand_and_result(mpi):
    mpi.passes(2, "window_locks", "one_variable_may_be_operand_and_result", env={"FLAVOR": "allocate"})


def test_bytes_accumulate_as_unsigned_integers(mpi, implementation):
    mpi.passes(3, "window_ranges", "bytes_accumulate_as_unsigned_integers")


def test_a_query_for_the_null_rank_gives_the_first_part(mpi, transport):
    mpi.passes(3, "window_ranges", "the_null_rank_names_one_part_for_all")


# Rules: WIN-7
def test_a_bad_size_at_one_rank_is_an_error_at_all(mpi, transport):
    mpi.passes(3, "window_ranges", "one_rank_has_a_bad_size")


# Rules: WIN-7
@pytest.mark.unsanitized
def test_a_limit_at_one_rank_is_named_at_all(mpi, transport):
    mpi.passes(3, "window_limits", "limits_are_named")


# Rules: WIN-8
@pytest.mark.unsanitized
def test_undumpable_ranks_share_memory(mpi, transport):
    mpi.passes(3, "window_limits", "give_up_ptrace_rights", "share_memory")


# Rules: WIN-8, CLEAN-1
@pytest.mark.unsanitized
@pytest.mark.parametrize("namespaces", ["--user", "--user --pid --fork --mount-proc"])
def test_ranks_in_their_own_namespaces_share_memory(mpi, transport, namespaces):
    unshare = ["unshare", "--map-current-user", *namespaces.split()]
    if os.geteuid() != 0 and subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make namespaces")
    outcome = mpi.command([mpi.mpiexec, "-n", 3, *unshare, mpi.program("window_limits"), "share_memory"]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def test_windows_work_among_more_ranks_than_get_the_descriptor_at_once(mpi):
    mpi.passes(34, "window_limits", "share_memory", "many_targets_share_the_limit")


# Rules: WIN-9
@pytest.mark.unsanitized
def test_operations_in_flight_take_bounded_memory(mpi, transport):
    mpi.passes(2, "window_limits", "memory_is_bounded", deadline=180)


def test_attachments_take_about_linear_time(mpi, transport):
    mpi.passes(2, "window_limits", "attachments_are_many")


# Rules: WIN-9
def test_a_long_get_needs_no_call_by_the_target(mpi, transport):
    mpi.passes(2, "window_progress")
