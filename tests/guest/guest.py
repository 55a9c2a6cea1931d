#!/usr/bin/python3
"""Runs a command as root in a QEMU guest that has Soft-RoCE and NFS, and returns its status.

    tests/guest/guest.py mpiexec -n 2 collectives
    TEST_PROVIDER=verbs tests/guest/guest.py pytest tests/scenarios/test_communication.py

The guest runs Debian's kernel under software emulation, so it needs no privilege and loads no module on the host. It
sees the host's files read-only, and has a /tmp and a /run of its own. It has no network device, only these interfaces:

    eth0   10.98.0.1/24   fd98::1/64   the default route, which leads nowhere
    ib0    10.99.0.1/24   fd99::1/64   the RDMA device rxe0

While it computes, its clock counts a nanosecond for each instruction. So the time limits of tests and jobs hold however
slow the emulation is, and however busy the host.
"""

import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
DOWNLOADS = Path(os.environ.get("TEST_DOWNLOADS", BUILD / "downloads")).resolve()

# rdma_rxe and NFS ask for their checksums only when they are used, and the guest has no modprobe to find them.
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "veth", "crc32_generic", "rdma_rxe", "rdma_ucm", "crc32c_generic",
           "nfsd", "nfsv4"]
NFS_SERVER = ["exportfs", "rpc.mountd", "rpc.nfsd"]
FORWARDED = re.compile(r"(EXEUNT|FI|TEST)_.*|.*_RUNS|CI")
XZ_MAGIC = b"\xfd7zXZ\0"

NETWORK = """
ip -batch - <<END
link set lo up
link add eth0 type veth peer name eth0-peer
link add ib0 type veth peer name ib0-peer
link set eth0-peer up
link set ib0-peer up
link set eth0 up
link set ib0 up
addr add 10.98.0.1/24 dev eth0
addr add 10.99.0.1/24 dev ib0
addr add fd98::1/64 dev eth0 nodad
addr add fd99::1/64 dev ib0 nodad
route add default via 10.98.0.254
END
rdma link add rxe0 type rxe netdev ib0
ulimit -l unlimited
"""


def output_of(*words, **how):
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE, **how).stdout


def unpack_packages(folder):
    """They are not installed, since that would change the host's boot files and start an NFS server on it."""
    kernel = re.search(rb"Depends: (linux-image\S+)", output_of("apt-cache", "depends", "linux-image-amd64"))[1]
    output_of("apt-get", "-qq", "download", kernel.decode(), "busybox-static", "nfs-kernel-server", cwd=folder)
    for package in folder.glob("*.deb"):
        output_of("dpkg", "-x", package, folder)


def copy_modules(packages, destination):
    version = next((packages / "lib/modules").iterdir()).name
    output_of("/sbin/depmod", "-b", packages, version)
    commands = output_of("/sbin/modprobe", "-d", packages, "-S", version, "--show-depends", "-a", *MODULES, text=True)
    modules = dict.fromkeys(re.findall(r"^insmod (\S+)", commands, re.M))
    for module in modules:
        shutil.copy(module, destination)
    (destination / "order").write_text("".join(Path(module).name + "\n" for module in modules))


def download(destination):
    """Leaves the kernel there, and the files of the initramfs."""
    print(f"guest: downloading Debian's kernel into {destination}", file=sys.stderr)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        packages, result = Path(scratch), Path(scratch, "result")
        unpack_packages(packages)
        for name in ("bin", "modules", "nfs-server", "host", "tmp"):
            (result / "initramfs" / name).mkdir(parents=True)
        copy_modules(packages, result / "initramfs/modules")
        shutil.copy(packages / "bin/busybox", result / "initramfs/bin")
        for name in NFS_SERVER:
            shutil.copy(packages / "usr/sbin" / name, result / "initramfs/nfs-server")
        # The kernel would take seconds of every boot to decompress itself.
        image = next(packages.glob("boot/vmlinuz-*")).read_bytes()
        (result / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(image[image.index(XZ_MAGIC):]))
        result.rename(destination)


def archive(folder):
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    return output_of("cpio", "-o", "-H", "newc", "--quiet", cwd=folder, input=names.encode())


def write_initramfs(downloaded, destination):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(HERE / "init.sh", Path(scratch, "init"))
        Path(scratch, "init").chmod(0o755)
        destination.write_bytes(archive(downloaded) + archive(Path(scratch)))


def prologue():
    folders = [BUILD / "bin", BUILD / "programs", BUILD / "examples", "/usr/sbin", "/usr/bin"]
    variables = {"PATH": ":".join(map(str, folders)), "HOME": "/tmp", "LANG": "C.UTF-8", "TERM": "dumb",
                 "PYTHONPATH": str(ROOT / "tools"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                 **{name: value for name, value in os.environ.items() if FORWARDED.fullmatch(name)},
                 "TEST_BUILD_DIR": str(BUILD), "TEST_IN_GUEST": "1"}
    return "\n".join([*(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
                      'pytest() { python3 -B -m pytest -q -p no:cacheprovider --color=no "$@"; }', "export -f pytest",
                      "set -e", NETWORK, f"cd {shlex.quote(str(ROOT))}", "set +e", ""])


def share(tag, folder, *options):
    return ["-virtfs", ",".join(["local", f"path={folder}", f"mount_tag={tag}", "security_model=none", *options])]


def run(script, deadline=3600):
    """Boots the guest, runs the bash script in the checkout, and returns its status. Its output is ours."""
    image = DOWNLOADS / "guest"
    if not image.exists():
        download(image)
    with tempfile.TemporaryDirectory(prefix="guest-") as scratch:
        exchange = Path(scratch)
        write_initramfs(image / "initramfs", exchange / "initrd")
        (exchange / "command").write_text(prologue() + script + "\n")
        (exchange / "kept-in-tmp").write_text("".join(
            f"{folder}\n" for folder in (ROOT, BUILD, DOWNLOADS) if folder.is_relative_to("/tmp")))
        subprocess.run(["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0", "-cpu", "Nehalem", "-m", "3072",
                        "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
                        *share("host", "/", "readonly=on", "multidevs=remap"), *share("exchange", exchange),
                        "-kernel", image / "vmlinux", "-initrd", exchange / "initrd", "-append",
                        "console=ttyS0 quiet panic=-1 mitigations=off nowatchdog no_timer_check tsc=reliable "
                        "cryptomgr.notests init_on_alloc=0"],
                       stdin=subprocess.DEVNULL, check=True, timeout=deadline)
        if not (exchange / "status").exists():
            sys.exit("guest: it stopped before the command had ended")
        return int((exchange / "status").read_text())


if __name__ == "__main__":
    sys.exit(run(shlex.join(sys.argv[1:])) if sys.argv[1:] else __doc__)
