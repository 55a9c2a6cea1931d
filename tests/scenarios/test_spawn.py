import pytest

CONTINUE = ["--on-failure", "continue"]


# Rules: FINAL-3
@pytest.mark.parametrize("hosts", [1, 3])
def test_three_generations_wait_for_each_other(mpi, transport, hosts):
    mpi.passes(2, "spawn_connect", "three_generations", options=["--virtual-hosts", hosts])


# Rules: QUIT-5
def test_a_quit_reaches_every_connected_world(mpi, transport):
    mpi.passes(2, "spawn_connect", "grandchild_quits")


# Rules: FINAL-4, VERDICT-14
@pytest.mark.parametrize("ending, status", [("exit", 1), ("quit", 0)])
def test_a_disconnected_child_ends_alone(mpi, ending, status):
    job = mpi.start(1, "spawn_connect", "child_leaves", env={"ENDING": ending}, options=["--events", "log"])
    mpi.until(lambda: (mpi.folder / "log").exists() and (mpi.folder / "log").read_text().count('"exit"') == 2)
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stdout) == (status, "the parent finishes\n")
    assert outcome.stderr.count("\n") == status


@pytest.mark.parametrize("ending, status", [("exit", 1), ("quit", 0)])
def test_parents_that_are_still_disconnecting_neither_end_nor_wait(mpi, ending, status):
    (mpi.folder / "go").touch()
    for _ in range(40):
        outcome = mpi.run(3, "spawn_connect", "child_leaves", env={"ENDING": ending},
                          options=["--failure-timeout", "off"])
        assert (outcome.status, outcome.stdout) == (status, "the parent finishes\n" * 3)


# Rules: FINAL-5
@pytest.mark.unsanitized
def test_a_long_wait_for_another_world_is_explained(mpi):
    job = mpi.start(1, "spawn_connect", "child_lingers")
    mpi.until(lambda: "MPI_Comm_disconnect" in job.stderr)
    assert job.stdout == ""
    (mpi.folder / "go").touch()
    assert job.finish().status == 0


# Rules: FINAL-6
def test_finalize_may_wait_for_its_own_world_only(mpi):
    job = mpi.start(1, "spawn_connect", "child_lingers", options=["--finalize", "world"])
    job.await_output("finalized 0")
    (mpi.folder / "go").touch()
    assert job.finish().status == 0


def test_the_parent_hears_of_a_childs_death(mpi, transport):
    assert mpi.run(1, "spawn_connect", "child_dies", options=CONTINUE).status == 0
    assert mpi.run(1, "spawn_connect", "child_dies").status == 137


@pytest.mark.parametrize("case", ["missing_program", "names_and_ports"])
def test_spawn_and_connect_case(mpi, transport, case):
    mpi.passes(2, "spawn_connect", case)


@pytest.mark.parametrize("env", [{"EXEUNT_CONNECT_TIMEOUT": "100ms"}, {"HINT": "1"}], ids=["setting", "hint"])
def test_a_connect_that_nobody_accepts_gives_up_and_can_be_repeated(mpi, transport, env):
    mpi.passes(2, "spawn_connect", "nobody_accepts", env=env)


def test_a_client_that_died_waiting_does_not_use_up_an_accept(mpi, transport):
    outcome = mpi.run(3, "spawn_connect", "a_client_dies_waiting", options=CONTINUE)
    assert outcome.status == 0 and outcome.lines.count("met") == 2


@pytest.mark.parametrize("timeout", ["1us", "30us"])
def test_a_client_that_gives_up_is_never_accepted(mpi, transport, timeout):
    mpi.passes(2, "spawn_connect", "giving_up_races_with_accepting", env={"EXEUNT_CONNECT_TIMEOUT": timeout})


@pytest.mark.unsanitized
def test_a_farm_of_500_workers_has_flat_memory(mpi):
    mpi.passes(1, "spawn_connect", "farm", env={"WORKERS": "500"}, deadline=120)


@pytest.mark.unsanitized
def test_a_rank_is_replaced_50_times_in_a_full_job(mpi):
    outcome = mpi.run(3, "spawn_connect", "replacement", options=[*CONTINUE, "-host", "localhost:3"])
    assert (outcome.status, outcome.stdout) == (0, "whole\n" * 3) and outcome.stderr.count("died") == 50


def test_a_process_with_no_launcher_can_spawn_and_join(mpi):
    for case in ("farm", "join"):
        outcome = mpi.command([mpi.program("spawn_connect"), case], env={"WORKERS": "3"}).finish(orphans=True)
        assert (outcome.status, outcome.stderr) == (0, "")


def test_a_quit_reaches_a_connected_job(mpi, transport):
    server = mpi.start(3, "spawn_connect", "two_jobs")
    mpi.passes(2, "spawn_connect", "two_jobs", "1", env={"PORT": server.await_output("\n")})
    assert server.finish().status == 0
