"""mpiscenario answers an endless or absurd file with the limit that it meets, and still opens large real ones."""

import os
from pathlib import Path

import pytest
from mpiscenario import bounded_read, copy_inputs, events, scenario

pytestmark = pytest.mark.unsanitized
HEADER = '{"time":0,"event":"log","format":"exeunt-events","version":1}\n'
EVENT = '{"time":1,"event":"start","rank":0}'
# Processor time does not depend on the machine's load. A tool that runs on is killed, and so does not return 2.
BOUNDS = "ulimit -t 10 -v 2000000 -f 500000"


def shell(mpi, script):
    outcome = mpi.command(["bash", "-c", f"{BOUNDS}; {script}"]).finish(orphans=True)
    return outcome.status, outcome.stdout + outcome.stderr


@pytest.mark.parametrize("script, words", [
    ("mpiscenario timeline /dev/zero", "at most 256 MiB"),
    (f"(cat head; yes '{EVENT}') | mpiscenario timeline /dev/stdin", "at most 256 MiB"),
    ("truncate -s 100M head; mpiscenario timeline head", "at most 16 MiB, and line 2 has more"),
    ("yes '' | head -c 100M >>head; mpiscenario timeline head", "at most 100,000 blank lines"),
    (f"yes '{EVENT}' | head -c 100M >log; mpiscenario timeline log", "no event log"),
    ("mkfifo log; mpiscenario timeline log", "a writer within 1 s"),
    ("""echo '{"time":1,"event":"start","rank":[]}' >>head; mpiscenario timeline head""", "head:2: this line is no"),
    ("mpiscenario run /dev/zero", "at most 1 MiB"),
    ("mkfifo a.scenario.toml; mpiscenario run .", "a writer within 1 s"),
    ("mkfifo a.toml; mpiscenario explore a.toml", "a writer within 1 s")])
def test_an_endless_log_or_scenario_is_refused(mpi, script, words):
    (mpi.folder / "head").write_text(HEADER)
    status, output = shell(mpi, script)
    assert status == 2 and words in output


def test_a_log_that_memory_cannot_hold_is_refused_unread(mpi):
    with open(mpi.folder / "log", "w") as log:
        log.truncate(bounded_read.largest_file() + 1)
    status, output = shell(mpi, "mpiscenario timeline log")
    assert status == 2 and "an eighth of the memory" in output


@pytest.mark.parametrize("text, words", [
    pytest.param("a." * 400_000 + "a = 1", "at most 8 parts", id="dotted key"),
    pytest.param("[" + '"a".' * 200_000 + "a]", "at most 8 parts", id="dotted table"),
    pytest.param("seed = 0x" + "f" * 900_000, "at most 1000 characters", id="number"),
    pytest.param("flags = " + "[" * 900_000, "not TOML", id="nesting"),
    pytest.param("flags = " + '"\\' * 400_000, "not TOML", id="open strings"),
    pytest.param(f"expect.deadline = '{'1' * 900_000}!'", "is not a time", id="time"),
    pytest.param(f"expect.ignore = ['{'(' * 900_000}']", "no regular expression", id="pattern"),
    pytest.param(f"arguments = ['{'x' * 900_000}']", "a.scenario.toml: [Errno 7] Argument list", id="argument")])
def test_an_absurd_scenario_is_refused(mpi, text, words):
    (mpi.folder / "a.scenario.toml").write_text(f"version = 1\nprogram = 'true'\n{text}\n")
    status, output = shell(mpi, "mpiscenario run a.scenario.toml")
    assert status == 2 and words in output and len(output) < 1000


@pytest.mark.parametrize("name, setup, words", [
    ("/dev/zero", "true", "only regular files and folders"),
    ("in", "mkdir in; ln -s /dev/zero in/link", "in/link: only regular files and folders"),
    ("in", "mkfifo in", "only regular files and folders"),
    ("in", "mkdir -p in/sub; ln -s .. in/sub/a; ln -s .. in/sub/b", "may not lead back to a folder that holds it"),
    ("0", "mkdir {0..30}; for i in {1..30}; do ln -s ../$i $((i - 1))/a; ln -s ../$i $((i - 1))/b; done",
     "at most 1,000,000 files"),
    ("d", "mkdir -p $(printf 'd/%.0s' {1..300})", "at most 256 deep"),
    ("in", "mkdir in; export TMPDIR=$PWD/in", "cannot be copied into itself"),
    ("/proc/self/pagemap", "true", "at most 64 MiB longer than it claims")])
def test_an_endless_input_is_refused(mpi, name, setup, words):
    (mpi.folder / "a.scenario.toml").write_text(f"version = 1\nprogram = 'true'\ninputs = ['{name}']\n")
    status, output = shell(mpi, f"{setup}; mpiscenario run a.scenario.toml")
    assert status == 2 and f"inputs has '{name}'" in output and words in output


def test_an_input_that_cannot_fit_is_refused_before_it_is_copied(tmp_path):
    survey = copy_inputs.Survey(tmp_path)
    with open(tmp_path / "sparse", "w") as file:
        file.truncate(2 * bounded_read.MIB)
    survey.free_space = bounded_read.MIB
    with pytest.raises(bounded_read.LimitError, match="at most the 1 MiB free"):
        survey.measure(tmp_path / "sparse")


def test_inputs_are_copied_through_links_with_their_modes(tmp_path):
    for name in ("in/sub", "job"):
        (tmp_path / name).mkdir(parents=True)
    content = bytes(range(251)) * 10_000
    (tmp_path / "in/sub/file").write_bytes(content)
    (tmp_path / "in/sub/file").chmod(0o751)
    (tmp_path / "in/link").symlink_to("sub")
    for source in (tmp_path / "in", tmp_path / "in/link/file", Path(os.devnull)):
        copy_inputs.copy(source, tmp_path / "job")
    for copy in (tmp_path / "job" / name for name in ("in/sub/file", "in/link/file", "file")):
        assert copy.read_bytes() == content and copy.stat().st_mode & 0o777 == 0o751
    assert not (tmp_path / "job/in/link").is_symlink() and (tmp_path / "job/null").read_bytes() == b""


def test_dots_and_long_words_in_strings_and_comments_meet_no_limit(tmp_path):
    text = "a." * 20 + "b" * 2000
    (tmp_path / "s").write_text(f'''version = 1 # {text} "
        program = "\\"{text}"
        arguments = ['{text}', """\n""{text}\\"""""", \'\'\'\n''{text}\'\'\'\'\']
        expect.files."{text}" = "x"''')
    assert scenario.load(tmp_path / "s").arguments == [text, f'""{text}"""', f"''{text}''"]


def test_a_log_with_a_very_long_verdict_is_read_whole(tmp_path):
    (tmp_path / "log").write_text(f'{HEADER}\n{{"time":2,"event":"verdict","text":"{"x" * (8 << 20)}"}}\n{EVENT}\n')
    assert [event.name for event in events.read(tmp_path / "log")] == ["start", "verdict"]


def test_a_log_is_read_from_a_pipe_whose_writer_is_late(mpi):
    (mpi.folder / "log").write_text(f"{HEADER}{EVENT}\n")
    delay = 2 * bounded_read.WRITER_TIMEOUT
    assert shell(mpi, f"mpiscenario timeline <(sleep {delay}; cat log) -o page") == (0, "page\n")
    assert '"rank":0' in (mpi.folder / "page").read_text()
