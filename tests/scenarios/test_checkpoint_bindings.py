"""Checkpoints from Fortran and from Python."""

import pytest
from test_python_module import start

pytestmark = pytest.mark.unsanitized

KILLED_AFTER_STEP_2 = ["--on-failure", "restart", "--checkpoint-every", "0",
                       "--inject", "kill rank=0 after=MPIX_Checkpoint_save:3"]


@pytest.mark.parametrize("binding", ["f08", "mpi"])
def test_a_fortran_program_goes_on_after_a_restart(mpi, binding):
    outcome = mpi.run(1, "fortran_checkpoints", binding, options=KILLED_AFTER_STEP_2)
    assert (outcome.status, outcome.lines[-2:]) == (0, ["T 2", "192"]), outcome.stderr


def test_a_python_program_goes_on_after_a_restart(mpi):
    outcome = start(mpi, 2, """
        import array
        size = exeunt.checkpoint_size(world, "trail é")
        step, trail = array.array("i", [0]), bytearray(size or 0)
        exeunt.checkpoint_protect("step", step)
        exeunt.checkpoint_protect("trail é", trail)
        found = exeunt.checkpoint_restore(world)
        print(rank, found, size, step[0])
        while step[0] < 4:
            if exeunt.checkpoint_due(world):
                exeunt.checkpoint_save(world)
            trail = trail + b"%d" % (step[0] + rank)
            exeunt.checkpoint_protect("trail é", trail)
            step[0] += 1
        print(rank, trail.decode())
    """, options=KILLED_AFTER_STEP_2).finish()
    assert outcome.status == 0, outcome.stderr
    assert outcome.of(0) == ["False None 0", "True 2 2", "0123"] and outcome.of(1)[-1] == "1234"


def test_python_refuses_what_a_restore_could_not_fill(mpi):
    outcome = start(mpi, 1, """
        kept = bytearray(8)
        exeunt.checkpoint_protect("kept", kept)
        for attempt in [lambda: exeunt.checkpoint_protect("a", 7), lambda: exeunt.checkpoint_protect("a", b"fixed"),
                        lambda: exeunt.checkpoint_protect("a", memoryview(kept)[::2]),
                        lambda: exeunt.checkpoint_protect("a", (ctypes.py_object * 2)()),
                        lambda: exeunt.checkpoint_protect("a\\0b", kept), lambda: exeunt.checkpoint_protect("", kept),
                        lambda: kept.extend(bytes(1000))]:
            try:
                attempt()
            except Exception as error:
                print(type(error).__name__)
    """).finish()
    assert outcome.lines == ["TypeError", "TypeError", "ValueError", "TypeError", "ValueError", "Error", "BufferError"]
