import os
import shutil
import tempfile
from pathlib import Path

import pytest
from testbed import Testbed


@pytest.fixture(scope="session")
def testbed():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root")
    bed = Testbed(Path(tempfile.mkdtemp(prefix="testbed-")))  # short, since Slurm puts sockets there
    try:
        bed.open()
        bed.grow(4)
        yield bed
    finally:
        bed.close()
        shutil.rmtree(bed.folder)


@pytest.fixture
def cluster(testbed, mpi):
    """Jobs start on the head. When the test is over, nothing of them may stay on any host."""
    mpi.env.update(testbed.env)
    mpi.prefix = testbed.on("head")
    try:
        yield testbed
        testbed.await_emptiness()
    finally:
        testbed.kill(testbed.job_processes())
        testbed.mend()


@pytest.fixture(scope="session")
def slurm_daemons(testbed):
    testbed.start_slurm()


@pytest.fixture
def slurm(slurm_daemons, cluster):
    cluster.await_idle_nodes()
    yield cluster
    cluster.mend()
    cluster.slurm("scancel", "-p", "p")


@pytest.fixture(scope="session")
def peer_prefix():
    """Gives the folder in which `dev` has installed another MPI from conda-forge."""
    def find(name):
        prefix = Path(os.environ.get("TEST_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve() / name
        if not (prefix / "bin").exists():
            pytest.skip(f"there is no {prefix}: install micromamba, and run ./dev test --cluster")
        return prefix
    return find
