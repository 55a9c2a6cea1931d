"""Builds of the product for other systems. Each lies beside the build folder, and takes minutes the first time."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
DOWNLOADS = Path(os.environ.get("TEST_DOWNLOADS", BUILD / "downloads")).resolve()

# The compiler is that of RHEL 9, and the C library and the kernel's headers are those of RHEL 8.
CONDA_PACKAGES = ["sysroot_linux-64=2.28", "gcc_impl_linux-64=11", "libpmix", "libfabric", "libev", "libev-static",
                  "libhwloc", "libsodium", "jansson", "elfutils", "zlib"]


def run(*words, **how):
    result = subprocess.run([str(word) for word in words], text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            **how)
    assert result.returncode == 0, result.stdout[-6000:]
    return result.stdout


class OtherBuild:
    def __init__(self, name, compiler, flags, link_flags, options, env):
        self.folder = BUILD.with_name(f"{BUILD.name}-{name}")
        self.mpiexec = self.folder / "bin/mpiexec"
        self.flags, self.link_flags = flags, link_flags
        flags = f"{os.environ.get('CFLAGS', '-O1')} -Werror=implicit-function-declaration {flags}"
        run("cmake", "-S", ROOT, "-B", self.folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", "-DBUILD_TESTING=OFF",
            "-DEXEUNT_FORTRAN=OFF", f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={flags}",
            *(f"-DCMAKE_{kind}_LINKER_FLAGS={link_flags}" for kind in ("EXE", "SHARED")), *options,
            env={**os.environ, **env})
        run("ninja", "-C", self.folder, "-j", len(os.sched_getaffinity(0)), "-k", "0", "--quiet")

    def program(self, name):
        """One of tests/scenarios/programs."""
        run(self.folder / "bin/mpicc", *self.flags.split(), "-D_GNU_SOURCE", "-o", self.folder / name,
            ROOT / f"tests/scenarios/programs/{name}.c", "-pthread", "-lm", *self.link_flags.split())
        return self.folder / name


def lend_debians_headers(prefix):
    """conda-forge has none for these."""
    pmix = Path(run("pkg-config", "--variable=includedir", "pmix").strip())
    for header in [*pmix.glob("pmix*.h"), *Path("/usr/include").glob("ut[ahl]*.h"),
                   *Path("/usr/include").glob("rdma/f[ai][b_]*.h")]:
        link = prefix / "include" / (f"rdma/{header.name}" if header.parent.name == "rdma" else header.name)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(header)


def describe_packages(prefix):
    """Returns a folder for pkg-config. conda-forge's files require more than is installed, or are missing."""
    folder = prefix / "pkgconfig"
    folder.mkdir(exist_ok=True)
    for original in prefix.glob("lib/pkgconfig/*.pc"):
        (folder / original.name).write_text(re.sub(r"^Requires\.private:.*", "", original.read_text(), flags=re.M))
    if not (folder / "libpmix.so").exists():
        (folder / "libpmix.so").symlink_to(prefix / "lib/libpmix.so.2")
    for name, libraries in (("pmix", f"-L{folder} -lpmix"), ("libfabric", "")):
        (folder / f"{name}.pc").write_text(
            f"Name: {name}\nDescription:\nVersion: {run('pkg-config', '--modversion', name)}Libs: {libraries}\n")
    return folder


@pytest.fixture(scope="session")
def old_glibc():
    """Its programs also run on that C library, and not on the host's."""
    prefix = DOWNLOADS / "glibc-2.28"
    if not prefix.exists():
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *CONDA_PACKAGES)
    lend_debians_headers(prefix)
    libc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = (f"-Wl,--dynamic-linker={libc}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={libc}:{prefix}/lib,"
              f"-rpath-link={prefix}/lib")
    return OtherBuild("glibc-2.28", prefix / "bin/x86_64-conda-linux-gnu-gcc", f"-isystem {prefix}/include",
                      loader, [f"-DCMAKE_PREFIX_PATH={prefix}", "-DPKG_CONFIG_USE_CMAKE_PREFIX_PATH=OFF"],
                      {"PKG_CONFIG_LIBDIR": str(describe_packages(prefix))})


def unpack_arm64_libraries(sysroot):
    """With a state of its own for apt, so that the host gets no second architecture."""
    wanted = re.search(r"build_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.S)[1].split()
    sysroot.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sysroot.parent) as scratch:
        for name in ("lists/partial", "archives/partial"):
            Path(scratch, name).mkdir(parents=True)
        Path(scratch, "status").touch()
        apt = ["apt-get", "-qq", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64", f"-oDir::State={scratch}",
               f"-oDir::State::status={scratch}/status", f"-oDir::Cache={scratch}", "-oDebug::NoLocking=true"]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", "-y",
            *(name for name in wanted if name.endswith("-dev")))
        for package in Path(scratch).glob("archives/*.deb"):
            run("dpkg", "-x", package, Path(scratch, "root"))
        for link in Path(scratch, "root").rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(f"{sysroot}{target}")
        Path(scratch, "root").rename(sysroot)


@pytest.fixture(scope="session")
def aarch64():
    sysroot = DOWNLOADS / "aarch64"
    if not sysroot.exists():
        unpack_arm64_libraries(sysroot)
    libraries = [sysroot / "usr/lib/aarch64-linux-gnu", sysroot / "lib/aarch64-linux-gnu"]
    build = OtherBuild("aarch64", "aarch64-linux-gnu-gcc", f"-Werror --sysroot={sysroot}",
                       f"-Wl,-rpath-link={libraries[0]}:{libraries[1]}",
                       ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_SYSROOT={sysroot}",
                        "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER"],
                       {"PKG_CONFIG_LIBDIR": str(libraries[0] / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(sysroot)})
    build.emulator = ["qemu-aarch64", "-L", sysroot]
    return build
