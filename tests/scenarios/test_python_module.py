"""The Python module `exeunt`, in jobs whose ranks use a stand-in for mpi4py."""

import dbm.dumb
import gzip
import os
import shelve
import subprocess
import sys
import tarfile
import textwrap
import zipfile

import pytest

# An interpreter that was built without the sanitizer cannot load a library that has it.
pytestmark = pytest.mark.unsanitized

# Like mpi4py, it keeps the GIL in short calls, releases it in those that block, and finalizes MPI after the
# interpreter's shutdown.
PRELUDE = """
import atexit, ctypes, os, sys, threading, time
import exeunt

blocking, short = ctypes.CDLL("libmpi_abi.so.1"), ctypes.PyDLL("libmpi_abi.so.1")

class Comm:
    def __init__(self, handle):
        self.handle = handle

    def rank(self):
        rank = ctypes.c_int()
        short.MPI_Comm_rank(ctypes.c_void_p(self.handle), ctypes.byref(rank))
        return rank.value

    def barrier(self):
        return blocking.MPI_Barrier(ctypes.c_void_p(self.handle))

null, world, alone = Comm(0x100), Comm(0x101), Comm(0x102)
blocking.MPI_Init_thread(None, None, int(os.environ["THREAD_LEVEL"]), ctypes.byref(ctypes.c_int()))
for comm in world, alone:
    blocking.MPI_Comm_set_errhandler(ctypes.c_void_p(comm.handle), ctypes.c_void_p(0x143))  # MPI_ERRORS_RETURN
ctypes.pythonapi.Py_AtExit(blocking.MPI_Finalize)
rank = world.rank()

def hang():
    threading.Event().wait()

def until(condition):
    while not condition():
        time.sleep(0.002)
"""
FUNNELED, MULTIPLE = 1024, 4096


def start(mpi, ranks, script, options=(), prefix=None, level=MULTIPLE):
    prefix = prefix or mpi.build
    (mpi.folder / "rank.py").write_text(PRELUDE + textwrap.dedent(script))
    environment = {"PYTHONPATH": str(prefix / "lib/exeunt/python"), "PYTHONUNBUFFERED": "", "THREAD_LEVEL": str(level)}
    python = os.environ.get("TEST_PYTHON", sys.executable)
    # With this grace, a slow machine does not cut a handler short.
    return mpi.command([prefix / "bin/mpiexec", "--grace", "30", *options, "-n", ranks, python, "-B", "rank.py"],
                       env=environment)


def run(mpi, ranks, script, status=0, **how):
    outcome = start(mpi, ranks, script, **how).finish()
    assert outcome.status == status, outcome.stderr
    assert status != 0 or outcome.stderr == ""
    return outcome


def text(mpi, name):
    return (mpi.folder / name).read_text()


@pytest.mark.parametrize("status", [0, 7])
def test_a_quit_runs_atexit_handlers_and_then_flushes_files_but_does_not_unwind(mpi, status):
    outcome = run(mpi, 2, f"""
        if rank == 0:
            with open("result", "w") as result:
                atexit.register(result.write, " older")
                atexit.register(result.write, " newer")
                result.write("answer")
                print("no newline", end="")
                try:
                    exeunt.quit(world, {status})
                finally:
                    result.write(" unwound")
        world.barrier()
    """, status)
    assert (outcome.lines, text(mpi, "result")) == (["no newline"], "answer newer older")


def test_a_quit_completes_compressed_files_and_archives(mpi):
    run(mpi, 1, """
        import dbm.dumb, gc, gzip, io, shelve, tarfile, zipfile
        compressed = gzip.open("text.gz", "wt")
        compressed.write("compressed")
        gc.freeze()
        archive = zipfile.ZipFile("archive.zip", "w")
        member = io.TextIOWrapper(archive.open("member", "w"))
        member.write("zipped")
        stream = tarfile.open(fileobj=open("stream.tgz", "wb"), mode="w|gz")
        stream.add("rank.py")
        shelf = shelve.Shelf(dbm.dumb.open("shelf"), writeback=True)
        shelf["best"] = []
        shelf["best"].append(42)
        detached = io.TextIOWrapper(io.BytesIO())
        detached.detach()
        exeunt.quit(world)
    """)
    assert gzip.decompress((mpi.folder / "text.gz").read_bytes()) == b"compressed"
    with zipfile.ZipFile(mpi.folder / "archive.zip") as archive, tarfile.open(mpi.folder / "stream.tgz") as stream:
        assert (archive.read("member"), stream.getnames()) == (b"zipped", ["rank.py"])
    with shelve.Shelf(dbm.dumb.open(str(mpi.folder / "shelf"))) as shelf:
        assert shelf["best"] == [42]


