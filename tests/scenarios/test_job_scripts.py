"""The options, host files and variables that scripts for Open MPI and Hydra use."""

import re

import pytest

# Stands in for ssh: it starts with little of the environment and another umask, and notes its words.
HOP = """#!/bin/sh
echo "$@" >>"${0%/*}/hop.log"
while [ "$1" != far ]; do shift; done
shift
umask 022
exec env -i PATH="$PATH" MPISCENARIO_JOB="$MPISCENARIO_JOB" sh -c "$*"
"""


def launch(mpi, *words, **how):
    return mpi.command([mpi.mpiexec, *words], **how).finish()


def lines_of(mpi, *words, **how):
    outcome = launch(mpi, *words, **how)
    assert (outcome.status, outcome.stderr) == (0, "")
    return sorted(outcome.lines)


def echo(text):
    return ["sh", "-c", f'echo "$EXEUNT_RANK:{text}"']


@pytest.fixture
def hop(mpi):
    path = mpi.folder / "hop"
    path.write_text(HOP)
    path.chmod(0o755)
    return path


@pytest.fixture
def far(hop):
    return ["-launcher-exec", hop, "-launcher", "ssh", "-iface", "lo", "-host", "far"]


def test_a_second_value_of_a_variable_is_the_later_programs_alone(mpi):
    show = echo("$V$W")
    words = ["-x", "V=z", "-x", "V=a", *show, ":", "-x", "V=b", *show, ":", "-x", "W=c", *show]
    assert lines_of(mpi, *words) == ["0:ac", "1:bc", "2:ac"]


def test_a_named_variable_reaches_other_hosts_even_if_it_describes_this_one(mpi, far):
    env = {"DISPLAY": "d", "XDG_A": "a", "XDG_B": "b", "SSH_C": "c"}
    words = ["-x", "DISPLAY", "-x", "XDG_*", "-x", "PMIX_MINE=p", *echo("$DISPLAY$XDG_A$XDG_B$SSH_C$PMIX_MINE")]
    assert lines_of(mpi, *far, *words, env=env) == ["0:dabp"]


def test_lists_of_variables_limit_what_goes_to_other_hosts(mpi, far):
    show, env = echo("$A$B$EXEUNT_GRACE"), {"A": "a", "B": "b"}
    assert lines_of(mpi, *far, "-genvlist", "A", "--grace", "3", *show, env=env) == ["0:a3"]
    assert lines_of(mpi, *far, "-genvall", "-envnone", *show, ":", *show, env=env) == ["0:", "1:ab"]
    assert lines_of(mpi, *far, "-genvnone", "-envlist", "B", *show, ":", "-envall", *show, env=env) == ["0:b", "1:ab"]


def test_a_prefix_comes_before_the_users_search_paths(mpi):
    [line] = lines_of(mpi, "-c", 1, "--prefix", "/p", *echo("$PATH $LD_LIBRARY_PATH"), env={"LD_LIBRARY_PATH": "/old"})
    assert line.startswith("0:/p/bin:") and "/p/lib:/old" in line


@pytest.mark.parametrize("words, warning", [
    ("--mca pml ob1 -mca btl ^openib --gmca pml ucx", "have no effect on Exeunt here: pml, btl"),
    ("--mca btl_tcp_if_include absent0", "here: btl_tcp_if_include"),
    ("--mca oob_tcp_if_include 127.0.0.0/8 --mca btl_tcp_if_include lo", "here: oob_tcp_if_include"),
    ("--launcher fork --mca plm_rsh_args -v", "here: plm_rsh_args"),
    ("-x NEVER_SET", "NEVER_SET, which is not set"), ("--trace-calls", "without --events"),
    ("-env EXEUNT_TIMEOUT 5", "use --timeout"), ("--output merge -errfile errors", "-errfile-pattern has no effect"),
    ("-launcher fork -launcher-exec ssh", "-launcher-exec has no effect")])
def test_what_has_no_effect_gets_one_warning(mpi, words, warning):
    outcome = launch(mpi, *words.split(), "-n", 2, "true")
    assert outcome.status == 0 and outcome.stderr.endswith("\n") and outcome.stderr.count("\n") == 1
    assert warning in outcome.stderr


def test_quiet_silences_the_warnings(mpi):
    assert lines_of(mpi, "--mca", "pml", "ob1", "-q", "-n", 1, *echo("$OMPI_MCA_pml")) == ["0:ob1"]


