"""Runs the tests of communication, ending and recovery over each provider of libfabric: ./dev test --fabrics.

    fabrics.py [--short] [--only NAME]... [ARGS]

ARGS go to pytest. The short form boots the guest once, for its own tests and a few over each of its providers.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys

import guest

TESTS = [f"tests/scenarios/{name}" for name in (
    "test_communication.py", "test_windows.py", "test_spawn.py", "test_fabric_faults.py",
    "termination", "test_quit.py", "test_quit_all.py", "test_sends_before_termination.py", "test_verdicts.py",
    "recovery", "test_recovery.py", "test_agreement_with_terminated_members.py")]
# Each of its workers would load libfabric, which takes longer than the test may.
TESTS.append("--deselect=tests/scenarios/test_spawn.py::test_a_farm_of_500_workers_has_flat_memory")
NOT_IN_GUEST = [f"--deselect=tests/scenarios/{name}" for name in (
    # The guest has 3 GiB of memory.
    "test_communication.py::test_messages[ofi-more_than_2_gib]",
    # A part of its /proc is covered, so a user namespace may not mount another.
    "test_windows.py::test_ranks_in_their_own_namespaces_share_memory[ofi---user --pid --fork --mount-proc]",
    # The kernel makes no RDMA connection for a process that has changed its credentials since MPI_Init.
    "test_windows.py::test_undumpable_ranks_share_memory[ofi]")]
SHORT_TESTS = [f"tests/scenarios/{name}" for name in (
    "test_communication.py::test_messages[ofi-probes_and_cancels]",
    "test_communication.py::test_a_death_in_an_epoch_gives_errors[ofi-lock_holder_dies]")]

IN_GUEST = ["verbs", "verbs;ofi_rxm"]
ON_HOST = ["net", "tcp;ofi_rxm", "udp;ofi_rxd"]
WITH_LIBFABRIC_2 = ["tcp-rdm"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]


def libfabric_2():
    """Returns its folder. Debian has only version 1."""
    prefix = guest.DOWNLOADS / "libfabric-2"
    if not prefix.exists():
        if not shutil.which("micromamba"):
            sys.exit("fabrics: libfabric 2 comes from conda-forge, so put micromamba on PATH")
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "libfabric=2"],
                       check=True)
    return prefix / "lib"


def in_guest(provider, arguments):
    return f"TEST_PROVIDER={shlex.quote(provider)} pytest {shlex.join(arguments)}"


def passes_short(arguments):
    # With the bytecode that this leaves, the guest need not compile the tests.
    subprocess.run([*PYTEST, "--collect-only", "tests/guest", *SHORT_TESTS], stdout=subprocess.DEVNULL,
                   env={**os.environ, "TEST_IN_GUEST": "1", "TEST_PROVIDER": IN_GUEST[0]})
    commands = [f"pytest tests/guest {shlex.join(arguments)}",
                *(in_guest(provider, [*SHORT_TESTS, *arguments]) for provider in IN_GUEST)]
    return guest.run("\n".join(["status=0", *(f"{command} || status=1" for command in commands), "exit $status"]),
                     deadline=1200) == 0


def passes(name, arguments):
    print(f"=== {name}", flush=True)
    if name == "guest":
        return guest.run(f"pytest tests/guest {shlex.join(arguments)}") == 0
    if name in IN_GUEST:
        return guest.run(in_guest(name, [*TESTS, *NOT_IN_GUEST, *arguments]), deadline=None) == 0
    env = {**os.environ, "TEST_PROVIDER": name}
    if name in WITH_LIBFABRIC_2:
        env["LD_LIBRARY_PATH"] = str(libfabric_2())
    return subprocess.run([*PYTEST, "-n", "auto", *TESTS, *arguments], env=env).returncode == 0


def main():
    names = [*ON_HOST, *WITH_LIBFABRIC_2, "guest", *IN_GUEST]
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--only", action="append", choices=names)
    options, arguments = parser.parse_known_args()
    os.chdir(guest.ROOT)
    if options.short:
        return 0 if passes_short(arguments) else 1
    failed = [name for name in options.only or names if not passes(name, arguments)]
    return f"fabrics: these failed: {' '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