def test_a_quit_whose_result_cannot_be_written_is_no_success(mpi):
    outcome = run(mpi, 2, """
        if rank == 0:
            files = [open(name, "w") for name in ("before", "/dev/full", "after")]
            for file in files:
                file.write("answer")
            exeunt.quit(world)
        hang()
    """, status=120)
    assert "/dev/full" in outcome.stderr and "No space left on device" in outcome.stderr
    assert text(mpi, "before") == text(mpi, "after") == "answer"


def test_the_others_are_told_before_the_atexit_handlers_run(mpi):
    run(mpi, 2, """
        exeunt.set_termination_handler(lambda termination: os.mkdir("told"))
        world.barrier()
        if rank == 0:
            atexit.register(os.mkdir, "finished")
            atexit.register(until, lambda: os.path.exists("told"))
            exeunt.quit(world)
        hang()
    """)
    assert (mpi.folder / "finished").exists()


@pytest.mark.parametrize("main, level", [("world.barrier()", FUNNELED), ("while True: pass", MULTIPLE),
                                         ("while True: world.rank()", MULTIPLE), ("in_atexit.wait()", MULTIPLE)],
                         ids=["blocks", "computes", "enters_mpi_with_the_gil", "ends"])
def test_a_daemon_thread_quits_while_the_main_thread(mpi, main, level):
    run(mpi, 2, f"""
        in_atexit = threading.Event()

        def save():
            in_atexit.set()
            if {main.endswith("wait()")}:
                until(lambda: not threading.main_thread().is_alive())
            for _ in range(100):
                time.sleep(0.001)  # lets the main thread have the GIL
            result.write("saved")

        if rank == 1:
            hang()
        result = open("result", "w")
        atexit.register(save)
        threading.Thread(target=exeunt.quit, args=[world], daemon=True).start()
        {main}
    """, level=level)
    assert text(mpi, "result") == "saved"


def test_a_quit_waits_for_no_thread_or_child_but_an_atexit_handler_may_join_one(mpi):
    outcome = run(mpi, 1, """
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        processes = ProcessPoolExecutor(1)
        processes.submit(os.getpid).result()
        threading.Thread(target=hang).start()
        threading.Thread(target=open(os.pipe()[0]).read).start()
        stop = threading.Event()
        writer = threading.Thread(target=lambda: stop.wait() and print("joined"))
        writer.start()
        atexit.register(writer.join)
        atexit.register(stop.set)
        ThreadPoolExecutor().submit(exeunt.quit, world).result()
    """)
    assert outcome.lines == ["joined"]


def test_of_several_threads_that_quit_at_once_one_runs_the_handlers(mpi):
    outcome = run(mpi, 1, """
        atexit.register(print, "handler")
        together = threading.Barrier(4)
        for _ in range(4):
            threading.Thread(target=lambda: (together.wait(), exeunt.quit(world))).start()
    """)
    assert outcome.lines == ["handler"]


@pytest.mark.parametrize("end, status", [("exeunt.quit(world, 3)", 3), ("pass", 5)])
def test_a_quit_from_an_atexit_handler_runs_no_handler_twice(mpi, end, status):
    run(mpi, 2, f"""
        if rank == 1:
            hang()
        result = open("result", "w")
        atexit.register(exeunt.quit, world, 5)
        atexit.register(result.write, "once")
        {end}
    """, status)
    assert text(mpi, "result") == "once"


def test_a_rank_that_quits_alone_may_finalize_in_a_handler_and_the_others_go_on(mpi):
    outcome = run(mpi, 2, """
        if rank == 0:
            atexit.register(lambda: print("finalized", blocking.MPI_Finalize()))
            exeunt.quit(alone)
        print("barrier failed", world.barrier() != 0)
    """)
    assert sorted(outcome.lines) == ["barrier failed True", "finalized 0"]


def test_quit_all_ends_every_rank_and_keeps_the_result(mpi):
    run(mpi, 3, """
        if rank == 1:
            result = open("result", "w")
            atexit.register(result.write, "answer")
            exeunt.quit_all(9)
        hang()
    """, status=9)
    assert text(mpi, "result") == "answer"


