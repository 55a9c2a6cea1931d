"""Binaries that were built for MPICH's ABI, and how mpiexec makes them load the translation."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent / "programs/mpich"
MPICH_WAS_LOADED = 77
NAMES = ["libmpi.so.12", "libmpich.so.12", "libmpifort.so.12", "libmpichfort.so.12"]
# The programs of these tests are built without the sanitizer, whose runtime the translation would need.
unsanitized = pytest.mark.unsanitized


class Prebuilt:
    """Builds programs against libraries that have MPICH's names, and that end whoever loads them."""

    def __init__(self, folder):
        self.folder = folder
        symbols = {"PMPI_Finalize", *re.findall(r"\bMPI[XR]?_\w+", (SOURCES / "prebuilt.c").read_text()),
                   *(name + "_" for name in re.findall(r"\bmpi_\w+", (SOURCES / "prebuilt.f90").read_text()))}
        (folder / "mpich.c").write_text("#include <unistd.h>\n__attribute__((constructor)) static void leave(void) "
                                        f"{{ _exit({MPICH_WAS_LOADED}); }}\nint mpipriv1_[7], MPIR_F08_MPI_IN_PLACE;\n"
                                        + "".join(f"void {name}(void) {{}}\n" for name in symbols))
        self.compile("cc", "-c", "-fPIC", "mpich.c", SOURCES / "prebuilt.c")
        for name in NAMES:
            self.compile("cc", "-shared", "mpich.o", "-o", name, f"-Wl,-soname,{name}")

    def compile(self, *words):
        subprocess.run(words, cwd=self.folder, check=True, timeout=120)

    def link(self, name, *inputs, compiler="cc", rpath=True):
        search = [f"-Wl,--disable-new-dtags,-rpath,{self.folder}"] if rpath else []
        self.compile(compiler, "-o", name, "-Wl,--no-as-needed", *inputs, *search)
        return self.folder / name


@pytest.fixture(scope="module")
def prebuilt(tmp_path_factory):
    return Prebuilt(tmp_path_factory.mktemp("prebuilt"))


@pytest.fixture(scope="module")
def program(prebuilt):
    return prebuilt.link("program", "prebuilt.o", "libmpi.so.12")


def run_command(mpi, *words, options=(), **how):
    return mpi.command([mpi.mpiexec, *options, "-n", 2, *words], **how).finish()


@pytest.mark.parametrize("ranks, words", [
    (2, "point_to_point every_size_and_mode probes_and_cancels persistent_and_partitioned"), (2, "requests"),
    (3, "collectives"), (6, "communicators intercommunicators"), (2, "datatypes"), (7, "topologies"),
    (3, "windows mistakes"), (3, "files pointers external32"), (2, "info_attributes_errhandlers"),
    (1, "tool_interface")])
def test_programs_of_the_native_tests_pass_through_the_translation(mpi, ranks, words):
    name, *cases = words.split()
    mpi.passes(ranks, f"mpich/{name}", *cases)


@unsanitized
def test_the_values_are_those_of_mpich(mpi, program):
    assert mpi.passes(2, program, "values").lines == ["2 ranks"] * 2


@unsanitized
@pytest.mark.parametrize("libraries", [["libmpifort.so.12", "libmpi.so.12"], ["libmpichfort.so.12"]])
def test_a_fortran_program_runs(mpi, prebuilt, libraries):
    mpi.passes(2, prebuilt.link(libraries[0] + ".program", "-fallow-argument-mismatch", "-w", SOURCES / "prebuilt.f90",
                                *libraries, compiler="gfortran"))


@unsanitized
def test_every_native_function_is_translated(mpi):
    """One that was missing would be found in the native library, and be given MPICH's handles."""
    def functions(library):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", mpi.build / "lib" / library], text=True)
        return {name for name in re.findall(r" (P?MPIX?_\w+)", listing) if "_Private_" not in name}

    native = functions("libmpi_abi.so.1")
    assert "PMPI_Send" in native and native - functions("exeunt/mpich/libexeunt_mpich.so") == set()


# Rules: ABI-1
@unsanitized
@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpich.so.12"])
def test_a_program_with_an_rpath_needs_no_option(mpi, prebuilt, library):
    program = prebuilt.link(library + ".program", "prebuilt.o", library)
    assert mpi.passes(2, program, options=["--virtual-hosts", 2]).lines == ["2 ranks"] * 2
    assert mpi.run(1, program, options=["--abi", "off"]).status == MPICH_WAS_LOADED


# Rules: ABI-1
@unsanitized
def test_a_program_that_gets_mpi_through_a_library_needs_no_option(mpi, prebuilt):
    library = prebuilt.link("libsolver.so", "-shared", "prebuilt.o", "libmpi.so.12")
    assert mpi.passes(2, prebuilt.link("indirect", library)).lines == ["2 ranks"] * 2


