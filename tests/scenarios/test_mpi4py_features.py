"""What mpi.h tells a build of mpi4py."""

import re

import pytest

pytestmark = pytest.mark.unsanitized

# mpi4py replaces each of these by a substitute, unless PyMPI_HAVE_ and the name is a macro.
NEEDED = ({f"MPIX_ERR_{name}" for name in ("PROC_FAILED", "PROC_FAILED_PENDING", "REVOKED")}
          | {f"MPIX_Comm_{name}" for name in ("revoke", "is_revoked", "get_failed", "ack_failed", "agree", "iagree",
                                              "shrink", "ishrink")})
PYTHON_H = "#define Py_PYTHON_H\n"  # its include guard


def compile_source(mpi, source, *options):
    (mpi.folder / "source.c").write_text(source)
    outcome = mpi.command([mpi.build / "bin/mpicc", "-Wall", "-Werror", *options, "source.c"]).finish()
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout


# Rules: RECOVER-11
@pytest.mark.parametrize("start, expected", [(PYTHON_H, NEEDED), ("", set())], ids=["extension", "program"])
def test_only_an_extension_of_python_is_told_of_ulfm(mpi, start, expected):
    macros = compile_source(mpi, start + "#include <mpi.h>\n", "-E", "-dM")
    assert set(re.findall(r"#define PyMPI_HAVE_(\w+)", macros)) == expected


def test_every_announced_name_exists_and_may_also_be_announced_by_a_flag(mpi):
    uses = "".join(f"sum += (uintptr_t){name};" for name in NEEDED)
    compile_source(mpi, f"{PYTHON_H}#include <mpi.h>\nint main(void) {{ volatile uintptr_t sum = 0; {uses} }}\n",
                   *(f"-DPyMPI_HAVE_{name}" for name in NEEDED))
