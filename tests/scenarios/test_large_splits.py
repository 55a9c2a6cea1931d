"""Above 32 members a split goes through a tree."""

import pytest


@pytest.mark.parametrize("ranks, hosts", [(6, 2), (35, 1)])
def test_splits_and_graphs_agree_with_a_model(mpi, ranks, hosts):
    mpi.passes(ranks, "large_splits", "all_agree_with_a_model", options=["--virtual-hosts", hosts],
               env={"HOSTS": str(hosts)})


@pytest.mark.unsanitized
def test_they_do_across_so_many_hosts_that_the_table_of_addresses_is_mapped(mpi):
    mpi.passes(36, "large_splits", "all_agree_with_a_model", env={"HOSTS": "18"},
               options=["--virtual-hosts", 18, "--failure-timeout", "off"])


def test_a_split_that_lacks_a_member_fails_at_every_other(mpi):
    mpi.recovers(34, "large_splits", "every_survivor_gets_an_error")
