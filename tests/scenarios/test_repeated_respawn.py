import pytest


# Rules: RECOVER-7
@pytest.mark.unsanitized
def test_a_dead_child_whose_communicators_are_freed_is_forgotten(mpi):
    heap_bytes, descriptors = map(int, mpi.recovers(1, "repeated_respawn", deadline=120).stdout.split())
    # The control plane remembers a death for a minute, in some 400 bytes. tests/c/test_node_history.c shows them go.
    assert heap_bytes < 600 and descriptors <= 0