def test_mca_parameters_with_a_meaning_are_translated(mpi, hop):
    parameters = {"btl_tcp_if_include": "absent0,lo", "plm_rsh_agent": f"{hop} : rsh", "plm_rsh_args": "-p 2222",
                  "mpi_ft_enable": "true", "orte_tag_output": "1", "mca_base_env_list": "A=1;B=2"}
    words = [word for pair in parameters.items() for word in ("--mca", *pair)]
    show = echo("$EXEUNT_INTERFACE $EXEUNT_ON_FAILURE $A$B")
    assert lines_of(mpi, *words, "-H", "far", *show) == ["[0] 0:absent0,lo continue 12"]
    assert (mpi.folder / "hop.log").read_text().startswith("-p 2222 far ")


@pytest.mark.parametrize("words, text", [
    ("-print-all-exitcodes", "not supported; the verdict"), ("--xterm 0", "-x DISPLAY xterm"), ("-info", "exeunt-info"),
    ("--tune=file", "--tune=file is not supported"), ("-check_mpi", "use --check"), ("-launcher manual", "'manual'"),
    ("--mca pml=ob1 true", "'pml=ob1'"), ("--mca mpi_ft_enable perhaps", "'perhaps' for mpi_ft_enable"),
    ("--mca rmaps_base_mapping_policy garbage", "garbage"), ("--stdin 2 -n 2", "ranks are 0 to 1"),
    ("--stdin some", "'some'"), ("-outfile-pattern out.%x", "%r"), ("-outfile-pattern out%", "%r"),
    ("--output tag,xml", "'tag,xml'"), ("--output-filename a:b", ":nocopy"), ("--app absent", "absent"),
    ("--output-filename /etc/passwd/logs", "Not a directory"), ("-errfile-pattern /tmp", "Is a directory")])
def test_a_refusal_is_one_line_that_says_what_to_do(mpi, words, text):
    outcome = launch(mpi, *words.split(), "true")
    assert outcome.status == 2 and text in outcome.stderr and outcome.stderr.count("\n") == 1


def test_each_option_has_one_row(mpi):
    table = (mpi.root / "src/launcher/options/option_table.c").read_text()
    accepted, refused = ([name for names in re.findall(start + r'"([^"]+)"', table, re.M) for name in names.split("|")]
                         for start in (r"^    \{", r"^    REFUSED\("))
    settings = re.findall(r'\.flag = "(.+)"', (mpi.root / "src/base/setting_table.c").read_text())
    assert len(accepted) > 50 and sorted(accepted + refused) == sorted({*accepted, *refused})
    assert not {*refused} & {*settings}


def test_hydras_name_runs_a_job_and_verbose_says_what_it_starts(mpi):
    outcome = mpi.command([mpi.build / "bin/mpiexec.hydra", "-v", "--grace", "7", "-n", 2, "echo", "a"]).finish()
    assert (outcome.status, outcome.stdout) == (0, "a\na\n")
    assert "EXEUNT_GRACE=7" in outcome.stderr and f"ranks 0 to 1 run in {mpi.folder}: echo a" in outcome.stderr


@pytest.mark.parametrize("option, text", [
    ("--app", b"-np 1 -x V=a printenv V\n-np 2 -x V=b printenv V W\n"),
    ("-configfile", b"\xef\xbb\xbf# two\r\n-genv V a\r\n\r\n-n 1 printenv V : # first\r\n"
                    b"-n\xc2\xa02\t-env V b \\\r\n  printenv\\\r\nV W")])
def test_a_file_has_a_program_on_each_line(mpi, option, text):
    (mpi.folder / "programs").write_bytes(text)
    assert lines_of(mpi, option, "programs", "-l", "-x", "W=w") == ["[0] a", "[1] b", "[1] w", "[2] b", "[2] w"]


@pytest.mark.parametrize("text, problem", [("# none\n", "names no program"), ("-n\ntrue\n", "-n needs a value"),
                                           ("--app programs\n", "only one"), ("true\n-n 2\n", "no program")])
def test_a_bad_file_of_programs_is_refused(mpi, text, problem):
    (mpi.folder / "programs").write_text(text)
    outcome = launch(mpi, "--app", "programs")
    assert outcome.status == 2 and problem in outcome.stderr


def hosts_of(mpi, *words):
    lines = lines_of(mpi, "--launcher", "fork", "-prepend-pattern", "%R %h", *words, "echo")
    return [line.split()[1] for line in lines]


