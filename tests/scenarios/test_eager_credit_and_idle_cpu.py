def test_unexpected_messages_return_their_credit(mpi, transport):
    mpi.passes(2, "eager_credit_and_idle_cpu", "unexpected_messages_return_their_credit")


def test_waiting_threads_all_fall_asleep(mpi, transport):
    mpi.passes(2, "eager_credit_and_idle_cpu", "waiting_threads_all_fall_asleep")
