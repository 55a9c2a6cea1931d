import os
import pty
import subprocess

import pytest


def launch(mpi, *words, **how):
    return mpi.command([mpi.mpiexec, *words], **how).finish()


# Rules: VERDICT-11
@pytest.mark.parametrize("words, status, text", [
    ([], 2, "no program"), (["-n", "0", "true"], 2, "'0' for -n"), (["--timout", "1", "true"], 2, "--timeout?"),
    (["--time", "1", "true"], 2, "unknown option"), (["--grace", "soon", "true"], 2, "'soon' for --grace"),
    (["-n"], 2, "needs a value"), (["-x", "EXEUNT_GRACE=x", "true"], 2, "EXEUNT_GRACE"),
    (["true", ":"], 2, "no program"),
    (["-n", "3", "absent"], 127, "'absent'"), (["-n", "3", "/etc/passwd"], 126, "Permission denied"),
    (["-wdir", "nowhere", "true"], 2, "nowhere"), (["-host", "-oProxyCommand=x", "true"], 2, "not a host name"),
    (["-host", "a;b", "true"], 2, "not a host name"), (["-f", "absent", "true"], 2, "absent"),
    (["--map-by", "rack", "true"], 2, "rack"), (["--inject", "kil rank=0 time=1", "true"], 2, "mean kill?"),
    (["--inject", "kill rank=0 at=MPI_Alreduce", "true"], 2, "mean MPI_Allreduce?"),
    (["-n", "2", "--inject", "kill rank=2 time=1", "true"], 2, "from 0 to 1"),
    (["--inject", "kill rank=0", "true"], 2, "trigger"), (["--events", "no/such", "true"], 2, "no/such")])
def test_a_mistake_gets_one_clear_line(mpi, words, status, text):
    outcome = launch(mpi, *words)
    assert outcome.status == status and text in outcome.stderr and outcome.stderr.count("\n") == 1


def test_a_misspelt_variable_is_refused(mpi):
    outcome = launch(mpi, "true", env={"EXEUNT_GRAEC": "1"})
    assert outcome.status == 2 and "EXEUNT_GRACE?" in outcome.stderr


def test_help_and_version(mpi):
    assert "--failure-timeout" in launch(mpi, "--help").stdout
    assert "Exeunt" in launch(mpi, "--version").stdout


def test_several_programs_with_their_own_folders_and_variables(mpi):
    (mpi.folder / "sub").mkdir()
    show = ["sh", "-c", 'echo "$A $B ${PWD##*/} $0"']
    outcome = launch(mpi, "--oversubscribe", "--allow-run-as-root", "--tag-output", "-x", "A=1", "-genv", "B", "$(2)",
                     "-np", "1", "-wdir", "sub", *show, "a b", ":", "-n", "2", "-env", "A", "3", "-wdir", "/tmp", *show)
    assert sorted(outcome.stdout.splitlines()) == ["[0] 1 $(2) sub a b", "[1] 3 $(2) tmp sh", "[2] 3 $(2) tmp sh"]


def test_output_comes_in_whole_lines_and_none_is_lost(mpi):
    script = ('i=0; while [ $i -lt 2000 ]; do printf "r$EXEUNT_RANK "; printf "%0200d\\n" $i; i=$((i+1)); done; '
              'printf end')
    lines = launch(mpi, "-n", 4, "sh", "-c", script).stdout.splitlines()
    assert lines.count("end") == 4
    for rank in range(4):
        assert [line for line in lines if line.startswith(f"r{rank}")] == [f"r{rank} {i:0200}" for i in range(2000)]


def test_a_line_printed_before_a_crash_reaches_the_log(mpi):
    outcome = mpi.run(2, "run_script", "init", "1@buffer=last words\n", "1@raise=9", "hang")
    assert outcome.status == 137 and outcome.stdout == "last words\n"


def test_input_goes_to_rank_0_alone(mpi):
    outcome = launch(mpi, "--tag-output", "-n", 2, "wc", "-c", stdin=b"x" * 300000)
    assert sorted(outcome.stdout.splitlines()) == ["[0] 300000", "[1] 0"]


