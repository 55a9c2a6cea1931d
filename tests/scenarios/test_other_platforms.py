"""Older systems, other Fortran compilers and GPUs. tests/portability has the builds for other systems."""

import os
import re
import signal
import subprocess

import pytest


@pytest.fixture
def old_linux(mpi):
    mpi.prefix = [mpi.program("linux_4_18")]


def test_the_newer_system_calls_are_refused(mpi, old_linux):
    assert "Errno 38" in mpi.command(["python3", "-c", "import os; os.pidfd_open(os.getpid())"]).finish().stderr


# Rules: FAIL-13
def test_on_old_linux_no_rank_outlives_a_killed_mpiexec(mpi, old_linux):
    job = mpi.start(2, "run_script", "init", "pid", "compute", options=["--events", "log"])
    job.await_output("pid", 2)
    mpi.kill(job.process.pid, signal.SIGKILL)
    assert job.finish(orphans=True).status == 137


def test_on_old_linux_a_rank_inherits_only_the_standard_streams(mpi, old_linux):
    outcome = mpi.command(["sh", "-c", f"exec {mpi.mpiexec} --events log -n 1 ls /proc/self/fd 7</dev/null"]).finish()
    assert outcome.lines == ["0", "1", "2", "3"]  # the last is that of ls itself


def test_on_old_linux_a_crash_behind_a_wrapper_is_seen(mpi, old_linux):
    """The wrapper never reaps its child, which stays a zombie."""
    script = f"{mpi.program('run_script')} init 1@raise=9 hang & exec sleep 1000"
    outcome = mpi.command([mpi.mpiexec, "--failure-timeout", "off", "-n", 2, "sh", "-c", script]).finish()
    assert outcome.status == 1 and "rank 1" in outcome.stderr


def test_on_old_linux_a_rank_sees_its_neighbour_die(mpi, old_linux):
    """Without their link, ranks take mpiexec for any PMIx launcher, and the wrapper hides the crash from it."""
    script = f"unset EXEUNT_LINK; {mpi.program('run_script')} init return meet=0 1@raise=9 recv=1 finalize; true"
    outcome = mpi.command([mpi.mpiexec, "--failure-timeout", "off", "--on-failure", "continue", "-n", 2,
                           "sh", "-c", script]).finish()
    assert "0 failed" in outcome.lines, outcome.stderr


def test_on_old_linux_a_scenario_runs(mpi, old_linux):
    mpi.env["PYTHONPATH"] = str(mpi.root / "tools")
    outcome = mpi.command(["python3", "-c", "from mpiscenario.job import Job; "
                           "print(Job(['sh', '-c', 'sleep 0.1 & exit 3']).finish(orphans=True).status)"]).finish()
    assert outcome.lines == ["3"], outcome.stderr


def symbols_of(binary, option):
    listing = subprocess.run(["nm", "-D", option, binary], check=True, text=True, stdout=subprocess.PIPE).stdout
    return [(name, int(minor)) for name, minor in re.findall(r"(\w+)@+GLIBC_2\.(\d+)", listing)]


@pytest.mark.unsanitized
def test_no_function_is_used_that_glibc_2_28_lacks(mpi):
    """A quick stand-in for the build in tests/portability. glibc keeps every version of a function that it has had."""
    libraries = re.findall(r"=> (\S+/lib[cm]\.so\.6)", subprocess.check_output(["ldd", mpi.mpiexec], text=True))
    libraries.append(libraries[0].replace("libc.so", "libm.so"))
    old = {name for library in libraries for name, minor in symbols_of(library, "--defined-only") if minor <= 28}
    old |= {"stat", "fstat", "lstat", "fstatat", "mknod", "mkfifo"}  # these were in its static part
    old.add("__tls_get_addr")  # and this is the loader's
    binaries = [mpi.mpiexec, *(mpi.build / "lib").glob("*.so")]
    used = {name for binary in binaries for name, _ in symbols_of(binary, "--undefined-only")}
    assert len(used) > 100 and used - old == set()


@pytest.mark.unsanitized
def test_cmake_refuses_a_dependency_that_is_too_old(mpi):
    (mpi.folder / "pmix.pc").write_text("Name: pmix\nDescription:\nVersion: 4.1.2\n")
    result = subprocess.run(["cmake", "-S", mpi.root, "-B", mpi.folder / "build"], capture_output=True, text=True,
                            env={**os.environ, "PKG_CONFIG_PATH": str(mpi.folder)}, timeout=300)
    assert result.returncode and "pmix>=4.2" in result.stdout + result.stderr


def test_another_fortran_compiler_can_set_its_types(mpi):
    mpi.passes(1, "other_platforms", "types_are_set_once", "reductions_give_the_compilers_true")


def test_the_fortran_bindings_keep_their_own_types(mpi):
    if not (mpi.build / "lib/libmpifort_abi.so.1").exists():
        pytest.skip("the Fortran bindings were left out")
    mpi.passes(1, "other_platforms", "the_own_bindings_fix_the_types")


def test_programs_can_ask_for_the_support_of_gpus(mpi):
    mpi.passes(1, "other_platforms", "no_gpu_is_supported")
