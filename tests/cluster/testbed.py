"""Hosts n1, n2, ... in private network namespaces, on a bridge in the namespace `head`. None has a route out."""

import os
import signal
import stat
import subprocess
import time
from pathlib import Path

SSHD = """
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KexAlgorithms curve25519-sha256
SetEnv HOME={folder}
"""

SSH = """
Host n*
    IdentityFile {folder}/key
    StrictHostKeyChecking no
    UserKnownHostsFile /dev/null
    LogLevel ERROR
"""

# auth/none trusts whoever can connect, which is safe only in these namespaces. Nodes that share TmpFS break mpi/pmix.
SLURM = """
ClusterName=test
SlurmctldHost=head(10.77.0.254)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
GresTypes=gpu
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/head.pid
SlurmdPidFile={folder}/%n.pid
PartitionName=p Nodes=ALL Default=YES State=UP
NodeName=n1 NodeAddr=10.77.0.1 CPUs=4 RealMemory=1000 Gres=gpu:4
NodeName=n2 NodeAddr=10.77.0.2 CPUs=4 RealMemory=1000 Gres=gpu:4
"""


def run(*words, text=None):
    return subprocess.run([str(word) for word in words], input=text, check=True, text=True, timeout=60,
                          stdout=subprocess.PIPE).stdout


def address(host):
    return "10.77.0." + ("254" if host == "head" else host[1:])


