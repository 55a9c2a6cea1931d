"""One rank's memory in a world of stand-ins; see tests/c/large_world/launcher.c. With LARGE_WORLD_SIZES, a list of
powers of two, and pytest's -s, it prints the figures of docs/memory.md."""

import os

import pytest

pytestmark = pytest.mark.unsanitized  # the sanitizer's memory would be measured

SIZES = [int(word) for word in os.environ.get("LARGE_WORLD_SIZES", "131072").split()]
SMALL_SIZE = 256
QUIT_STATUS = 7
LIMIT_KIB = 2048


def measure(mpi, size, case, env):
    """The first word of each line, with its numbers."""
    outcome = mpi.command([mpi.build / "tests/large_world_launcher", size, mpi.program("large_world"), case],
                          env={"EXEUNT_FAILURE_TIMEOUT": "off", "EXEUNT_TRANSPORT": "auto", "EXEUNT_PROVIDER": "tcp",
                               **env}).finish()
    assert (outcome.status, outcome.stderr) == (QUIT_STATUS, ""), outcome.stdout + outcome.stderr
    figures = {name: [int(number) for number in numbers]
               for name, *numbers in map(str.split, outcome.stdout.splitlines())}
    print(size, env, figures)
    return figures


def check_growth(small, large, size, steps):
    """Neither the peak, with the pages of the table that the rank has read, nor its own memory may grow."""
    if size <= 131072:
        for step in steps:
            assert all(more - less < LIMIT_KIB for more, less in zip(large[step], small[step])), (step, large, small)


# Rules: LIMIT-13, LIMIT-14
@pytest.mark.parametrize("size", SIZES)
def test_groups_communicators_splits_and_a_quit_take_little_memory(mpi, size):
    small, large = (measure(mpi, ranks, "constructors_and_a_quit", {}) for ranks in (SMALL_SIZE, size))
    check_growth(small, large, size, ["init", "groups", "messages", "split_type", "split", "quit"])
    assert large["scope"] == [0, size // 2]
    assert large["table"][0] * 1024 < 16 * size


@pytest.mark.parametrize("size", SIZES)
def test_ranks_that_take_the_hosts_in_turns_share_a_larger_table(mpi, size):
    large = measure(mpi, size, "constructors_and_a_quit", {"CYCLIC": "1"})
    assert large["table"][0] * 1024 < 40 * size
    assert size > 131072 or large["quit"][1] - large["init"][1] < LIMIT_KIB


# Rules: LIMIT-14
@pytest.mark.parametrize("size", SIZES)
def test_a_lost_host_and_a_claimed_quit_take_little_memory(mpi, size):
    env = {"LOSE_HOST": "1", "EXEUNT_ON_FAILURE": "continue"}
    small, large = (measure(mpi, ranks, "a_lost_host", env) for ranks in (2 * SMALL_SIZE, size))
    check_growth(small, large, size, ["failure", "quit"])