def test_of_several_ranks_and_threads_that_claim_one_writes_and_the_others_run_their_handlers(mpi):
    run(mpi, 3, """
        def finish():
            exeunt.claim(world)
            result = open("result", "a")
            print(rank, file=result)
            exeunt.quit(world)

        try:
            exeunt.claim(null)
        except exeunt.Error:
            exeunt.set_termination_handler(lambda why: os.mkdir(f"told{rank}"))
        os.mkdir(f"ready{rank}")
        until(lambda: all(os.path.exists(f"ready{other}") for other in range(3)))
        threading.Thread(target=finish).start()
        finish()
    """)
    told = [path.name.removeprefix("told") for path in mpi.folder.glob("told*")]
    assert len(told) == 2 and sorted(told + text(mpi, "result").split()) == ["0", "1", "2"]


def test_a_winner_that_raises_is_replaced_by_the_next_caller(mpi):
    outcome = start(mpi, 2, """
        if rank == 1:
            until(lambda: os.path.exists("won"))
        exeunt.claim(world)
        if rank == 0:
            os.mkdir("won")
            raise ValueError("no answer after all")
        print("answer")
        exeunt.quit(world)
    """, options=["--on-failure", "continue"]).finish()
    assert outcome.lines == ["answer"] and "no answer after all" in outcome.stderr


def test_files_are_flushed_although_an_atexit_handler_is_abandoned(mpi):
    outcome = run(mpi, 2, """
        if rank == 0:
            result = open("result", "w")
            result.write("answer")
            atexit.register(world.barrier)
            exeunt.quit(world, 3)
        hang()
    """, status=3, options=["--quit-handlers", "abandon"])
    assert text(mpi, "result") == "answer" and "abandoned in MPI_Barrier" in outcome.stderr


def test_a_bad_argument_raises_and_the_program_goes_on(mpi):
    outcome = run(mpi, 1, """
        import types

        def attempt(function, *arguments):
            try:
                function(*arguments)
            except Exception as error:
                print(type(error).__name__, getattr(error, "error_code", "-"), error)

        atexit.register(print, "handler")
        attempt(exeunt.quit, null)
        attempt(exeunt.quit, 0)
        attempt(exeunt.quit, world, "done")
        attempt(exeunt.quit, world, 2 ** 32)
        attempt(exeunt.set_termination_handler, 1)
        sys.modules["mpi4py.MPI"] = types.SimpleNamespace(COMM_WORLD=Comm(0x44000000))
        attempt(exeunt.quit, Comm(0x44000000))
    """)
    expected = [("Error", "omm"), ("TypeError", "comm must"), ("TypeError", "status must"), ("OverflowError", "C int"),
                ("TypeError", "callable"), ("RuntimeError", "standard MPI ABI"), ("handler", "")]
    assert len(outcome.lines) == len(expected), outcome.stdout
    for line, (first_word, words) in zip(outcome.lines, expected):
        assert line.startswith(first_word) and words in line


@pytest.mark.parametrize("end, status, told", [("exeunt.quit(world, 4)", 4, "QUIT 0 4"),
                                               ("blocking.MPI_Abort(ctypes.c_void_p(0x101), 6)", 6, "ABORT 0 6"),
                                               ("os.kill(os.getpid(), 9)", 137, "FAILURE 0 137")])
def test_a_termination_handler_runs_while_the_main_thread_computes_or_blocks(mpi, end, status, told):
    run(mpi, 3, f"""
        state = open(f"state{{rank}}", "w")
        exeunt.set_termination_handler(lambda why: state.write(f"{{why.cause.name}} {{why.origin}} {{why.status}}"))
        os.mkdir(f"ready{{rank}}")
        if rank == 0:
            until(lambda: os.path.exists("ready1") and os.path.exists("ready2"))
            {end}
        while rank == 1:
            pass
        blocking.MPI_Probe(1, 0, ctypes.c_void_p(world.handle), None)
    """, status)
    assert [text(mpi, f"state{rank}") for rank in range(3)] == ["", told, told]


