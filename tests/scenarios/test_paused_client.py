def test_a_connect_that_was_answered_while_its_process_was_stopped_does_not_time_out(mpi):
    mpi.passes(2, "paused_client", options=["--failure-timeout", "off"])
