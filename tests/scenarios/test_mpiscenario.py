import json
import os
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
from mpiscenario import events, log_summary, scenario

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


def test_explore_finds_the_flaw_of_the_tutorial_and_not_in_the_mended_solver(mpi):
    source = mpi.root / "examples/flawed_solver.c"
    search = ["explore", "--budget", 160, "--findings", 1, "--only", "mid-collective"]
    assert tool(mpi, *search, "--flag=-DMENDED", source).status == 0 and not (mpi.folder / "found").exists()
    assert tool(mpi, *search, "--deadline", "1s", source).status == 1
    found, = (mpi.folder / "found").iterdir()
    assert len(scenario.load(found).faults) == 1


def test_explore_cuts_a_pair_down_and_its_findings_replay(mpi):
    outcome = tool(mpi, "explore", "-n", 3, "--only", "Barrier", "run_script", "init", "return", "use=self", "barrier",
                   "1@say=answer", "finalize")
    assert outcome.status == 1 and "all of them" in outcome.stdout
    found, = (mpi.folder / "found").iterdir()
    assert scenario.load(found).faults == ["kill rank=1 at=MPI_Barrier:1"]
    assert "-1 answer" in tool(mpi, "run", "found").stdout


def test_no_protocol_point_hangs_or_splits_the_survivors(mpi):
    (mpi.folder / "s.toml").write_text('version = 1\nprogram = "ulfm_recovery"\narguments = ["verdict"]\nranks = 4\n'
                                       'policy = "continue"')
    runs = int(os.environ.get("EXPLORE_RUNS", 300))
    outcome = tool(mpi, "explore", "--only", "^mid-", "--budget", runs, "--deadline", "30s", "s.toml",
                   deadline=180 + runs / 5)
    assert outcome.status == 0 and re.search(r" \d{3,} recovered", outcome.stdout), outcome.stdout


def test_a_fault_by_call_count_has_one_outcome_in_100_runs(mpi):
    options = ["--on-failure", "continue", "--inject", "kill rank=2 at=MPI_Allreduce:3"]
    outcomes = [mpi.run(4, "ulfm_recovery", "loop", options=options, env={"ROUNDS": "6"}) for _ in range(100)]
    assert len({(outcome.status, outcome.stdout) for outcome in outcomes}) == 1


def render(mpi, page):
    """The document as Chromium has built it. Its helpers outlive it briefly, and it litters its own folders."""
    command = [shutil.which("chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
               "--disable-background-networking", "--disable-component-update", "--disable-sync",
               "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={mpi.folder}/profile",
               *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", (mpi.folder / page).as_uri()]
    with mpi.command(command) as browser:
        return browser.await_output("</html>")


def test_the_timeline_shows_a_recovery_and_keeps_names_as_text(mpi):
    mpi.run(4, "ulfm_recovery", "loop", options=["--on-failure", "continue", "--events", "log", "--inject",
                                                 "kill rank=2 at=MPI_Allreduce:9"])
    log = (mpi.folder / "log").read_text().replace("kill rank", "</title></svg><img src=x>")
    (mpi.folder / "log").write_text(log + '{"time": 1, "eve')
    assert tool(mpi, "timeline", "log", "--trace", "trace.json").status == 0
    page = render(mpi, "log.html")
    assert "<img" not in page and "&lt;img src=x&gt;" in page
    assert re.search(r"rank 2: .*(<td>[\d.]+ .?s\s*</td>){4}", page) and page.count('<rect class="life"') == 8
    phases = [event["ph"] for event in json.loads((mpi.folder / "trace.json").read_text())["traceEvents"]]
    assert phases.count("M") == 5 and phases.count("X") > 100


def test_a_fault_is_logged_with_the_time_at_which_it_fired(mpi):
    mpi.act(1, "init sum sum", options=["--events", "log", "--inject",
                                        "freeze-launcher at=MPI_Allreduce for=200ms; quit rank=0 at=MPI_Allreduce:2"])
    assert [event.name for event in events.read(mpi.folder / "log") if event.name in ("fault", "quit")] == [
        "fault", "fault", "quit"]


def test_an_exit_that_mpiexec_heard_of_last_is_dated_by_the_first_news():
    incident, = log_summary.incidents([
        events.Event(1, "learn-failure", (0, 0), (0, 1), None, {}), events.Event(2, "shrink", (0, 0), None, None, {}),
        events.Event(3, "exit", (0, 1), None, None, {"orderly": False})], 2)
    assert (incident.cause.time, incident.detected, incident.recovered) == (1, 1, 2)


def test_the_timeline_takes_a_log_of_the_simulator(mpi):
    mpi.command([mpi.build / "bin/mpisim", "--seed", 3, "--events", "log"]).finish()
    assert tool(mpi, "timeline", "log", "-o", "page.html").status == 0
    assert '<circle class="fault"' in render(mpi, "page.html")


@pytest.mark.parametrize("text, words", [
    ("", "no event log"), ("[]\n", "log:1: this line is no event"),
    ('{"time":0,"event":"log","format":"exeunt-events","version":9}\n', "has version 9")])
def test_the_timeline_refuses_other_files(mpi, text, words):
    (mpi.folder / "log").write_text(text)
    outcome = tool(mpi, "timeline", "log")
    assert outcome.status == 2 and words in outcome.stderr
