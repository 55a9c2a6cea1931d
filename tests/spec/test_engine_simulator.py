"""Real engines over a simulated network; see tests/c/engine_simulator/simulation.h."""

import re
import subprocess

import pytest


def simulate(mpi, program, seeds):
    return mpi.command([program, 1, seeds], deadline=200).finish()


def test_the_engines_keep_the_rules_of_the_model(mpi):
    assert simulate(mpi, mpi.build / "tests/engine_simulator", 200).stdout == "200 seeds passed\n"


@pytest.mark.unsanitized  # it links a plain build of its own
@pytest.mark.parametrize("name, right, wrong, complaint", [
    ("send_eager.c", "peer->queue || ", "", "order|rejected"),
    ("send_eager.c", "peer->credit -= transfer->buffer_bytes + CREDIT_PER_MESSAGE;", "", "flow control"),
    ("receive.c", "if (transfer->stage == STAGE_DIRECT_COPY) {", "if (false) {", "touched"),
    ("engine.c", "free_list_clear(&engine->small_messages);", "", "leak")],
    ids=["overtaking", "free_credit", "early_completion", "leak"])
def test_a_planted_bug_is_caught(mpi, name, right, wrong, complaint):
    source = (mpi.root / "src/core/engine" / name).read_text()
    assert source.count(right) == 1
    (mpi.folder / name).write_text(source.replace(right, wrong))
    # The flawed file comes first, so the linker does not take the right one from its archive.
    objects = (mpi.build / "tests/c/engine_simulator").rglob("*.o")
    archives = [mpi.build / f"src/{layer}/libexeunt_{layer}.a" for layer in ("core", "base")]
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-I{mpi.root}/src", f"-I{mpi.root}/include", f"-I{mpi.build}/include",
                    "-o", "flawed", name, *objects, *archives, "-lsodium",
                    "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free"], cwd=mpi.folder, check=True)
    outcome = simulate(mpi, mpi.folder / "flawed", 2000)
    assert outcome.status == 1 and re.match(rf"seed \d+: .*({complaint})", outcome.stdout)
