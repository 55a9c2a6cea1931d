import sys
from xml.etree import ElementTree

import pytest
from mpiscenario import events, scenario

pytestmark = pytest.mark.unsanitized
HEAD = 'version = 1\nprogram = "run_script"\nranks = 2\n'
QUIET = HEAD + 'arguments = ["init", "say=hi", "barrier", "finalize"]\n'


def tool(mpi, *words, deadline=240):
    return mpi.command([mpi.build / "bin/mpiscenario", *words], deadline=deadline).finish()


def run_text(mpi, text, *words):
    (mpi.folder / "a.scenario.toml").write_bytes(text.encode())
    return tool(mpi, "run", "a.scenario.toml", *words)


@pytest.mark.parametrize("text, words", [
    (HEAD + "rank = 2", "unknown key 'rank'; did you mean ranks?"), (HEAD + "status = 1", "belongs below [expect]"),
    (HEAD + "[expect]\nfaults = []", "belongs above [expect]"), (HEAD + 'policy = "contine"', "did you mean continue"),
    (HEAD + 'hosts = "2"', "must be a whole number"), (HEAD + "arguments = [1]", "a list of strings"),
    (HEAD + "hosts = 3", "not from 1 to 2"), (HEAD + "[expect]\ndeadline = 'soon'", "'soon' is not a time"),
    (HEAD + "schedule = 'plain'", "needs deterministic = true"), (HEAD + "[expect]\ntolerance = -1", "not negative"),
    (HEAD + "=", "line 4"), ("version = 2", "reads version = 1"), ("", "version is missing"),
    ("version = 1\nprogram = 'nowhere'", "'nowhere', which is missing"),
    (HEAD + "faults = ['kil rank=1 time=0']", "did you mean kill?"),
    pytest.param("#" * (2 << 20), "at most 1 MiB", id="huge")])
def test_a_mistake_is_named_with_its_file(mpi, text, words):
    outcome = run_text(mpi, text)
    assert outcome.status == 2 and "a.scenario.toml: " in outcome.stdout and words in outcome.stdout


def test_a_file_from_another_system_reads_the_same(mpi):
    text = "\ufeff" + (QUIET + "\n[expect]  \n\tlines = ['1 hi', '0 hi'] # both").replace("\n", "\r\n")
    assert run_text(mpi, text).status == 0


@pytest.mark.parametrize("text, words", [
    (QUIET + "[expect]\nstatus = 3", "status was 0, not 3"), (QUIET + "[expect]\nlines = ['0 hi']", "+1 hi"),
    (QUIET + "[expect]\nstdout = ['bye']", "lacks 'bye'"), (QUIET + "[expect]\nstderr = ['oh']", "lacks 'oh'"),
    (QUIET + "[expect]\nfailed = [1]", "were [], not [1]"), (QUIET + "[expect.files]\nx = ''", "x is missing"),
    (QUIET + "faults = ['kill rank=0 at=MPI_Bcast']", "never fired"),
    (QUIET + "policy = 'continue'\nfaults = ['kill rank=1 at=MPI_Finalize', 'kill rank=0 at=MPI_Init']\n"
     "[expect]\nsame_output = true", "-0 hi"),
    (HEAD + "arguments = ['init', 'recv=0']\n[expect]\ndeadline = '2s'", "is in MPI_Recv"),
    ("version = 1\nprogram = 'mktemp'", "left /")])
def test_each_expectation_can_fail(mpi, text, words):
    outcome = run_text(mpi, text, "--junit", "junit.xml")
    assert outcome.status == 1 and words in outcome.stdout
    assert words in ElementTree.parse(mpi.folder / "junit.xml").find("testcase/failure").text


def test_a_written_scenario_reads_back(tmp_path):
    original = scenario.Scenario(1, "a b", arguments=['"\\\n', "é😀"], environment={"A.B": "'"},
                                 expect=scenario.Expectations(failed=[], files={"x/y": "z"}))
    (tmp_path / "s").write_text(scenario.dump(original))
    assert scenario.load(tmp_path / "s") == original


def test_the_plugin_collects_a_users_scenarios(mpi):
    (mpi.folder / "good.scenario.toml").write_text(QUIET)
    (mpi.folder / "bad.scenario.toml").write_text(QUIET + "[expect]\nstatus = 1")
    environment = {"PYTHONPATH": tool(mpi, "python-path").stdout.strip(), "PYTEST_ADDOPTS": ""}
    outcome = mpi.command([sys.executable, "-B", "-m", "pytest", "-p", "mpiscenario.plugin"], env=environment).finish()
    assert "1 failed, 1 passed" in outcome.stdout and "status was 0, not 1" in outcome.stdout


def test_a_fault_by_call_count_has_one_outcome_in_100_runs(mpi):
    options = ["--on-failure", "continue", "--inject", "kill rank=2 at=MPI_Allreduce:3"]
    outcomes = [mpi.run(4, "ulfm_recovery", "loop", options=options, env={"ROUNDS": "6"}) for _ in range(100)]
    assert len({(outcome.status, outcome.stdout) for outcome in outcomes}) == 1


def test_a_fault_is_logged_with_the_time_at_which_it_fired(mpi):
    mpi.act(1, "init sum sum", options=["--events", "log", "--inject",
                                        "freeze-launcher at=MPI_Allreduce for=200ms; quit rank=0 at=MPI_Allreduce:2"])
    assert [event.name for event in events.read(mpi.folder / "log") if event.name in ("fault", "quit")] == [
        "fault", "fault", "quit"]


@pytest.mark.parametrize("text, words", [
    ("", "no event log"), ("[]\n", "log:1: this line is no event"),
    ('{"time":0,"event":"log","format":"exeunt-events","version":9}\n', "has version 9")])
def test_the_timeline_refuses_other_files(mpi, text, words):
    (mpi.folder / "log").write_text(text)
    outcome = tool(mpi, "timeline", "log")
    assert outcome.status == 2 and words in outcome.stderr