def test_a_closed_pipe_ends_the_job(mpi):
    outcome = mpi.command(["bash", "-c", f"set -o pipefail; {mpi.mpiexec} -n 2 yes | head -n 1"]).finish()
    assert (outcome.status, outcome.stdout, outcome.stderr) == (141, "y\n", "")


def test_output_that_cannot_be_written_fails_the_job(mpi):
    outcome = mpi.command(["sh", "-c", f"{mpi.mpiexec} -n 1 echo x >/dev/full"]).finish()
    assert outcome.status == 1 and "No space" in outcome.stderr


def test_launches_in_the_background_of_a_terminal_finish_and_leave_its_input(mpi):
    ours, theirs = pty.openpty()
    os.write(ours, b"typed\n")
    script = f"set -m; ({mpi.mpiexec} -n 2 sleep 0.2; {mpi.mpiexec} -n 2 sleep 0.2; echo done >out) & wait; " \
        f"{mpi.mpiexec} -n 1 head -n 1 >>out"
    with os.fdopen(ours), os.fdopen(theirs):
        job = mpi.command(["sh", "-c", 'exec bash -c "$0" <"$1" >"$1" 2>&1', script, os.ttyname(theirs)])
        assert job.finish().status == 0
    assert (mpi.folder / "out").read_text() == "done\ntyped\n"


def test_a_wrapper_may_stand_between(mpi):
    run_script = mpi.program("run_script")
    assert launch(mpi, "-n", 2, "sh", "-c", f"{run_script} init barrier finalize; true").status == 0
    outcome = launch(mpi, "-n", 2, "sh", "-c", f"{run_script} init 1@raise=9 hang; sleep 1000")
    assert outcome.status == 1 and "rank 1" in outcome.stderr


def test_ranks_are_bound_on_request(mpi):
    outcome = launch(mpi, "--bind-to", "hwthread", "-n", 2, "grep", "Cpus_allowed_list", "/proc/self/status")
    sets = {line.split()[1] for line in outcome.stdout.splitlines()}
    assert all(text.isdigit() for text in sets) and len(sets) == min(2, len(os.sched_getaffinity(0)))


def test_a_bare_pmix_client_fences_across_hosts(mpi):
    outcome = mpi.passes(4, "pmix_client", options=["--virtual-hosts", 2])
    assert sorted(outcome.stdout.splitlines()) == [f"{rank} of 4 got {(rank + 2) % 4}" for rank in range(4)]


def hosts_of(mpi, *options):
    launch(mpi, "--launcher", "fork", "--events", "log", *options, mpi.program("run_script"), "init", "finalize")
    starts = sorted((event["rank"], event["host"]) for event in mpi.events("log") if event["event"] == "start")
    return "".join(host for _, host in starts)


@pytest.mark.parametrize("options, hosts", [
    (["-host", "a:2,b"], "aab"), (["-host", "a,b,a", "-n", 5], "aabaa"), (["-H", "a,b", "-ppn", 2], "aabb"),
    (["-hosts", "a:2,b:2", "--map-by", "node"], "abab"), (["-host", "a,b", "--map-by", "ppr:2:node", "-n", 3], "aab")])
def test_ranks_are_placed_as_asked(mpi, options, hosts):
    assert hosts_of(mpi, *options) == hosts


@pytest.mark.parametrize("text", [b"a slots=2\nb\n", b"a:2\nb:1", b"\xef\xbb\xbf# ours\r\n\r\n a \r\nb # one\r\nA\r\n",
                                  b"a\tslots = 2 max_slots=4\rb\xc2\xa0slots=1\r"])
def test_a_host_file_reads_as_it_is_meant(mpi, text):
    (mpi.folder / "hosts").write_bytes(text)
    assert hosts_of(mpi, "-hostfile", "hosts") == "aab"


