"""mpiscenario timeline, with its page in Chromium."""

import json
import os
import re
import shutil

import pytest
from mpiscenario import events, log_summary
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    options = webdriver.ChromeOptions()
    options.ignore_local_proxy_environment_variables()
    for argument in ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                     "--disable-background-networking", "--disable-component-update", "--window-size=1200,1000",
                     "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
                     f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.set_page_load_timeout(60)
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent.trim())", selector)

    def click(self, selector, text):
        self.all(selector)[self.texts(selector).index(text)].click()

    def place_of(self, selector):
        return float(self.all(selector)[0].get_attribute("cx"))


@pytest.fixture
def draw(mpi, browser):
    def open_page(*options):
        assert mpi.command(["mpiscenario", "timeline", "log", *options]).finish().status == 0
        browser.get((mpi.folder / "log.html").as_uri())
        return Page(browser)
    yield open_page
    assert browser.get_log("browser") == []


def write_log(mpi, lines):
    header = {"time": 0, "event": "log", "format": "exeunt-events", "version": 1}
    (mpi.folder / "log").write_text("".join(json.dumps(line) + "\n" for line in [header, *lines]))


def line(time, event, rank=None, **fields):
    return {"time": time, "event": event, **({} if rank is None else {"rank": rank}), **fields}


def test_a_recovery_is_timed_and_names_stay_text(mpi, draw):
    mpi.run(4, "ulfm_recovery", "loop", options=["--on-failure", "continue", "--events", "log", "--inject",
                                                 "kill rank=2 at=MPI_Allreduce:9"])
    markup = "</script></title></svg><img src=x>"
    log = (mpi.folder / "log").read_text().replace("kill rank", markup)
    (mpi.folder / "log").write_text(log + '{"time": 1, "eve')
    page = draw("--trace", "trace.json")
    assert page.texts("h1") == ["The job succeeded after 1 incident"] and not page.all("img")
    cause, *times = page.texts("#incidents td")
    assert cause.startswith(f"rank 2: {markup}") and markup in page.texts("circle.fault")[0]
    assert len(times) == 4 and all(re.fullmatch(r"[\d.]+ .?s", time) for time in times)
    assert len(page.all("rect.life")) == 4
    phases = [event["ph"] for event in json.loads((mpi.folder / "trace.json").read_text())["traceEvents"]]
    assert phases.count("M") == 5 and phases.count("X") > 100


def test_a_job_that_hung_after_a_shrink_has_not_recovered(mpi, draw):
    mpi.act(3, "init return barrier revoke shrink 0@recv=1 1@recv=0 finalize", options=[
        "--on-failure", "continue", "--events", "log", "--inject", "kill rank=2 at=MPI_Barrier"])
    page = draw()
    assert page.texts("h1") == ["The job hung in a deadlock"]
    assert page.texts("#incidents td")[-1].startswith("Not recovered: the job did not finish. The ranks went on after")
    assert page.texts("#stuck td:first-child") == ["rank 0", "rank 1"]
    assert [state.startswith("is in MPI_Recv") for state in page.texts("text.stuck")] == [True, True]


def test_a_lost_host_is_one_incident(mpi, draw):
    mpi.act(6, "init return barrier barrier revoke shrink finalize", options=[
        "--virtual-hosts", "3", "--on-failure", "continue", "--events", "log", "--inject",
        "kill-host rank=2 at=MPI_Barrier:2"])
    page = draw()
    assert page.texts("#incidents td:first-child") == ["host host1, with ranks 2–3: kill-host rank=2 at=MPI_Barrier:2"]
    assert page.texts("text.failed") == ["rank 2, host1, failed", "rank 3, host1, failed"]
    assert len(page.all("line.host-lost")) == 1 and len(page.all("line.host-border")) == 2


