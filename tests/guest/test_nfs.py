"""Files on NFS, of which each rank has its own cache."""

import pytest


# Rules: IO-7
def test_two_writes_to_one_page_both_reach_the_server(nfs):
    nfs.passes(2, "file_consistency", "writes_to_one_page_are_both_kept")
    assert (nfs.on_server / "page").read_text() == "AAAABBBB".ljust(4096, ".")


# Rules: IO-7
@pytest.mark.parametrize("case", [
    "a_rank_reads_its_own_collective_write", "a_reader_sees_another_opening_after_a_sync", "atomic_mode_needs_no_sync",
    "every_rank_sees_a_new_size", "a_name_that_was_missing_is_found", "a_replaced_file_is_not_opened"])
def test_consistency(nfs, case):
    nfs.passes(2, "file_consistency", case)


@pytest.mark.parametrize("program, case", [("files", "pointers"), ("files", "external32"),
                                           ("file_forms", "every_form_moves_its_block")])
def test_every_kind_of_access(nfs, program, case):
    nfs.passes(3, program, case)
