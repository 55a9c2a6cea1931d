"""What an adapter needs beyond the tests that every provider runs."""

import pytest

VERBS = ["--transport", "ofi", "--provider", "verbs", "--interface", "ib0"]


# Rules: NET-6
def test_pinned_memory_does_not_grow_with_each_peer_and_registrations_are_kept(mpi):
    outcome = mpi.passes(4, "fabric_traffic", "count_pinned", options=VERBS, deadline=300)
    pinned = {when: int(kibibytes) for when, kibibytes in map(str.split, outcome.of(0))}
    assert 0 < pinned["one"] and pinned["all"] - pinned["one"] < 68  # one receive
    assert pinned["long"] - pinned["all"] >= 3 * 1024


# Rules: NET-7
def test_a_buffer_whose_pages_are_replaced_is_registered_again(mpi):
    mpi.passes(2, "fabric_traffic", "remap_buffers", options=VERBS, deadline=300)


# Rules: LIMIT-1, NET-6
@pytest.mark.parametrize("kibibytes, is_enough", [(512, False), (4096, True)])
def test_the_limit_on_locked_memory_is_named_or_kept_to(mpi, kibibytes, is_enough):
    mpi.prefix = ["setpriv", "--bounding-set=-ipc_lock", "prlimit", f"--memlock={kibibytes * 1024}"]
    outcome = mpi.run(2, "fabric_traffic", "rounds", options=VERBS, deadline=300)
    if is_enough:
        assert (outcome.status, outcome.stderr) == (0, "")
    else:
        assert outcome.status != 0 and "ulimit -l, is 512 KiB" in outcome.stderr, outcome.stderr
