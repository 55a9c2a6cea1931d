"""mpiscenario explore: how it judges, groups, shrinks and reports. programs/planted/explored.c has the cases."""

import os
import re

import pytest
from mpiscenario import events, scenario

pytestmark = pytest.mark.unsanitized


def tool(mpi, *words, deadline=240):
    return mpi.command([mpi.build / "bin/mpiscenario", *words], deadline=deadline).finish()


def explore(mpi, case, *options, budget=6):
    return tool(mpi, "explore", "--budget", budget, *options, mpi.program("planted/explored"), *case.split())


def found(mpi):
    return {path.name.removesuffix(scenario.SUFFIX): scenario.load(path)
            for path in mpi.folder.glob("found/*" + scenario.SUFFIX)}


def line_of(source, text):
    number, = (number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return f"{source.name}:{number}"


def test_the_tutorials_flaw_is_found_with_its_line_log_and_timeline(mpi):
    source = mpi.root / "examples/flawed_solver.c"
    search = ["explore", "--budget", 30, "--only", "mid-collective"]
    assert tool(mpi, *search, "--flag=-DMENDED", source).status == 0 and not (mpi.folder / "found").exists()
    outcome = tool(mpi, *search, source)
    assert outcome.status == 1 and len(found(mpi)["hung-1"].faults) == 1
    assert f"in main at {line_of(source, 'MPI_Allreduce(')}" in outcome.stdout
    assert any(event.name == "stuck" for event in events.read(mpi.folder / "found/hung-1.log"))
    assert "<svg" in (mpi.folder / "found/hung-1.html").read_text()
    assert "0 of " in tool(mpi, "run", "found").lines[-1]


@pytest.mark.parametrize("case, words, text", [("endless_calls", "loops without end through", "/* again */"),
                                               ("endless_work", "computes without end after", "MPI_Comm_size(")])
def test_a_loop_without_end_is_a_hang_with_its_line(mpi, case, words, text):
    outcome = explore(mpi, case, "--fail-fast")
    source = mpi.root / "tests/scenarios/programs/planted" / ("explored.c" if case == "endless_calls" else "planted.h")
    assert outcome.status == 1 and re.search(f"{words} .*{line_of(source, text)}", outcome.stdout), outcome.stdout


def test_the_delays_of_a_schedule_do_not_count_against_the_deadline(mpi):
    outcome = tool(mpi, "explore", "--deadline", "500ms", "--budget", 6,
                   mpi.program("planted/order_next_round"), "mended")
    assert outcome.status == 0 and "6 unchanged" in outcome.stdout


def test_a_long_recovery_is_no_hang(mpi):
    outcome = explore(mpi, "long_recovery", budget=2)
    assert outcome.status == 0 and "2 recovered" in outcome.stdout


def test_a_pair_is_cut_down_and_its_finding_replays(mpi):
    outcome = tool(mpi, "explore", "-n", 3, "--only", "Barrier", "run_script", "init", "return", "use=self", "barrier",
                   "1@say=answer", "finalize")
    assert outcome.status == 1 and "all of them" in outcome.stdout
    assert [each.faults for each in found(mpi).values()] == [["kill rank=1 at=MPI_Barrier:1"]]
    assert "-1 answer" in tool(mpi, "run", "found").stdout


def test_no_protocol_point_hangs_or_splits_the_survivors(mpi):
    (mpi.folder / "s.toml").write_text('version = 1\nprogram = "ulfm_recovery"\narguments = ["verdict"]\nranks = 4\n'
                                       'policy = "continue"')
    runs = int(os.environ.get("EXPLORE_RUNS", 120))
    outcome = tool(mpi, "explore", "--real-time", "--only", "^mid-", "--budget", runs, "--deadline", "30s", "s.toml",
                   deadline=180 + runs / 5)
    assert outcome.status == 0 and int(re.search(r"(\d+) recovered", outcome.stdout)[1]) > runs / 3, outcome.stdout


@pytest.mark.parametrize("options", [[], ["--real-time"]])
def test_a_timing_is_no_wrong_answer_although_it_rounds_to_zero_in_clean_runs(mpi, options):
    outcome = explore(mpi, "timing", *options, budget=1)
    assert outcome.status == 0 and "not compared: answer # after * s" in outcome.stdout
    assert "1 recovered" in outcome.stdout


def test_the_answer_beside_a_timing_is_still_compared(mpi):
    outcome = explore(mpi, "timing wrong", "--fail-fast")
    assert outcome.status == 1 and "+answer 3 after * s" in outcome.stdout


@pytest.mark.parametrize("case, template", [("own_clock", "stamp *"), ("late_noise", "lost * ticks")])
def test_numbers_from_outside_the_schedule_are_no_wrong_answer(mpi, case, template):
    outcome = explore(mpi, case)
    assert outcome.status == 0 and f"not compared: {template}" in outcome.stdout


def test_words_that_differ_between_clean_runs_need_the_users_say(mpi):
    outcome = explore(mpi, "random_word")
    assert outcome.status == 2 and re.search("differs between clean runs.*--ignore", outcome.stderr)
    assert explore(mpi, "random_word", "--ignore", "^[a-z]+$").status == 0


def test_a_wrong_file_is_a_wrong_answer_and_replays(mpi):
    outcome = explore(mpi, "files", "--fail-fast")
    assert outcome.status == 1 and "The file run-*.log differs from run to run" in outcome.stdout
    for text in outcome.stdout, tool(mpi, "run", "found").stdout:
        assert re.search(r"the file result \(\+\) differs.*\n *-ranks 4\n *\+ranks 3", text)
        assert "the file stamp" not in text and "the file run-" not in text
    assert explore(mpi, "files", "--ignore-file", "res*").status == 0


@pytest.mark.parametrize("options, status", [
    (["--tolerance", "1e-9"], 1), (["--tolerance", "1e-9", "--absolute-tolerance", "1e-15"], 0)])
def test_real_numbers_may_differ_by_the_tolerance(mpi, options, status):
    assert explore(mpi, "rounding", *options, budget=2).status == status


def test_a_check_judges_in_place_of_the_comparison_and_goes_with_the_finding(mpi):
    (mpi.folder / "my check").write_text('#!/bin/sh\ncmp result "$MPISCENARIO_CLEAN/result" || { echo bad; exit 7; }')
    (mpi.folder / "my check").chmod(0o755)
    assert explore(mpi, "rounding", "--check", "grep -q '^energy 1.0000'", budget=2).status == 0
    assert explore(mpi, "files", "--fail-fast", "--check", "'./my check'").status == 1
    assert re.search("the check returned 7\n.*\n *bad", tool(mpi, "run", "found").stdout)


@pytest.mark.parametrize("options, words", [
    (["--check", "echo no; false"], "must succeed, but the check returned 1\nno"), (["--check", "'"], "quotation"),
    (["--check", " "], "is empty"), (["--check", "true", "--tolerance", "1"], "nothing to ignore or tolerate"),
    (["--tolerance", "nan"], "invalid tolerance"), (["--hosts", "5"], "not from 1 to 4"),
    (["--only", "Nowhere"], "matches 'Nowhere'"), (["--input", "absent"], "inputs has 'absent'")])
def test_a_mistaken_option_is_named(mpi, options, words):
    outcome = explore(mpi, "rounding", *options)
    assert outcome.status == 2 and words in outcome.stderr


def test_a_crash_that_the_job_survives_is_a_finding(mpi):
    outcome = explore(mpi, "crash", "--fail-fast")
    assert outcome.status == 1 and list(found(mpi)) == ["crashed-1"]
    assert "rank 0 crashed, of signal 11" in tool(mpi, "run", "found").stdout


def test_hosts_are_killed_too(mpi):
    outcome = explore(mpi, "buddies", "--hosts", 2, "--fail-fast")
    finding, = found(mpi).values()
    assert outcome.status == 1 and finding.hosts == 2
    assert [fault.split()[0] for fault in finding.faults] == ["kill-host"]


def test_a_programs_own_points_are_places(mpi):
    outcome = explore(mpi, "points", "--only", "halfway", "--fail-fast")
    source = mpi.root / "tests/scenarios/programs/planted/explored.c"
    assert f"point=halfway:1, in points at {line_of(source, 'halfway')}" in outcome.stdout


def test_a_replacement_is_a_target(mpi):
    outcome = explore(mpi, "replaced_twice", "--only", "agree|loading", "--fail-fast", budget=30)
    finding, = found(mpi).values()
    assert outcome.status == 1 and re.fullmatch(r"kill rank=\d replacement=1 .*", finding.faults[1])


def test_a_later_attempt_is_a_target(mpi):
    (mpi.folder / "s.toml").write_text('version = 1\nprogram = "run_script"\nranks = 2\npolicy = "restart"\n'
                                       'arguments = ["init", "barrier", "finalize"]\noptions = ["--max-restarts", "1"]')
    assert tool(mpi, "explore", "--only", "Barrier", "s.toml").status == 1
    finding, = found(mpi).values()
    assert "attempt=1" in finding.faults[1]


def test_copies_of_a_hang_are_one_finding_and_leave_room_for_a_wrong_answer(mpi):
    outcome = explore(mpi, "many_hangs", "--only", "Comm_agree", "--findings", 2, budget=32)
    assert sorted(found(mpi)) == ["hung-1", "wrong-answer-1"] and "hung, in 4 runs" in outcome.stdout


@pytest.mark.parametrize("case, count", [("unseen_call", 2), ("unseen_call noted", 4)])
def test_a_kill_before_a_call_that_nobody_sees_is_skipped_unless_the_rank_writes(mpi, case, count):
    outcome = explore(mpi, case, "-n", 2, "--only", "Comm_size|Comm_agree", budget=20)
    assert "passes 4 places" in outcome.stdout and f"Tried {count} single faults" in outcome.stdout


def test_a_program_that_handles_no_errors_and_sees_no_order_needs_no_search(mpi):
    job = ["run_script", "init", "barrier", "finalize"]
    outcome = tool(mpi, "explore", *job)
    assert outcome.status == 0 and "sets no error handler" in outcome.stdout and "Nothing is left" in outcome.stdout
    outcome = tool(mpi, "explore", "--on-failure", "continue", "--fail-fast", *job)
    assert outcome.status == 1 and list(found(mpi)) == ["aborted-1"]


def test_a_rank_that_polls_for_a_late_one_has_not_hung(mpi):
    outcome = explore(mpi, "polling", budget=12)
    assert outcome.status == 0 and "12 unchanged" in outcome.stdout


def test_a_program_that_fails_under_the_plain_schedule_has_a_finding(mpi):
    outcome = explore(mpi, f"real_time_only {mpi.folder}/received")
    assert outcome.status == 1 and "no fault, and the plain schedule" in outcome.stdout
    assert "status was 3" in tool(mpi, "run", "found").stdout


@pytest.mark.parametrize("case, reason", [("threads", "thread"), ("counted_runs {}/runs", "different calls")])
def test_the_search_says_when_it_falls_back_to_real_time(mpi, case, reason):
    outcome = explore(mpi, case.format(mpi.folder), budget=2)
    assert re.search(f"cannot run deterministically: .*{reason}.*\n.*falls back to real time", outcome.stdout)
    assert "Tried 2 single faults" in outcome.stdout