# Rules: ABI-2
@unsanitized
def test_a_script_needs_the_option_only_for_an_rpath(mpi, prebuilt, program):
    plain = prebuilt.link("plain", "prebuilt.o", "libmpi.so.12", rpath=False)
    as_a_module_sets = {"LD_LIBRARY_PATH": str(prebuilt.folder)}
    assert run_command(mpi, "sh", "-c", plain, env=as_a_module_sets).lines == ["2 ranks"] * 2
    assert run_command(mpi, "sh", "-c", program).status == MPICH_WAS_LOADED
    assert run_command(mpi, "sh", "-c", program, options=["--abi", "mpich"]).lines == ["2 ranks"] * 2


# Rules: ABI-1, ABI-2
@unsanitized
def test_python_loads_a_module_that_has_an_rpath(mpi, prebuilt):
    module = prebuilt.link("MPI.so", "-shared", "prebuilt.o", "libmpi.so.12")
    script = ["-c", f"import ctypes, sys; sys.exit(ctypes.CDLL({str(module)!r}).main(1, None))"]
    assert run_command(mpi, sys.executable, *script, options=["--abi", "mpich"]).lines == ["2 ranks"] * 2
    # A prefix such as conda makes, in which that module is mpi4py.
    (mpi.folder / "bin").mkdir()
    (mpi.folder / "bin/python").symlink_to(sys.executable)
    assert run_command(mpi, "bin/python", *script).status == MPICH_WAS_LOADED
    (mpi.folder / "lib/python3/site-packages/mpi4py").mkdir(parents=True)
    shutil.copy(module, mpi.folder / "lib/python3/site-packages/mpi4py")
    assert run_command(mpi, "bin/python", *script).lines == ["2 ranks"] * 2
    for first_line in f"#!{mpi.folder}/bin/python -B", "#! /usr/bin/env python", "#!/usr/bin/env -S python -B":
        (mpi.folder / "script").write_text(f"{first_line}\n{script[1]}")
        (mpi.folder / "script").chmod(0o755)
        outcome = run_command(mpi, "./script", env={"PATH": f"/nonexistent:{mpi.folder}/bin:/usr/bin"})
        assert outcome.lines == ["2 ranks"] * 2, outcome.stderr


# Rules: ABI-3
@unsanitized
def test_programs_of_both_abis_form_one_job(mpi, program):
    (mpi.folder / "native.c").write_text("""#include <mpi.h>
        int main(void) {
            MPI_Init(0, 0);
            MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            return MPI_Finalize();
        }""")
    assert mpi.command([mpi.build / "bin/mpicc", "native.c"]).finish().status == 0
    outcome = run_command(mpi, "./a.out", ":", "-n", 1, "sh", "-c", "./a.out", ":", "-n", 1, program,
                          options=["--abi", "mpich"])
    assert (outcome.status, outcome.lines) == (0, ["4 ranks"])


@unsanitized
def test_a_profiling_library_still_gets_the_calls(mpi, prebuilt):
    (mpi.folder / "tool.c").write_text('int puts(const char *), PMPI_Finalize(void);\n'
                                       'int MPI_Finalize(void) { puts("seen"); return PMPI_Finalize(); }\n')
    tool = prebuilt.link("libtool.so", "-shared", "-fPIC", mpi.folder / "tool.c")
    assert mpi.passes(1, prebuilt.link("profiled", "prebuilt.o", tool, "libmpi.so.12")).lines == ["1 ranks", "seen"]


# Rules: ABI-3
@unsanitized
def test_a_frozen_rank_gets_its_verdict(mpi, program):
    outcome = mpi.run(3, program, options=["--failure-timeout", "2s", "--inject", "freeze rank=2 at=MPI_Allreduce"])
    assert outcome.status == 125 and re.fullmatch(r"mpiexec: rank 2 .* went silent .*\n", outcome.stderr)


# Rules: ABI-3
@unsanitized
def test_the_survivors_recover(mpi, program):
    outcome = mpi.recovers(3, program, "recover", options=["--inject", "kill rank=1 at=MPI_Barrier"])
    assert outcome.lines == ["2 ranks"] * 2


# Rules: ABI-3
@unsanitized
def test_a_deadlock_is_reported_in_the_program(mpi, program):
    outcome = mpi.run(2, program, "deadlock")
    assert outcome.status != 0 and "deadlock" in outcome.stderr and "MPI_Recv" in outcome.stderr
    assert "main" in outcome.stderr and "translate" not in outcome.stderr


@unsanitized
@pytest.mark.parametrize("name, reason", [("a prefix", "has a space or a colon"), ("prefix", "No such file")])
def test_a_translation_that_cannot_be_loaded_is_an_error(mpi, program, name, reason):
    (mpi.folder / name / "bin").mkdir(parents=True)
    mpiexec = shutil.copy(mpi.mpiexec, mpi.folder / name / "bin")
    outcome = mpi.command([mpiexec, "-n", 2, program]).finish()
    assert outcome.status == 1 and "cannot translate MPICH's ABI" in outcome.stderr and reason in outcome.stderr
