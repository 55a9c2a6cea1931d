"""One to three ranks, agents or hosts of a checkpointed job are killed or frozen at random moments. RESTART_RUNS is the
number of runs."""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

RANKS, STEPS = 4, 12
LAYOUTS = [[], ["--virtual-hosts", "4"], ["--virtual-hosts", "4", "--spare-hosts", "2"],
           ["--virtual-hosts", "5", "--spare-hosts", "1"]]
PROGRAM = "restart_random_failures"


def draw_injected_fault(draw, has_hosts, has_folder, is_first):
    """Inside a save, a restore or a write to the folder, which a moment in time would seldom hit."""
    points = ["mid-save", "mid-commit", *(["mid-folder-write"] if has_folder else [])]
    places = [f"{point}:{draw.randint(1, STEPS // 2)}" for point in points]
    if not is_first:
        places += ["mid-restore"] * 2
    action = draw.choice(["kill", "freeze", *(["kill-host"] if has_hosts else [])])
    return f"{action} rank={draw.randrange(RANKS)} at={draw.choice(places)}"


def list_hosts(job):
    """For each host, the pids of its watchdog, its agent and its ranks."""
    children, watchdogs = {}, []
    for pid in job.processes():
        try:
            name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
        except OSError:
            continue
        children.setdefault(int(rest.split()[1]), []).append(pid)
        if name == "exeunt-watchdog":
            watchdogs.append(pid)
    return [(watchdog, agent, children.get(agent, []))
            for watchdog in sorted(watchdogs) for agent in children.get(watchdog, [])]


def deal_signal(mpi, job, draw, has_hosts):
    kind = draw.choice(["rank", *(["agent", "host"] if has_hosts else [])])
    number = draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
    place, victims = draw.random(), []

    def find_victims():
        for watchdog, agent, ranks in list_hosts(job):
            victims.extend({"rank": [[rank] for rank in ranks], "agent": [[agent]],
                            "host": [[watchdog, agent, *ranks]]}[kind])
        return victims or job.process.poll() is not None
    mpi.until(find_victims)
    for pid in victims[int(place * len(victims))] if victims else []:
        mpi.kill(pid, number)
    return f"{number.name} to a {kind}"


def await_moment(mpi, job, draw, is_first):
    """After some saves; or, for a later fault, at once or as the next attempt starts."""
    moment = draw.choice(["saves"] if is_first else ["saves", "at once", "restart"])
    saves, restarts = job.stdout.count("saved"), job.stderr.count("mpiexec: restart")
    wanted = saves + draw.randint(1, RANKS * STEPS // 2)

    def has_come():
        has_restarted = moment == "restart" and job.stderr.count("mpiexec: restart") > restarts
        return has_restarted or job.stdout.count("saved") >= wanted or job.process.poll() is not None
    if moment != "at once":
        mpi.until(has_come)
    time.sleep(draw.uniform(0, 0.01))  # the random moment itself


@pytest.fixture(scope="module")
def known_answers():
    return set()


@pytest.fixture
def undisturbed_answer(mpi, known_answers):
    if not known_answers:
        (mpi.folder / "finish").touch()
        known_answers.add(mpi.passes(RANKS, PROGRAM, STEPS).of(0)[-1])
        (mpi.folder / "finish").unlink()
    return next(iter(known_answers))


def check_no_checkpoint_was_lost(outcome):
    last_saved = 0
    for word, step in (line.split() for line in outcome.of(0)):
        assert word != "begins" or int(step) >= last_saved, outcome.stderr
        last_saved = int(step) if word == "saved" else last_saved


# Rules: RESTART-1, RESTART-7, RESTART-12, SAVE-5
@pytest.mark.parametrize("seed", range(int(os.environ.get("RESTART_RUNS", 3))))
def test_random_failures_leave_the_answer_as_it_is(mpi, undisturbed_answer, seed):
    draw = random.Random(seed)
    hosts, has_folder, count = draw.choice(LAYOUTS), draw.random() < 0.5, draw.randint(1, 3)
    injected = [draw_injected_fault(draw, hosts, has_folder, i == 0) for i in range(draw.randint(0, count))]
    # A loaded machine can make a live rank seem silent, which costs a restart more.
    options = ["--on-failure", "restart", "--failure-timeout", "1s", "--max-restarts", "10", "--events", "log", *hosts,
               *(["--checkpoint-dir", "saved"] if has_folder else []), "--inject", ";".join(injected)]
    job = mpi.start(RANKS, PROGRAM, STEPS, options=options, deadline=120)
    dealt = []
    for i in range(count - len(injected)):
        await_moment(mpi, job, draw, i == 0)
        dealt.append(deal_signal(mpi, job, draw, hosts))
    (mpi.folder / "finish").touch()
    outcome = job.finish()
    print(options, dealt, outcome.stderr, sep="\n")

    assert outcome.status == 0 and [outcome.of(rank)[-1] for rank in range(RANKS)] == [undisturbed_answer] * RANKS
    assert not re.search("check failed|Sanitizer|died of signal (?!9 )", outcome.stderr)
    log = mpi.events("log")
    # A host that has no rank is lost with no restart.
    assert any(each["event"] in ("restart", "host-lost") for each in log)
    if sum(each["event"] == "host-lost" for each in log) <= 1:
        check_no_checkpoint_was_lost(outcome)
    assert set(os.listdir(mpi.folder)) <= {"finish", "log", "saved"}
