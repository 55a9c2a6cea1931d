"""What mpiexec says and keeps when a job goes on without some of its ranks."""

import re

import pytest

CONTINUE = ["--on-failure", "continue"]
# The PMIx server loses a few strings as it starts, and is never finalized.
PMIX_LEAKS = "{\npmix\nMemcheck:Leak\n...\nobj:*/libpmix.so*\n}\n"


# Rules: VERDICT-12
@pytest.mark.parametrize("ending, text", [("1@abort=7", "aborted with status 7"),
                                          ("1@errabort 1@send=9", "met a fatal error: MPI_Send")])
def test_a_scoped_abort_that_is_survived_gets_one_line(mpi, ending, text):
    outcome = mpi.act(2, f"init return 1@use=self {ending} 0@recv=1 finalize", options=CONTINUE)
    assert (outcome.status, outcome.of(0)) == (0, ["aborted"])
    assert re.fullmatch(rf"mpiexec: rank 1 \(.*\) {text}.*\n", outcome.stderr)


def test_a_scoped_abort_that_nobody_survives_gives_its_status(mpi):
    outcome = mpi.act(2, "init use=self abort=7", options=CONTINUE)
    assert outcome.status == 7 and outcome.stderr.count("aborted with status 7") == 2


@pytest.mark.unsanitized
def test_mpiexec_neither_leaks_nor_touches_freed_memory_when_it_loses_a_rank_and_a_host(mpi):
    """The front end and its local agents are all one program, which valgrind follows through fork."""
    (mpi.folder / "suppressions").write_text(PMIX_LEAKS)
    mpi.prefix = ["valgrind", "-q", "--vgdb=no", "--leak-check=full", "--show-leak-kinds=definite",
                  "--undef-value-errors=no", "--suppressions=suppressions", f"--log-file={mpi.folder}/valgrind.%p"]
    options = [*CONTINUE, "--virtual-hosts", 2, "--failure-timeout", "off",
               "--inject", "kill-host rank=2 at=MPI_Barrier"]
    outcome = mpi.act(4, "init return meet=2 1@raise=9 2@barrier 3@hang recv=1 recv=2 recv=3 finalize",
                      options=options, deadline=120)
    assert outcome.status == 0 and "and its other ranks" in outcome.stderr, outcome.stderr
    logs = [path.read_text() for path in mpi.folder.glob("valgrind.*")]
    # Findings start with "==". The other lines are about system calls that valgrind does not know.
    assert logs and not any(re.search("^==", log, re.M) for log in logs), "".join(logs)