@pytest.mark.parametrize("line, hosts", [
    ("-np 4 -hostfile nodes --allow-run-as-root --bind-to none -map-by slot -x PATH -mca btl ^openib", "aabb"),
    ("-np 3 -machinefile nodes --bynode --nooversubscribe --hetero-nodes --prefix /usr", "aba"),
    ("--hostfile nodes -pernode --use-hwthread-cpus", "ab"), ("-H a:4,b:4 -N 1 --oversubscribe", "ab"),
    ("-f nodes --mca rmaps_base_mapping_policy node --mca rmaps_base_oversubscribe 1 -np 5", "ababa"),
    ("-hosts a,b -ppn 2 -n 3 -genvall -genv A=1 -env B 2 -bootstrap fork", "aab"),
    ("--np 2 --ppn=1 --hostfile=nodes --genv=A=1 --envall", "ab")])
def test_the_options_of_a_typical_script_go_together(mpi, line, hosts):
    (mpi.folder / "nodes").write_text("a\na\nb\nb\n")
    assert "".join(hosts_of(mpi, "-q", *line.split())) == hosts


def test_hosts_may_be_given_as_ranges(mpi):
    (mpi.folder / "hosts").write_text("n[09-10]:2\nr[1-2]x[7,9].lab slots=1\n")
    assert hosts_of(mpi, "-f", "hosts") == "n09 n09 n10 n10 r1x7.lab r1x9.lab r2x7.lab r2x9.lab".split()
    assert hosts_of(mpi, "-host", "n[9-10,1],m") == "n9 n10 n1 m".split()


@pytest.mark.parametrize("text, problem", [
    ("n[3-1]", "bad range"), ("n[1-", "bad range"), ("n[]", "bad range"), ("n[a-c]", "bad range"),
    ("n[1-]", "bad range"), ("n[1-999999999]", "more than 65536 hosts"), ("n" * 250 + "[1]", "not a host name"),
    ("a user=me", "USER@HOST"), ("a binding=core", "--bind-to"), ("a ifhn=", "needs a host name"),
    ("a ifhn=b\na ifhn=c", "line 2"), ("a ifhn=192.0.2.1", "no interface has the address of ifhn=192.0.2.1")])
def test_a_bad_line_of_a_host_file_is_explained(mpi, text, problem):
    (mpi.folder / "hosts").write_text(text)
    outcome = launch(mpi, "--launcher", "fork", "-f", "hosts", "true")
    assert outcome.status == 2 and problem in outcome.stderr


def test_more_ranks_than_max_slots_get_a_warning(mpi):
    (mpi.folder / "hosts").write_text("localhost slots=1 max_slots=2\n")
    assert lines_of(mpi, "-f", "hosts", "-n", 2, "true") == []
    outcome = launch(mpi, "-f", "hosts", "-n", 3, "true")
    assert outcome.status == 0 and "3 ranks, which is more than its max_slots=2" in outcome.stderr


def test_ifhn_picks_the_address_of_a_hosts_ranks(mpi, network):
    network.run("ip", "address", "add", "10.9.0.1/32", "dev", "lo")
    (mpi.folder / "hosts").write_text("a ifhn=10.9.0.1\nb:1 ifhn=localhost\n")
    options = ["--launcher", "fork", "-f", "hosts"]
    job = mpi.start(2, "run_script", "init", "barrier", "0@say=ready", "hang", options=options)
    job.await_output("ready")
    assert ":" in mpi.command(["ss", "-Hltn", "src", "10.9.0.1"]).finish().stdout


NUMBERS = {"openmpi": "$OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE "
                      "$OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE",
           "mpich": "$PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS",
           "own": "$EXEUNT_RANK/$EXEUNT_SIZE $EXEUNT_LOCAL_RANK/$EXEUNT_LOCAL_SIZE"}


@pytest.mark.parametrize("choice", ["all", "openmpi", "mpich", "none"])
def test_a_rank_has_the_variables_that_wrappers_read_and_none_of_an_outer_launcher(mpi, choice):
    outer = {"PMI_FD": "9", "PMI_RANK": "7", "OMPI_COMM_WORLD_RANK": "7", "EXEUNT_PEER_VARIABLES": choice}
    lines = lines_of(mpi, "--virtual-hosts", 2, "-n", 3, *echo(",".join(NUMBERS.values()) + "$PMI_FD"), env=outer)
    assert lines == [f"{rank}:" + ",".join(numbers if family == "own" or choice in ("all", family) else "/ /"
                                           for family in NUMBERS)
                     for rank, numbers in enumerate(["0/3 0/2", "1/3 1/2", "2/3 0/1"])]


