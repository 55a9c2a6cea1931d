"""What is derived from the API table: the coverage page, and the check that every function has a test."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.unsanitized


def generate(mpi, *arguments):
    return subprocess.run([sys.executable, "-B", "-m", "generator", *arguments], cwd=mpi.root / "src/bindings",
                          capture_output=True, text=True, timeout=60)


def test_the_coverage_page_is_current(mpi):
    assert generate(mpi, "--coverage").stdout == (mpi.root / "docs/coverage.md").read_text(), "run ./dev coverage"


def test_the_coverage_page_names_every_hint_that_the_library_reads(mpi):
    sources = "".join(path.read_text() for path in (mpi.root / "src/core").rglob("*.c")
                      if path.parent.name != "info")
    keys = set(re.findall(r'info_find\w*\([\w>.-]+,\s*"(\w+)"', sources))
    page = (mpi.root / "docs/coverage.md").read_text()
    assert "collective_buffering" in keys
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_a_function_that_no_test_called_is_named(mpi):
    names = re.findall(r"X\((\w+)\)\s", (mpi.build / "generated/call_list.h").read_text().split("EACH_CALL(X)")[1])
    record = mpi.folder / "calls"
    record.write_bytes(bytes(name != "MPI_Send_c" for name in names))
    outcome = generate(mpi, "--check-calls", record)
    assert outcome.returncode == 1 and outcome.stderr.endswith("functions: MPI_Send_c\n")
    record.write_bytes(b"\1" * len(names))
    assert generate(mpi, "--check-calls", record).returncode == 0
    record.write_bytes(b"")
    assert generate(mpi, "--check-calls", record).returncode == 1
