"""mpisim as an instrument: its options, its tables and its plot."""

import csv
import io
import math
import re
import statistics
import sys

import pytest


def simulate(mpi, *arguments):
    return mpi.command([mpi.build / "bin/mpisim", *arguments], deadline=200).finish()


def table(text):
    return [{key: float(value) if re.fullmatch(r"[\d.e-]+", value) else value for key, value in row.items()}
            for row in csv.DictReader(io.StringIO(text))]


def measure(mpi, *arguments):
    """The runs and the failures."""
    outcome = simulate(mpi, *arguments, "--failures", "failures.csv")
    assert (outcome.status, outcome.stderr) == (0, "")
    return table(outcome.stdout), table((mpi.folder / "failures.csv").read_text())


# Rules: DETECT-1, DETECT-2
def test_each_combination_is_run_with_each_seed_and_keeps_the_promised_times(mpi):
    options = ["--ranks", "16,40", "--timeout", "200ms,2s", "--launcher", "mpiexec,other", "--seed", 5, "--seeds", 3]
    runs, failures = measure(mpi, *options)
    assert len({(run["ranks"], run["timeout"], run["launcher"], run["seed"]) for run in runs}) == len(failures) == 24
    for run in runs:
        assert run["timeout"] <= run["detect"] <= 1.25 * run["timeout"]
        assert 100e-6 <= run["agree"] < 2e-3 and run["spread"] < 1e-3
        assert (run["unsettled"], run["false_accusations"], run["survivors"]) == (0, 0, run["ranks"] - 1)
    assert measure(mpi, *options)[0] == runs and len({run["detect"] for run in runs}) > 12


def test_with_no_fault_the_traffic_is_that_of_heartbeats(mpi):
    (run,), failures = measure(mpi, "--ranks", 10, "--timeout", "1s", "--inject", "", "--duration", "100s")
    assert (failures, run["detect"], run["rank_seconds"], run["agreement_messages"]) == ([], "", 1000, 0)
    assert run["datagrams"] == pytest.approx(20 * 1000, rel=0.01) and run["datagram_bytes"] == 64 * run["datagrams"]


def test_a_fraction_of_a_percent_is_lost(mpi):
    runs, _ = measure(mpi, "--timeout", "1s", "--inject", "", "--duration", "100s", "--loss", "0,0.5%")
    # A ping that is lost gets no answer.
    assert (runs[0]["datagrams"] - runs[1]["datagrams"]) / 64000 == pytest.approx(0.005, rel=0.3)


def test_live_ranks_are_accused_under_heavy_loss_or_after_a_long_pause(mpi):
    runs, _ = measure(mpi, "--ranks", 16, "--timeout", "200ms", "--loss", "0,70", "--duration", "10s")
    assert runs[0]["false_accusations"] == 0 < runs[1]["false_accusations"] == 15 - runs[1]["survivors"]
    for pause, accused in ("100ms", 0), ("3s", 1):
        (run,), failures = measure(mpi, "--timeout", "1s", "--inject", f"freeze rank=3 time=1s for={pause}")
        assert (run["false_accusations"], failures) == (accused, [])


@pytest.mark.parametrize("shape", [0.7, 1, 3])
def test_the_times_between_failures_have_the_mean_and_the_shape_that_were_asked_for(mpi, shape):
    _, failures = measure(mpi, "--ranks", 4, "--timeout", "1h", "--seeds", 2000,
                          "--inject", f"kill rank=random mtbf=10s shape={shape} count=1")
    times = [failure["time"] for failure in failures]
    scale = 10 / math.gamma(1 + 1 / shape)
    assert statistics.mean(times) == pytest.approx(10, rel=0.1)
    for share in 0.1, 0.5, 0.9:
        quantile = scale * (-math.log(1 - share)) ** (1 / shape)
        assert sum(time < quantile for time in times) / len(times) == pytest.approx(share, abs=0.035)
    assert {failure["first_rank"] for failure in failures} == {0, 1, 2, 3}


def test_a_trace_of_hosts_gives_a_row_for_each(mpi):
    (mpi.folder / "trace").write_text("20,1\n1,3\n")
    (run,), failures = measure(mpi, "--ranks", 30, "--hosts", 8, "--inject", "kill-host host=random trace=trace")
    assert [(failure["time"], failure["first_rank"], failure["rank_count"]) for failure in failures] == [
        (1, 12, 4), (20, 4, 4)]
    assert (run["survivors"], run["unsettled"]) == (22, 0)
    assert run["detect_max"] == max(failure["detect"] for failure in failures)


# Rules: DETECT-1, DETECT-2
@pytest.mark.parametrize("launcher", ["mpiexec", "other"])
def test_a_quorum_round_that_takes_longer_than_the_timeout_accuses_only_the_dead(mpi, launcher):
    timeout, sweep = 0.003, 0.007
    (run,), _ = measure(mpi, "--ranks", 2048, "--timeout", timeout, "--delay", "10us..20us", "--launcher", launcher,
                        "--inject", "freeze rank=1000 time=1ms; freeze rank=7 time=1ms", "--duration", "25ms")
    assert (run["unsettled"], run["false_accusations"]) == (0, 0) and run["detect_max"] < 3 * timeout + 4 * sweep


@pytest.mark.parametrize("arguments, words", [
    (["--ranks", "64,1"], "'1' is not a number from 2"), (["--timeout", "1s,"], "'' is not a time"),
    (["--loss", "nan"], "not a percentage"), (["--delay", "2ms..1ms"], "'1ms' is not a time from 0.002"),
    (["--ranks", 10, "--hosts", 6], "do not fill 6 hosts"), (["--launcher", "srun"], "neither"),
    (["--inject", "kill rank=0 at=MPI_Send"], "has time="), (["--inject", "quit rank=0 time=0"], "has kill"),
    (["--inject", "kill rank=0 mtbf=1s"], "or --duration"), (["--inject", "kill rank=64 time=0"], "from 0 to 63"),
    (["--schedules", 2, "--ranks", 4], "do not go together"), (["--seeds", 2, "--events", "log"], "one run"),
    (["--csv", "/dev/full"], "cannot write /dev/full")])
def test_bad_usage_is_refused(mpi, arguments, words):
    outcome = simulate(mpi, *arguments)
    assert (outcome.status, outcome.stdout) == (2, "") and words in outcome.stderr


@pytest.mark.unsanitized
def test_the_plot_has_a_line_for_each_loss_and_a_point_for_each_timeout(mpi):
    def plot(command):
        return mpi.command(["sh", "-c", f'{command} | "$0" "$1" plot.svg', sys.executable,
                            mpi.build / "bin/mpisim-plot"], env={"MPLCONFIGDIR": str(mpi.folder)}).finish()
    assert plot("mpisim --ranks 16 --timeout 250ms,750ms --loss 0,65 --duration 10s --seeds 2").status == 0
    texts = re.findall("<!-- (.*) -->", (mpi.folder / "plot.svg").read_text())
    assert {"loss 0%", "loss 65%"} < set(texts) and texts.count("0.25 s") == texts.count("0.75 s") == 2
    outcome = plot("printf 'a,b\\n1,2\\n'")
    assert outcome.status == 1 and "not mpisim's table" in outcome.stderr
