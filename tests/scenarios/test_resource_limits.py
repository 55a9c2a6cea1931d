"""Jobs that reach the system's limits. test_failing_system_calls.py has the failures of single calls."""

import re

import pytest

pytestmark = pytest.mark.unsanitized  # the sanitizers need vast mappings, and threads of their own

KIB, MIB = 1 << 10, 1 << 20


def set_limit(mpi, name, value):
    mpi.prefix = ["prlimit", f"--{name}={value}"]


# Rules: LIMIT-1, LIMIT-8
def test_init_names_the_limit_on_threads(mpi):
    outcome = mpi.run(2, "resource_limits", "put_to_a_busy_target", env={"FORBID_THREADS": "1"})
    assert outcome.status == 1
    assert re.search(r"MPI_Init.*cannot start a thread.*ulimit -u, is 1\)", outcome.stderr), outcome.stderr


# Rules: LIMIT-8
def test_passive_target_access_needs_no_new_thread(mpi, transport):
    mpi.passes(2, "resource_limits", "forbid_threads", "put_to_a_busy_target")


# Rules: LIMIT-1, LIMIT-8
def test_a_termination_handler_that_cannot_run_is_reported(mpi):
    outcome = mpi.run(2, "resource_limits", "forbid_threads", "run_a_handler")
    assert outcome.status == 0
    assert re.search(r"termination handler.*ulimit -u, is 1\)", outcome.stderr), outcome.stderr


# Rules: LIMIT-9
@pytest.mark.parametrize("stack", [256 * KIB, 4 * MIB + 8 * KIB, 1 << 44],
                         ids=["small", "filled by thread-local data", "huge"])
def test_the_threads_of_the_library_work_with_any_stack_limit(mpi, transport, stack):
    set_limit(mpi, "stack", stack)
    outcome = mpi.passes(2, "resource_limits", "put_to_a_busy_target", "run_a_handler", env={"HANDLER_KIB": "1024"})
    assert outcome.lines == ["the handler has used 1024 KiB"]


# Rules: LIMIT-9
def test_a_termination_handler_gets_the_stack_that_the_limit_allows(mpi):
    set_limit(mpi, "stack", 32 * MIB)
    outcome = mpi.passes(2, "resource_limits", "run_a_handler", env={"HANDLER_KIB": "30000"})
    assert outcome.lines == ["the handler has used 30000 KiB"]


# Rules: LIMIT-1, LIMIT-4
@pytest.mark.parametrize("case, flag", [("alltoall_without_address_space", "v"), ("alltoall_without_data", "d"),
                                        ("alltoall_without_locked_memory", "l")])
def test_a_lack_of_memory_names_its_limit(mpi, case, flag):
    set_limit(mpi, "memlock", MIB)
    [error] = mpi.passes(1, "resource_limits", case).of(0)
    assert re.search(rf"MPI_ERR_NO_MEM.*cannot allocate \d+ bytes.*ulimit -{flag}, is \d+ KiB", error)


# Rules: LIMIT-1
@pytest.mark.parametrize("case", ["write_a_large_file", "allocate_a_large_window"])
def test_the_limit_on_file_size_is_named(mpi, case):
    set_limit(mpi, "fsize", 16 * MIB)
    outcome = mpi.passes(2, "resource_limits", "ignore_the_file_size_signal", case)
    assert all(f"ulimit -f, is {16 * MIB} bytes" in line for line in outcome.lines) and len(outcome.lines) == 2


# Rules: LIMIT-1
def test_a_limit_on_file_size_that_is_too_low_for_shared_memory_is_named(mpi):
    set_limit(mpi, "fsize", 16 * KIB)
    outcome = mpi.run(2, "resource_limits", "put_to_a_busy_target")
    assert outcome.status == 1 and f"ulimit -f, is {16 * KIB} bytes" in outcome.stderr, outcome.stderr


# Rules: LIMIT-1
def test_init_names_the_limit_on_descriptors_at_whichever_step_it_is_reached(mpi):
    for spare in range(100):
        outcome = mpi.run(1, "resource_limits", "forbid_threads", env={"SPARE_DESCRIPTORS": str(spare)})
        if outcome.status == 0:
            break
        assert re.search(r"MPI_Init.*ulimit -n, is \d+\)", outcome.stderr), (spare, outcome.stderr)
    assert 3 < spare < 99 and outcome.stderr == ""


# Rules: LIMIT-5
def test_the_reserve_fills_again_when_memory_is_freed(mpi):
    mpi.passes(1, "resource_limits", "run_out_of_memory_again_and_again")


# Rules: LIMIT-1, LIMIT-6
def test_a_rank_that_uses_up_the_reserve_fails_with_a_verdict_that_names_the_cause(mpi):
    outcome = mpi.run(2, "resource_limits", "use_up_the_reserve", options=["--on-failure", "continue"])
    assert outcome.status == 0 and "MPIX_ERR_PROC_FAILED" in outcome.of(0)[0]
    assert re.fullmatch(r"mpiexec: rank 1 .* cannot allocate \d+ bytes.*ulimit -v, is \d+ KiB\)\n", outcome.stderr)
    assert mpi.run(2, "resource_limits", "use_up_the_reserve").status == 1