def test_terminated_ranks_keep_their_output_and_run_no_atexit_handler(mpi):
    outcome = run(mpi, 4, """
        if rank == 0:
            until(lambda: all(os.path.exists(f"ready{other}") for other in (1, 2, 3)))
            exeunt.quit(world, 3)
        atexit.register(print, "atexit")
        if rank == 2:
            exeunt.set_termination_handler(lambda why: print("removed"))
            exeunt.set_termination_handler(None)
        if rank == 3:
            exeunt.set_termination_handler(lambda why: 1 / 0)
        print(f"<{rank}>", end="")
        os.mkdir(f"ready{rank}")
        hang()
    """, status=3)
    assert sorted(outcome.stdout.replace("\n", "").replace("><", "> <").split()) == ["<1>", "<2>", "<3>"]
    assert "ZeroDivisionError" in outcome.stderr


def test_a_rank_that_keeps_the_gil_loses_no_whole_line(mpi):
    outcome = run(mpi, 2, """
        if rank == 0:
            until(lambda: os.path.exists("ready"))
            exeunt.quit(world)
        print("whole line")
        libc = ctypes.PyDLL(None)
        libc.mkdir(b"ready", 0o700)
        libc.pause()
    """, options=["--grace", "0.2"])
    assert outcome.lines == ["whole line"]


def test_the_end_of_the_main_thread_does_not_cut_a_termination_handler_short(mpi):
    run(mpi, 2, """
        def save(why):
            started.set()
            until(lambda: not threading.main_thread().is_alive())
            for _ in range(100):
                time.sleep(0.001)  # lets the main thread have the GIL
            os.mkdir("saved")

        if rank == 0:
            until(lambda: os.path.exists("ready"))
            exeunt.quit(world)
        started = threading.Event()
        exeunt.set_termination_handler(save)
        os.mkdir("ready")
        started.wait()
    """)
    assert (mpi.folder / "saved").exists()


def test_a_rank_that_is_terminated_after_its_interpreter_has_shut_down_does_not_crash(mpi):
    outcome = run(mpi, 2, """
        if rank == 0:
            until(lambda: os.path.exists("shut down"))
            exeunt.quit(world)
        exeunt.set_termination_handler(lambda why: print("too late"))
        print("ended", end="")

        class Last:
            def __del__(self, mkdir=os.mkdir):
                mkdir("shut down")

        last = Last()
    """, options=["--grace", "100"])
    assert outcome.lines == ["ended"]


def test_all_ranks_see_a_warning_at_the_same_step(mpi):
    outcome = run(mpi, 3, """
        import signal
        for step in range(10):
            if rank == 1 and step == 4:
                signal.raise_signal(signal.SIGUSR1)
            if exeunt.termination_pending(world) is True:
                break
        print(step)
    """, options=["--warn-signal", "USR1"])
    assert outcome.lines == ["4"] * 3


def test_sigterm_to_mpiexec_runs_the_termination_handlers(mpi):
    job = start(mpi, 2, """
        exeunt.set_termination_handler(lambda why: print(why.cause.name, why.origin, why.status))
        print("ready")
        while rank == 0:
            pass
        hang()
    """)
    job.await_output("ready", 2)
    job.process.terminate()
    outcome = job.finish()
    assert (outcome.status, outcome.lines) == (143, ["ready"] * 2 + ["RUNTIME None 143"] * 2)


def test_the_module_works_from_a_prefix_that_was_moved(mpi):
    subprocess.run(["cmake", "--install", mpi.build, "--prefix", "first"], check=True, cwd=mpi.folder, timeout=120,
                   stdout=subprocess.DEVNULL)
    prefix = (mpi.folder / "first").rename(mpi.folder / "moved")
    outcome = run(mpi, 1, """
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libmpi_abi" in line})
        exeunt.quit(world)
    """, prefix=prefix)
    assert outcome.lines == [str(prefix / "lib/libmpi_abi.so.1")]
    assert (prefix / "lib/exeunt/python/exeunt/py.typed").exists()


# Rules: REPLACE-1, REPLACE-2
def test_a_dead_rank_is_replaced(mpi):
    outcome = start(mpi, 3, """
        Comm.fromhandle = classmethod(lambda cls, handle: cls(handle))
        comm = exeunt.get_repaired(world)
        is_new = comm is not None
        if not is_new:
            if rank == 1:
                os.kill(os.getpid(), 9)
            comm = exeunt.replace(world)
        assert comm.barrier() == 0
        print(comm.rank(), is_new)
        """, options=["--on-failure", "continue"]).finish()
    assert (outcome.status, sorted(outcome.lines)) == (0, ["0 False", "1 True", "2 False"]), outcome.stderr
