"""MPI_Comm_revoke, MPI_Comm_get_failed and MPI_Comm_ack_failed, also in programs that have their own."""

import shutil

import pytest

HEADERS = "#include <mpi.h>\n#include <mpi-ext.h>\n"
SIGNATURES = ["MPI_Comm_revoke(MPI_Comm comm)", "MPI_Comm_get_failed(MPI_Comm comm, MPI_Group *group)",
              "MPI_Comm_ack_failed(MPI_Comm comm, int count, int *acked)"]
BODIES = ["{ return comm ? 100 : 0; }", "{ return comm && group ? 100 : 0; }",
          "{ return comm && count && acked ? 100 : 0; }"]


def define(start):
    return "".join(f"{start} {signature} {body}\n" for signature, body in zip(SIGNATURES, BODIES))


def declare(start):
    return "".join(f"{start} {signature};\n" for signature in SIGNATURES)


MACROS = ("#define MPI_Comm_revoke(comm) 100\n#define MPI_Comm_get_failed(comm, group) (*(group) = 0, 100)\n"
          "#define MPI_Comm_ack_failed(comm, count, acked) (*(acked) = 0, 100)\n")
RENAMES = "".join(f"#define MPI_Comm_{name} MPIX_Comm_{name}\n" for name in ("revoke", "get_failed", "ack_failed"))
# What a file has before its calls, and the sum of what they return.
WAYS = {"library": (HEADERS, 0), "renamed_before": (RENAMES + HEADERS, 0), "renamed_after": (HEADERS + RENAMES, 0),
        "macros_before": (MACROS + HEADERS, 300), "macros_after": (HEADERS + MACROS, 300),
        "static": (HEADERS + define("static int"), 300), "static_inline": (HEADERS + define("static inline int"), 300),
        "static_with_prototypes": (HEADERS + declare("static int") + define("static int"), 300)}
EXTERNAL = {"defined_here": (HEADERS + define("int"), 300), "defined_elsewhere": (HEADERS + declare("int"), 300)}
CALLS = """
int WAY(void)
{
    MPI_Group group;
    int acked;
    return MPI_Comm_revoke(MPI_COMM_SELF) + MPI_Comm_get_failed(MPI_COMM_SELF, &group) +
           MPI_Comm_ack_failed(MPI_COMM_SELF, 1, &acked);
}
"""


# Rules: RECOVER-10
@pytest.mark.unsanitized
@pytest.mark.parametrize("ways", [WAYS, EXTERNAL], ids=["internal", "external"])
@pytest.mark.parametrize("compiler, suffix", [("gcc", "c"), ("g++", "cpp"), ("clang", "c"), ("clang++", "cpp")])
def test_a_program_gets_its_own_definition_or_else_that_of_the_library(mpi, compiler, suffix, ways):
    if compiler.startswith("clang") and not shutil.which(compiler):
        pytest.skip("Clang is not installed")
    for way, (start, _) in ways.items():
        (mpi.folder / f"{way}.{suffix}").write_text(start + CALLS.replace("WAY", "with_" + way))
    (mpi.folder / f"main.{suffix}").write_text(
        "#include <mpi.h>\n#include <stdio.h>\n" + "".join(f"int with_{way}(void);\n" for way in ways)
        + "int main(void) { MPI_Init(0, 0);" + "".join(f'printf("%d\\n", with_{way}());' for way in ways)
        + "return MPI_Finalize(); }\n")
    wrapper = mpi.build / "bin" / ("mpicc" if suffix == "c" else "mpicxx")
    built = mpi.command([wrapper, "-Wall", "-Wextra", "-pedantic", "-Werror", *mpi.folder.glob(f"*.{suffix}")],
                        env={"EXEUNT_CC": compiler, "EXEUNT_CXX": compiler}).finish()
    assert built.status == 0, built.stderr
    assert mpi.passes(1, mpi.folder / "a.out").lines == [str(total) for _, total in ways.values()]


# Rules: RECOVER-10
def test_they_act_on_the_same_state_as_the_extensions(mpi):
    mpi.recovers(2, "replace", "provisional_names")


# Rules: RECOVER-10, REPLACE-1
@pytest.mark.unsanitized
def test_fortran_has_them_and_replacement_and_may_define_its_own(mpi):
    outcome = mpi.recovers(3, "fortran_replace", options=["--inject", "kill rank=1 at=MPI_Barrier"])
    assert sorted(outcome.lines) == ["0 F 3 1", "1 T 3 0", "2 F 3 1"]
