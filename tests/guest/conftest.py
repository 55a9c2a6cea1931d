"""The tests of this folder run only inside the guest: tests/guest/guest.py pytest tests/guest"""

import os
import subprocess
from pathlib import Path

import pytest

collect_ignore_glob = [] if "TEST_IN_GUEST" in os.environ else ["*"]

# Without leases the server delegates nothing, as when several hosts have a file open. With nosharecache each mount has
# its own cache, as each host has.
NFS_SERVER = """
mount -t tmpfs none /var/lib
mkdir -p /var/lib/nfs/v4recovery /run/export /run/client0 /run/client1 /run/client2
touch /var/lib/nfs/etab
mount -t tmpfs none /run/export
mount -t nfsd none /proc/fs/nfsd
echo 0 >/proc/sys/fs/leases-enable
/run/nfs-server/exportfs -i -o rw,fsid=0,no_root_squash,insecure,no_subtree_check 127.0.0.1:/run/export
/run/nfs-server/rpc.mountd -N 2 -N 3
/run/nfs-server/rpc.nfsd -N 3 -H 127.0.0.1 2
echo Y >/proc/fs/nfsd/v4_end_grace
for client in /run/client?; do
    mount -i -t nfs4 -o addr=127.0.0.1,clientaddr=127.0.0.1,vers=4.2,nosharecache 127.0.0.1:/ $client
done
"""


@pytest.fixture(scope="session")
def nfs_server():
    """It lasts as long as the guest."""
    if not Path("/run/export").exists():
        subprocess.run(["sh", "-e", "-c", NFS_SERVER], check=True, timeout=60)


class NfsFolder:
    def __init__(self, mpi):
        self.mpi = mpi
        self.on_server = Path("/run/export", mpi.folder.name)
        self.on_server.mkdir()

    def passes(self, ranks, program, *arguments):
        """Each rank works in the folder through a mount of its own."""
        enter = f'cd /run/client$EXEUNT_RANK/{self.on_server.name} && exec "$@"'
        words = [self.mpi.mpiexec, "-n", ranks, "sh", "-c", enter, "-", self.mpi.program(program), *arguments]
        outcome = self.mpi.command(words).finish()
        assert (outcome.status, outcome.stderr) == (0, "")


@pytest.fixture
def nfs(nfs_server, mpi):
    return NfsFolder(mpi)