def test_restarts_checkpoints_and_phases_are_drawn_and_the_reader_can_zoom(mpi, draw, browser):
    write_log(mpi, [
        line(0, "start", 0, host="a"), line(1, "point", 0, name="read"), line(2, "point", 0, name="solve"),
        line(3, "save-start", 0), line(4, "saved", 0, value=1), line(5, "fault", 0, fault="kill"),
        line(5.1, "exit", 0, orderly=False), line(5.2, "restart", count=1, first_world=1, text="it died"),
        line(5.5, "initialized", 0, world=1), line(6, "restore-start", 0, world=1),
        line(7, "restored", 0, world=1, value=1), line(10, "verdict", status=0)])
    page = draw()
    assert page.texts("rect.phase") == ["read, from 1 s for 1 s", "solve, from 2 s for 3.1 s"]
    assert page.texts("rect.checkpoint") == ["save 1, from 3 s for 1 s", "restore 1, from 6 s for 1 s"]
    assert page.texts("line.restart") == ["Restart 1 at 5.2 s, as world 1: it died"]
    assert page.texts("#incidents td")[-1] == "500 ms"

    second = page.place_of("circle.fault") - page.place_of("circle.checkpoint")
    page.click("button", "Zoom in")
    assert page.place_of("circle.fault") - page.place_of("circle.checkpoint") == pytest.approx(2 * second)
    page.click("button", "Whole job")
    webdriver.ActionChains(browser).click_and_hold(page.all("circle.checkpoint")[1]).move_by_offset(
        int(second), 0).release().perform()
    assert not page.all("circle.fault") and "7.4 s" in page.texts("#axis text")


def test_a_thousand_ranks_fit_the_window_and_each_can_be_reached(mpi, draw, browser):
    lost = range(304, 312)
    others = [rank for rank in range(1024) if rank not in lost]
    write_log(mpi, [
        *(line(0, "start", rank, host=f"node{rank // 8}") for rank in range(1024)), line(1, "host-lost", host="node38"),
        *(line(1, "exit", rank, how="host-lost", orderly=False) for rank in lost),
        *(line(1 + rank / 1e4, "learn-failure", rank, subject=[0, dead]) for rank in others for dead in lost),
        *(line(9, "stuck", rank, why="timeout", state="is computing" if rank == 700 else "is in MPI_Barrier")
          for rank in others), line(9, "verdict", status=124)])
    page = draw()
    assert page.texts("#incidents td:first-child") == ["host node38, with ranks 304–311: lost"]
    assert page.texts("#stuck td:first-child") == ["rank 700", "ranks 0–303, 312–699, 701–1023"]
    assert page.texts("text.name") == ["ranks 0–303, 38 hosts", "ranks 304–311, node38, failed",
                                       "ranks 312–699, 49 hosts", "rank 700, node87", "ranks 701–1023, 41 hosts"]
    assert browser.execute_script("return document.body.scrollHeight < innerHeight")
    for name in ("ranks 0–303, 38 hosts", "ranks 24–47, 3 hosts", "ranks 32–39, node4"):
        page.click("text.name", name)
    assert "rank 37, node4" in page.texts("text.name")
    boxes = [each.rect for each in page.all("text.name")]
    assert all(upper["y"] + upper["height"] <= lower["y"] for upper, lower in zip(boxes, boxes[1:]))


def test_a_log_of_the_simulator_is_drawn(mpi, draw):
    mpi.command([mpi.build / "bin/mpisim", "--seed", 3, "--events", "log"]).finish()
    assert draw().all("circle.fault")


def test_a_log_with_no_event_is_drawn(mpi, draw):
    write_log(mpi, [])
    assert draw().texts("h1") == ["The log does not say how the job ended"]


def test_an_exit_that_mpiexec_heard_of_last_is_dated_by_the_first_news():
    incident, = log_summary.incidents([
        events.Event(1, "learn-failure", (0, 0), (0, 1), None, {}), events.Event(2, "shrink", (0, 0), None, None, {}),
        events.Event(3, "exit", (0, 1), None, None, {"orderly": False})], 2)
    assert (incident.cause.time, incident.detected, incident.resumed) == (1, 1, 2)


def test_a_fault_that_each_rank_of_a_host_logs_is_one_incident_each_time(mpi):
    write_log(mpi, [*(line(0, "start", rank, host="a") for rank in (0, 1)),
                    *(line(time + rank / 10, "fault", rank, number=1, host="a", whole_host=True)
                      for time in (1, 2) for rank in (0, 1))])
    found = log_summary.incidents(events.read(mpi.folder / "log"), 9)
    assert [(each.cause.time, each.host, len(each.victims)) for each in found] == [(1, "a", 2), (2, "a", 2)]
