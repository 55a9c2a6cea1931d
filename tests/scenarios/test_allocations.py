"""The hosts of PBS, LSF and Grid Engine, from what those put in a job's environment. tests/cluster has Slurm."""

import os

import pytest

# Stands for ssh and qrsh: runs the command on this machine, with a fresh environment that names the host.
REMOTE_SHELL = """#!/bin/sh
options=
while [ "${1#-}" != "$1" ] || [ "$1" = BatchMode=yes ]; do options="$options $1"; shift; done
host=$1
shift
exec env -i PATH="$PATH" WHERE="$host" HOW="${0##*/}$options" CUDA_VISIBLE_DEVICES="of-$host" sh -c "$*"
"""


@pytest.fixture
def launch(mpi):
    scontrol = '#!/bin/sh\necho "$3" | tr , "\\n"'
    for name, text in (("ssh", REMOTE_SHELL), ("qrsh", REMOTE_SHELL), ("scontrol", scontrol)):
        (mpi.folder / name).write_text(text)
        (mpi.folder / name).chmod(0o755)
    (mpi.folder / "pbs").write_text("na\nna\nnb\n")
    (mpi.folder / "sge").write_text("na 1 all.q@na UNDEFINED\nnb 1 all.q@nb <NULL>\nna 1 big.q@na 0,1:0,2\n")
    mpi.env["PATH"] = f"{mpi.folder}:{os.environ['PATH']}"

    def run(variables, *options, show="$WHERE"):
        words = [mpi.mpiexec, "--interface", "lo", *options, "sh", "-c", f"echo $EXEUNT_RANK {show}"]
        return mpi.command(words, env=variables).finish()
    return run


def shown(outcome):
    assert (outcome.status, outcome.stderr) == (0, "")
    return [line.split(" ", 1)[1] for line in sorted(outcome.lines)]


@pytest.mark.parametrize("variables, command", [
    ({"PBS_NODEFILE": "pbs"}, "ssh -x -T -o BatchMode=yes --"),
    ({"LSB_MCPU_HOSTS": "na 2 nb 1 "}, "ssh -x -T -o BatchMode=yes --"),
    ({"PE_HOSTFILE": "sge"}, "qrsh -inherit")])
def test_the_ranks_go_to_the_hosts_of_the_allocation(launch, variables, command):
    assert shown(launch(variables, show="$WHERE $HOW")) == [f"{host} {command}" for host in ("na", "na", "nb")]


def test_the_user_s_hosts_and_launcher_come_first(launch):
    assert shown(launch({"PE_HOSTFILE": "sge"}, "-H", "nb", "--launcher", "./ssh", show="$WHERE $HOW")) == ["nb ssh"]


def test_the_first_host_s_gpus_are_not_passed_on_unless_the_user_says_so(launch):
    variables = {"PBS_NODEFILE": "pbs", "CUDA_VISIBLE_DEVICES": "first", "OWN": "kept"}
    show = "$CUDA_VISIBLE_DEVICES $OWN"
    assert shown(launch(variables, "-ppn", 1, show=show)) == ["of-na kept", "of-nb kept"]
    assert shown(launch(variables, "-ppn", 1, "-x", "CUDA_VISIBLE_DEVICES", show=show)) == ["first kept"] * 2
    del variables["PBS_NODEFILE"]
    assert shown(launch(variables, "-H", "na", show=show)) == ["first kept"]


@pytest.mark.parametrize("variables, problem", [
    ({"PBS_NODEFILE": "absent"}, "PBS allocation from PBS_NODEFILE"), ({"LSB_MCPU_HOSTS": "na 2 nb"}, "slots"),
    ({"PE_HOSTFILE": "/dev/null"}, "names none"), ({"PE_HOSTFILE": "pbs"}, "slots"),
    ({"SLURM_JOB_NODELIST": "a", "SLURM_HET_SIZE": "2", "SLURM_JOB_NODELIST_HET_GROUP_0": "a"}, "GROUP_1 is not set"),
    ({"SLURM_JOB_NODELIST": "a", "SLURM_HET_SIZE": "2", "SLURM_JOB_NODELIST_HET_GROUP_0": "a,b",
      "SLURM_JOB_NODELIST_HET_GROUP_1": "b"}, "components 0 and 1 of this heterogeneous job share the node b")])
def test_an_allocation_that_cannot_be_used_whole_is_refused(launch, variables, problem):
    outcome = launch(variables)
    assert (outcome.status, outcome.stdout) == (2, "") and problem in outcome.stderr