def test_mpichs_own_library_is_told_to_use_pmix_in_spite_of_pmi_size(mpi):
    show = echo("$MPIR_CVAR_PMI_VERSION")
    assert lines_of(mpi, *show, ":", "-env", "MPIR_CVAR_PMI_VERSION", "2", *show) == ["0:x", "1:2"]


def test_a_rank_starts_as_if_from_a_shell_in_its_folder(mpi, far):
    (mpi.folder / "sub").mkdir()
    (mpi.folder / "link").symlink_to("sub")
    mpi.prefix = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    words = ["-wd", "link", "printenv", "PWD", ":", "-wdir", "sub/../sub/", "printenv", "PWD", ":", "sh", "-c", "umask"]
    assert lines_of(mpi, "-l", *far, *words) == [f"[0] {mpi.folder}/link", f"[1] {mpi.folder}/sub", "[2] 0077"]


@pytest.mark.parametrize("reader, counts", [("2", "--x"), ("none", "---"), ("all", "xxx")])
def test_the_input_goes_to_the_ranks_that_are_named(mpi, reader, counts):
    lines = lines_of(mpi, "--virtual-hosts", 2, "-n", 3, "-l", "--stdin", reader, "wc", "-c", stdin=b"x" * 300000)
    assert lines == [f"[{rank}] {300000 if mark == 'x' else 0}" for rank, mark in enumerate(counts)]


def test_ranks_may_read_the_input_in_turn_or_not_at_all(mpi):
    late = "until [ -e done ]; do sleep 0.01; done; wc -c"
    words = ["true", ":", "sh", "-c", late, ":", "sh", "-c", "wc -c; : >done"]
    hosts = ["--launcher", "fork", "-host", "a,b:2"]
    assert lines_of(mpi, *hosts, "--stdin", "all", *words, stdin=b"x" * 999999) == ["999999"] * 2


BOTH_STREAMS = ["sh", "-c", '[ "$EXEUNT_RANK" = 1 ] || { echo out; echo err >&2; }']


def files_below(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_output_goes_to_files_by_pattern_and_replaces_old_ones(mpi):
    (mpi.folder / "errors").write_text("old and longer\n")
    words = ["-outfile-pattern", "%g/100%%.%r", "-errfile-pattern", "errors"]
    assert lines_of(mpi, *words, "-n", 3, *BOTH_STREAMS) == []
    assert files_below(mpi.folder) == {"0/100%.0": "out\n", "0/100%.1": "", "0/100%.2": "out\n", "errors": "err\nerr\n"}


def test_output_is_copied_to_a_folder_for_each_rank(mpi):
    outcome = launch(mpi, "--output-filename", "100%", "-n", 2, *BOTH_STREAMS)
    assert (outcome.stdout, outcome.stderr) == ("out\n", "err\n")
    assert files_below(mpi.folder / "100%/1") == {"rank.0/stdout": "out\n", "rank.0/stderr": "err\n",
                                                  "rank.1/stdout": "", "rank.1/stderr": ""}


@pytest.mark.unsanitized
def test_a_job_may_have_more_files_than_stay_open(mpi):
    assert lines_of(mpi, "--output", "file=log:nocopy:nojobid", "-n", 100, "sh", "-c", "echo a; echo b >&2") == []
    assert files_below(mpi.folder) == {f"log.{rank:03}.{name}": text for rank in range(100)
                                       for name, text in [("out", "a\n"), ("err", "b\n")]}


def test_a_file_that_cannot_be_written_fails_the_job(mpi):
    outcome = launch(mpi, "-outfile-pattern", "/dev/full", "-n", 2, "echo")
    assert outcome.status == 1 and "output to /dev/full: No space" in outcome.stderr


@pytest.mark.parametrize("words", ["--timestamp-output --tag-output --merge-stderr-to-stdout",
                                   "--output timestamp,tag,merge"])
def test_lines_get_the_time_and_the_streams_are_merged_in_order(mpi, words):
    outcome = launch(mpi, *words.split(), "-n", 1, *BOTH_STREAMS)
    prefix = r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\] \[0\] "
    assert re.fullmatch(f"{prefix}out\n{prefix}err\n", outcome.stdout) and outcome.stderr == ""
