"""exeunt-info, and the Debian package."""

import os
import re
import shutil

import pytest


def info(mpi, *words, **how):
    return mpi.command([mpi.build / "bin/exeunt-info", *words], **how).finish()


def test_info_has_the_version_the_providers_and_every_setting(mpi):
    outcome = info(mpi, env={"EXEUNT_GRACE": "7s", "EXEUNT_INTERFACE": "lo", "FI_LOG_LEVEL": "warn"})
    version = mpi.command([mpi.mpiexec, "--version"]).finish().stdout.split()[-1]
    assert outcome.status == 0 and outcome.stdout.startswith(f"Exeunt {version} (MPI 5.0")
    assert re.search(r"tcp +found on lo\n", outcome.stdout) and "FI_LOG_LEVEL=warn" in outcome.stdout
    assert re.search(r"EXEUNT_GRACE +7s \(default: 2s\)\n", outcome.stdout)
    variables = re.findall(r"\((EXEUNT_\w+)", mpi.command([mpi.mpiexec, "--help"]).finish().stdout)
    assert len(variables) > 20 and re.findall(r"^  (EXEUNT_\w+)", outcome.stdout, re.M) == variables


@pytest.mark.parametrize("name", ["bin/mpiexec", "lib/libmpi_abi.so.1", "lib/libmpifort_abi.so.1"])
def test_the_build_takes_no_library_from_the_working_folder(mpi, name):
    section = mpi.command(["readelf", "--dynamic", mpi.build / name]).finish().stdout
    assert "NEEDED" in section
    assert all(folder for path in re.findall(r"runpath: \[(.*)\]", section) for folder in path.split(":"))


def test_info_reports_all_the_same_when_a_setting_is_wrong(mpi):
    outcome = info(mpi, env={"EXEUNT_ON_FAILURE": "go", "EXEUNT_SEED": "9", "FI_PROVIDER": "absent"})
    assert outcome.status == 2 and "'go' for EXEUNT_ON_FAILURE" in outcome.stderr
    assert re.search(r"EXEUNT_SEED +9 ", outcome.stdout) and re.search(r"tcp +not found", outcome.stdout)
    assert info(mpi, "--all").status == 2


# The machine's own database of packages and its /opt stay as they are. dpkg warns of what the copy lacks.
INSTALL_AND_RUN = """
mkdir -p database/updates database/info
cp /var/lib/dpkg/status database
mount -t tmpfs none /opt
dpkg --admindir=database --log=log --install exeunt_*.deb >installed 2>&1 || cat installed >&2
for folder; do [ ! -d "$folder" ] || mount -t tmpfs none "$folder"; done
export PATH=/opt/exeunt/bin:/usr/bin:/bin
/opt/exeunt/lib/exeunt/examples/demo.sh
mpicc /opt/exeunt/lib/exeunt/examples/heat.c -o heat -lm
mpiexec.hydra -n 2 ./heat
exeunt-info
"""


@pytest.mark.unsanitized
def test_the_package_installs_and_runs_the_demo_with_the_checkout_gone(mpi):
    if not os.environ.get("CI") and (os.geteuid() != 0 or not shutil.which("dpkg-shlibdeps")):
        pytest.skip("installing a package needs root and Debian")
    words = ["cpack", "--config", mpi.build / "CPackConfig.cmake", "-B", mpi.folder]
    packing = mpi.command(words, deadline=120).finish()
    assert packing.status == 0, packing.stdout + packing.stderr
    words = ["unshare", "--mount", "sh", "-ec", INSTALL_AND_RUN, "sh", mpi.build, mpi.root]
    outcome = mpi.command(words, deadline=120).finish()
    assert (outcome.status, outcome.stderr) == (0, ""), outcome.stdout
    assert "went silent" in outcome.stdout and "/opt/exeunt/bin/exeunt-info" in outcome.stdout
    packages = (mpi.folder / "database/status").read_text()
    assert re.search(r"^Package: exeunt\n(.+\n)*Depends: .*libfabric1.*libpmix", packages, re.M)
