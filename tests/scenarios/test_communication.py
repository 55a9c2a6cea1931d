import pytest


@pytest.mark.parametrize("case", [
    "every_size_and_mode", "long_messages_reach_every_kind_of_receive", "matching_follows_the_model",
    "many_received_last_first", "probes_and_cancels", "persistent_and_partitioned", "mistakes_are_named",
    pytest.param("threads", marks=pytest.mark.threads),
    pytest.param("flood_is_held_back", marks=pytest.mark.unsanitized),
    pytest.param("more_than_2_gib", marks=pytest.mark.unsanitized)])
def test_messages(mpi, transport, case):
    mpi.passes(2, "point_to_point", case)


def test_collectives_of_1_to_9_ranks_agree_with_a_model(mpi, transport):
    mpi.passes(9, "collectives", deadline=120)


@pytest.mark.parametrize("ranks, hosts", [(9, 9), (9, 4), (17, 17)])
def test_collectives_across_hosts_agree_with_a_model(mpi, ranks, hosts):
    mpi.passes(ranks, "collectives", options=["--virtual-hosts", hosts], deadline=120)


def test_a_process_that_is_both_neighbours_keeps_its_blocks_apart(mpi, transport):
    mpi.passes(2, "collectives", "follow_a_topology")


def test_topologies(mpi, transport):
    mpi.passes(7, "topologies")


@pytest.mark.threads
def test_requests(mpi, transport):
    mpi.passes(2, "requests")


@pytest.mark.parametrize("case", ["groups_agree_with_a_model", "groups_by_ranges", "every_constructor",
                                  "a_duplicate_keeps_its_messages_apart", "intercommunicators"])
def test_communicators(mpi, transport, case):
    mpi.passes(6, "communicators", case)


def test_shared_memory_ends_at_the_host(mpi):
    mpi.passes(6, "communicators", "shared_memory_ends_at_the_host", options=["--virtual-hosts", 2])


def test_objects_carry_info_attributes_names_and_handlers(mpi):
    mpi.passes(2, "info_attributes_errhandlers")


@pytest.mark.parametrize("case", ["every_flavor_and_epoch", "atomics_lose_nothing", "requests_and_flushes",
                                  "shared_parts_follow_each_other", "target_may_compute", "mistakes"])
def test_windows(mpi, transport, case):
    mpi.passes(3, "windows", case)


@pytest.mark.parametrize("case", ["lock_holder_dies", "fence_partner_dies"])
def test_a_death_in_an_epoch_gives_errors(mpi, transport, case):
    outcome = mpi.run(3, "windows", case, options=["--on-failure", "continue"])
    assert (outcome.status, outcome.stdout) == (0, "freed\n" * 2), outcome.stderr


@pytest.mark.parametrize("case", ["interleaved", "pointers", "external32", "mistakes"])
def test_files(mpi, transport, case):
    mpi.passes(3, "files", case)
    assert not list(mpi.folder.iterdir())


@pytest.mark.parametrize("case", ["every_form_moves_its_block", "a_file_describes_itself",
                                  "a_program_has_its_own_representation", "a_revoked_file_can_be_closed"])
def test_file_forms(mpi, transport, case):
    mpi.passes(3, "file_forms", case)
    assert not list(mpi.folder.iterdir())


# Rules: IO-1, IO-2, IO-3
@pytest.mark.parametrize("fault", ["kill", "abort", "quit"])
@pytest.mark.parametrize("steps", [1, 3, 5])
def test_a_write_that_is_cut_short_spoils_nothing(mpi, fault, steps):
    inject = f"{fault} rank=1 at=mid-collective:{passes_before_second_write(mpi) + steps}"
    (mpi.folder / "data").write_bytes(b"." * (3 << 20))
    outcome = mpi.run(3, "files", "twice", options=["--inject", inject])
    assert "never fired" not in outcome.stderr
    data = (mpi.folder / "data").read_bytes()
    assert data[:1 << 20] == b"aaaabbbbcccc...." * (1 << 16)
    assert all(set(data[(1 << 20) + i:2 << 20:16]) <= {b"AAAABBBBCCCC...."[i], ord(".")} for i in range(16))
    assert data[2 << 20:] == b"." * (1 << 20)
    assert [path.name for path in mpi.folder.iterdir() if path.name != "log"] == ["data"]


def passes_before_second_write(mpi):
    mpi.run(3, "files", "once", options=["--trace-calls", "--events", "log"])
    return next(event["count"] for event in mpi.events("log")
                if event.get("name") == "mid-collective" and event["rank"] == 1)


@pytest.mark.parametrize("case", ["sessions", "attributes", "tools", "errors"])
def test_environment(mpi, case):
    mpi.passes(2, "environment", case)


def test_a_program_runs_with_no_launcher(mpi):
    assert mpi.command([mpi.program("collectives"), "agree_with_the_model"]).finish().status == 0