@pytest.mark.parametrize("text, problem", [(b"a\n\nb slots=two\n", "line 3"), (b"a b\n", "line 1"),
                                           (b"# none\n", "no host"), ("a\n".encode("utf-16"), "not plain text")])
def test_a_bad_host_file_is_named(mpi, text, problem):
    (mpi.folder / "hosts").write_bytes(text)
    outcome = launch(mpi, "-f", "hosts", "true")
    assert outcome.status == 2 and problem in outcome.stderr


def test_a_remote_agent_forwards_input_and_environment(mpi):
    (mpi.folder / "hop").write_text('#!/bin/sh\nshift\nexec env -i PATH="$PATH" sh -c "$*"\n')
    (mpi.folder / "hop").chmod(0o755)
    outcome = launch(mpi, "--launcher", "./hop", "--interface", "lo", "-host", "far", "sh", "-c", 'echo "$A"; wc -c',
                     env={"A": "kept"}, stdin=b"x" * 300000)
    assert (outcome.status, outcome.stdout) == (0, "kept\n300000\n")
    outcome = launch(mpi, "--launcher", "false", "--interface", "lo", "-host", "localhost,far", "true")
    assert outcome.status == 125 and "host far cannot be reached" in outcome.stderr


@pytest.mark.unsanitized
def test_the_demo_runs(mpi):
    outcome = mpi.command([mpi.root / "examples/demo.sh", mpi.build]).finish()
    assert outcome.status == 0 and "hash(" in outcome.stdout and "went silent" in outcome.stdout


@pytest.mark.unsanitized
def test_an_installation_serves_cmake_meson_and_pkg_config(mpi):
    def run(*command):
        subprocess.run(command, check=True, cwd=mpi.folder, env=environment, timeout=120, stdout=subprocess.DEVNULL)

    prefix = mpi.folder / "moved"
    environment = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}",
                   "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    run("cmake", "--install", mpi.build, "--prefix", "first")
    (mpi.folder / "first").rename(prefix)
    (mpi.folder / "a.c").write_text(
        "#include <mpix_quit.h>\nint main(void) { MPI_Init(0, 0); MPIX_Quit(MPI_COMM_WORLD, 7); }")
    (mpi.folder / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.20)\nproject(a C)\n"
                                               "find_package(MPI REQUIRED)\nadd_executable(a a.c)\n"
                                               "target_link_libraries(a MPI::MPI_C)\n")
    (mpi.folder / "meson.build").write_text(
        "project('a', 'c')\nexecutable('a', 'a.c', dependencies: dependency('mpi'))")
    run("sh", "-ec", "mpicc a.c -o wrapped; cc a.c -o plain $(pkg-config --cflags --libs exeunt); "
        "cmake -B c -G Ninja; ninja -C c; meson setup m; ninja -C m")
    for program in ["./wrapped", "./plain", "c/a", "m/a"]:
        assert mpi.command([prefix / "bin/mpirun", "-n", 2, program]).finish().status == 7
    assert (prefix / "share/man/man1/mpiexec.1").exists()


def test_a_seed_decides_the_random_faults(mpi):
    def victim(seed):
        options = ["--seed", seed, "--inject", "kill rank=random at=MPI_Barrier:1..3"]
        return mpi.act(4, "init barrier barrier barrier finalize", options=options).stderr.split("(")[0]
    victims = [victim(seed) for seed in range(8)]
    assert victims == [victim(seed) for seed in range(8)] and len(set(victims)) > 2


def test_a_library_of_another_version_is_named_and_does_not_run_alone(mpi):
    first_release = """if True:
        import os, socket, struct
        name, token = os.environ["EXEUNT_LINK"].split(":")
        link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        link.connect("\\0" + name)
        link.send(struct.pack("HHiQQ", 0, 0, 1, 0, 0) + bytes.fromhex(token))
        link.recv(4096)
        print("alone")"""
    outcome = mpi.command([mpi.mpiexec, "-n", 2, "/usr/bin/python3", "-c", first_release]).finish()
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "uses the library of another version of Exeunt" in outcome.stderr
