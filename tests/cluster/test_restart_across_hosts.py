"""--on-failure restart on hosts of their own, which share a folder."""

from test_slurm_preemption import Batch

# Every rank has a writer in a session of its own, which logs the number of its attempt.
SCRIPT = """
read input; echo "$EXEUNT_RANK read $input on $(hostname)"
setsid sh -c 'while :; do echo $EXEUNT_RESTART_COUNT >>writes; sleep 0.02; done' &
"$0"
"""


# Rules: RESTART-8, RESTART-10, RESTART-14
def test_a_host_that_is_cut_off_stops_writing_before_a_spare_takes_over(mpi, cluster):
    job = mpi.command([mpi.mpiexec, "-host", "n1,n2,n3", "--spare-hosts", "1", "--on-failure", "restart",
                       "--failure-timeout", "1s", "sh", "-c", SCRIPT, mpi.program("ring_traffic")], stdin=b"deck\n")
    job.await_output("pid", 2)
    cluster.drop("n1", incoming="", outgoing="")
    job.await_output("pid", 4)
    assert not cluster.job_processes("n1")
    (mpi.folder / "stop").touch()
    outcome = job.finish(orphans=True)
    assert outcome.status == 0 and "host n3 takes over from n1" in outcome.stderr
    assert [line for line in outcome.of(0) if "read" in line] == ["read deck on n1", "read deck on n3"]
    writes = (mpi.folder / "writes").read_text().split()
    assert writes == sorted(writes) and set(writes) == {"0", "1"}


# Rules: RESTART-4, RESTART-7
def test_under_slurm_a_spare_takes_over_and_a_cancellation_reaches_each_rank_once(mpi, slurm):
    (mpi.folder / "rank.sh").write_text("""
        if [ $EXEUNT_RESTART_COUNT = 1 ]; then exec preempted count 15; fi
        if [ $EXEUNT_RANK = 0 ]; then kill -9 $PPID; fi
        sleep 600""")
    batch = Batch(mpi, slurm, "touch hold; exec mpiexec --on-failure restart --spare-hosts 1 -n 2 sh ../rank.sh")
    batch.cancel()
    batch.await_text("saving", 2)
    (batch.folder / "hold").unlink()
    batch.job.finish(orphans=True)
    output = batch.read()
    assert "host n2 takes over from n1" in output and "restart 2" not in output
    assert (output.count("got 15 times 1\n"), output.count("saved")) == (2, 2), output
