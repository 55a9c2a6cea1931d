"""The simulation of tests/c/test_deadlock_simulation.c must notice a detector that is wrong, or blind."""

import subprocess

import pytest

WRONG, BLIND = "has gone on", "was not found"


@pytest.mark.unsanitized  # it links a plain build of its own
@pytest.mark.parametrize("name, right, flawed, promise", [
    ("wait_graph.c", "&& !is_channel_empty(rank, peer, other)", "&& false", WRONG),
    ("wait_graph.c", "node->kind == BLOCKED_ANY_OF && true_children > 0", "false", WRONG),
    ("wait_graph.c", "node->kind == BLOCKED_COLLECTIVE && !rank->deadlock.is_silent", "false", WRONG),
    ("wait_graph.c", "report->survives_errors && view->can_any_rank_act", "false", WRONG),
    ("wait_graph.c", "return !view->finalize_holdout;", "return true;", BLIND),
    ("deadlock_detector.c", "(job, BLOCKED_CONFIRMED)", "(job, BLOCKED_REPORTED)", WRONG),
], ids=["frames_in_flight", "any_of", "background_collective", "revocation", "finalize", "second_round"])
def test_a_planted_bug_is_caught(mpi, name, right, flawed, promise):
    source = (mpi.root / "src/launcher/policy" / name).read_text()
    assert right in source
    (mpi.folder / "flawed.c").write_text(source.replace(right, flawed))
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-I{mpi.root}/src", "-o", "flawed", "flawed.c",
                    mpi.root / "tests/c/test_deadlock_simulation.c", mpi.build / "src/launcher/libexeunt_launcher.a",
                    mpi.build / "src/base/libexeunt_base.a", "-lsodium"], cwd=mpi.folder, check=True)
    outcome = mpi.command([mpi.folder / "flawed", 100000]).finish()
    assert outcome.status == 1 and promise in outcome.stdout
