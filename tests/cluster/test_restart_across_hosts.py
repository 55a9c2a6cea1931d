"""--on-failure restart when a host is cut off, while its processes can still write to the shared folder."""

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
