"""The explorer against the ten programs of programs/planted, each of which has one bug.

EXPLORE_RUNS is the budget for each mended form, and PLAIN_RUNS the number of ordinary runs of each order bug."""

import os
import re

import pytest
from mpiscenario import scenario

pytestmark = pytest.mark.unsanitized
# How each goes wrong, with how many faults, and a text in the source line that its finding must name.
BUGS = {"order_early_drain": ("wrong answer", 0, "MPI_Iprobe("),
        "order_mixed_halves": ("aborted", 0, "MPI_Recv(result"),
        "order_next_round": ("wrong answer", 0, "MPI_Recv("),
        "order_overtaken_setting": ("wrong answer", 0, "MPI_Waitany("),
        "order_stolen_message": ("hung", 0, "monitor, report_tag"),
        "recovery_counted_twice": ("wrong answer", 1, "MPIX_Comm_agree("),
        "recovery_no_revoke": ("hung", 1, "MPI_Recv("),
        "recovery_second_failure": ("wrong answer|hung", 2, "MPI_Bcast("),
        "recovery_stale_survivors": ("wrong answer", 1, "MPI_Allreduce(|MPIX_Checkpoint_save("),
        "recovery_unprotected_state": ("wrong answer", 1, "MPI_Allreduce(|MPI_Finalize(|MPIX_Checkpoint_save(")}


def tool(mpi, *words):
    return mpi.command([mpi.build / "bin/mpiscenario", *words], deadline=600).finish()


def named_lines(mpi, text):
    folder = mpi.root / "tests/scenarios/programs/planted"
    return "\n".join((folder / name).read_text().splitlines()[int(number) - 1]
                     for name, number in re.findall(r" at (\w+\.[ch]):(\d+)", text))


@pytest.mark.parametrize("name", BUGS)
def test_the_bug_is_found_with_the_defaults_and_replays(mpi, name):
    kind, fault_count, call = BUGS[name]
    # The search is that of the defaults, up to its first bad run.
    outcome = tool(mpi, "explore", "--fail-fast", mpi.program(f"planted/{name}"))
    assert outcome.status == 1 and re.search(rf"\(replays 3 of 3\): ({kind})", outcome.stdout), outcome.stdout
    assert any(text in named_lines(mpi, outcome.stdout) for text in call.split("|")), outcome.stdout
    path, = mpi.folder.glob("found/*" + scenario.SUFFIX)
    assert len(scenario.load(path).faults) == fault_count
    assert len(re.findall(r" ms late", outcome.stdout)) == (0 if fault_count else 1)
    assert tool(mpi, "run", path).status == 1
    path.write_text(path.read_text().replace("[expect]", "arguments = ['mended']\n[expect]"))
    replay = tool(mpi, "run", path)
    assert replay.status == 0, replay.stdout


@pytest.mark.parametrize("name", BUGS)
def test_the_mended_form_has_no_finding(mpi, name):
    outcome = tool(mpi, "explore", "--budget", os.environ.get("EXPLORE_RUNS", 100), mpi.program(f"planted/{name}"),
                   "mended")
    assert outcome.status == 0, outcome.stdout
    assert re.search(r"\d\d (unchanged|recovered)|other schedules cannot differ", outcome.stdout), outcome.stdout


@pytest.mark.skipif("PLAIN_RUNS" not in os.environ, reason="it measures, and needs PLAIN_RUNS and a quiet machine")
@pytest.mark.parametrize("name", [name for name in BUGS if name.startswith("order")])
def test_ordinary_runs_show_an_order_bug_in_under_1_of_100(mpi, name):
    runs = int(os.environ["PLAIN_RUNS"])
    right = mpi.passes(4, f"planted/{name}", "mended").stdout
    outcomes = [mpi.run(4, f"planted/{name}") for _ in range(runs)]
    assert sum((outcome.status, outcome.stdout) != (0, right) for outcome in outcomes) < runs / 100