class Testbed:
    __test__ = False

    def __init__(self, folder):
        self.folder = folder
        self.local = folder / "local"  # each host sees its own folder here
        self.hosts = []
        self.daemons = []
        self.ruled = set()
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "SLURM_CONF": str(folder / "slurm.conf"),
                    "HWLOC_COMPONENTS": "-gl"}  # that component probes X displays

    def namespace(self, host):
        return f"exeunt-{os.getpid()}-{host}"

    def on(self, host):
        """The words that run a command on the host."""
        script = 'hostname "$1" && mount --bind "$2-$1" "$2" && shift 2 && exec "$@"'
        return ["nsenter", f"--net=/run/netns/{self.namespace(host)}", "unshare", "-u", "-m", "sh", "-c", script, "-",
                host, self.local]

    def ip(self, host, *commands):
        run("ip", "-n", self.namespace(host), "-batch", "-", text="\n".join(commands))

    def add_host(self, host):
        run("ip", "netns", "add", self.namespace(host))
        self.hosts.append(host)
        Path(f"{self.local}-{host}").mkdir()
        if host == "head":
            self.ip(host, "link add eth0 type bridge")
        else:
            self.ip("head", f"link add to-{host} type veth peer name eth0 netns {self.namespace(host)}",
                    f"link set to-{host} master eth0 up")
        self.ip(host, f"link set eth0 address {self.hardware_address(host)} up", "link set lo up",
                *(f"addr add {address(host).replace('77', net, 1)}/24 dev eth0" for net in ("77", "78")))

    def introduce(self, new):
        """Fixes hardware addresses, so that no host needs ARP: the machine's one table of neighbours is too small."""
        for here in self.hosts:
            self.ip(here, *(f"neigh add {address(there)} lladdr {self.hardware_address(there)} dev eth0"
                            for there in (self.hosts if here in new else new) if there != here))

    @staticmethod
    def hardware_address(host):
        return f"02:00:00:00:00:{int(address(host).split('.')[3]):02x}"

    def start_daemon(self, host, *words):
        with open(self.folder / f"{host}.log", "a") as log:
            self.daemons.append(subprocess.Popen([*self.on(host), *words], env={**os.environ, **self.env},
                                                 stdin=subprocess.DEVNULL, stdout=log, stderr=log))

    def until(self, condition, what):
        end = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < end, what()
            time.sleep(0.02)

    def logs(self):
        return "".join(path.read_text()[-1500:] for path in sorted(self.folder.glob("*.log"))[:3])

    def open(self):
        for name in ("local", "bin"):
            (self.folder / name).mkdir()
        Path("/run/sshd").mkdir(exist_ok=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        (self.folder / "sshd.conf").write_text(SSHD.format(folder=self.folder))
        (self.folder / "ssh.conf").write_text(SSH.format(folder=self.folder) + "".join(
            f"Host n{i}\n    HostName {address(f'n{i}')}\n" for i in range(1, 254)))
        (self.folder / "bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {self.folder}/ssh.conf "$@"\n')
        (self.folder / "bin/ssh").chmod(0o755)
        self.add_host("head")

    def grow(self, count):
        """Sees to it that there are that many hosts with an sshd."""
        new = [f"n{i}" for i in range(len(self.hosts), count + 1)]
        for host in new:
            self.add_host(host)
            self.start_daemon(host, "/usr/sbin/sshd", "-D", "-e", "-f", self.folder / "sshd.conf")
        if new:
            self.introduce(new)
        self.until(lambda: all("listening" in (self.folder / f"{host}.log").read_text() for host in new), self.logs)

    def start_slurm(self):
        (self.folder / "slurm.conf").write_text(SLURM.format(folder=self.folder))
        for name in ("state", "spool-n1", "spool-n2", "tmp-n1", "tmp-n2"):
            (self.folder / name).mkdir()
        for number in range(4):
            os.mknod(self.folder / f"gpu{number}", stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
        (self.folder / "gres.conf").write_text(f"Name=gpu File={self.folder}/gpu[0-3]\n")
        self.start_daemon("head", "/usr/sbin/slurmctld", "-D", "-c")
        for host in ("n1", "n2"):
            self.start_daemon(host, "/usr/sbin/slurmd", "-D", "-N", host)
        self.await_idle_nodes()

    def slurm(self, *words):
        return run(*self.on("head"), "env", f"SLURM_CONF={self.env['SLURM_CONF']}", *words)

    def await_idle_nodes(self):
        self.until(lambda: self.slurm("sinfo", "-h", "-N", "-o", "%t").split() == ["idle"] * 2, self.logs)

    def drop(self, host, *, incoming=None, outgoing=None, action="drop"):
        """Each of the two is a match in the language of nftables; "" matches all but loopback."""
        self.ruled.add(host)
        # Dropping at the bridge gives the sender no error, like a cable that is cut.
        rules = [f'{side} "to-{host}" {match} {action}'
                 for side, match in (("oifname", incoming), ("iifname", outgoing)) if match is not None]
        self.nft("head", "".join(
            f"table bridge cuts {{ chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}; }}\n"
            for rule in rules for hook in ["postrouting" if rule[0] == "o" else "prerouting"]))

    def reset_connections(self, host, other):
        self.ruled.add(host)
        self.nft(host, "table ip cuts { chain input { type filter hook input priority 0; "
                       f"ip saddr {address(other)} ip protocol tcp reject with tcp reset; }}; }}")

    def nft(self, host, text):
        run("nsenter", f"--net=/run/netns/{self.namespace(host)}", "nft", "-f", "-", text=text + "\n")

    def mend(self):
        for host in ["head", *self.ruled]:
            self.nft(host, "flush ruleset")
        self.ruled.clear()

    def processes(self, *hosts):
        """Everything in these namespaces was started from here."""
        inodes = {Path("/run/netns", self.namespace(host)).stat().st_ino for host in hosts or self.hosts}
        found = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                if os.stat(f"/proc/{pid}/ns/net").st_ino in inodes:
                    found[int(pid)] = Path("/proc", pid, "cmdline").read_text().replace("\0", " ")
            except OSError:
                continue
        return found

    def job_processes(self, *hosts):
        return {pid: words for pid, words in self.processes(*hosts).items()
                if not words.startswith(("sshd", "/usr/sbin/", "slurm"))}

    def await_emptiness(self, *hosts):
        self.until(lambda: not self.job_processes(*hosts), lambda: f"left: {self.job_processes(*hosts)}")

    def kill(self, pids):
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue

    def close(self):
        while self.hosts and (pids := self.processes()):
            self.kill(pids)
        for daemon in self.daemons:
            daemon.wait()
        for host in self.hosts:
            run("ip", "netns", "del", self.namespace(host))
