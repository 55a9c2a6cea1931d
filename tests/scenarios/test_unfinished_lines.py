"""Progress bars, terminals and lines that are longer than mpiexec keeps."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
import tty

import pytest

LONG = 9 << 20


def wait_for(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


class Terminal:
    def __init__(self, mpi):
        self.mpi = mpi
        self.ours, self.theirs = pty.openpty()
        tty.setraw(self.theirs)
        self.text = ""

    def start(self, *words):
        redirect = 'exec "$@" >"$0" 2>&1'
        return self.mpi.command(["sh", "-c", redirect, os.ttyname(self.theirs), self.mpi.mpiexec, *words])

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def await_text(self, text):
        def has_text():
            if select.select([self.ours], [], [], 0)[0]:
                self.text += os.read(self.ours, 65536).decode()
            return text in self.text
        self.mpi.until(has_text)


@pytest.fixture
def terminal(mpi):
    made = Terminal(mpi)
    yield made
    os.close(made.ours)
    os.close(made.theirs)


@pytest.mark.parametrize("step", [r"\r50%%", "."])
def test_a_bar_that_never_pauses_is_drawn_as_it_goes(mpi, terminal, step):
    job = terminal.start("-n", 1, "sh", "-c", f'until [ -e seen ]; do printf "{step}" >&2; sleep 0.01; done')
    terminal.await_text(step[-1])
    (mpi.folder / "seen").touch()
    assert job.finish().status == 0


def test_a_bar_reaches_a_log_as_it_goes_and_keeps_its_tag(mpi):
    job = mpi.command([mpi.mpiexec, "-l", "-n", 1, "sh", "-c", rf'printf "a\r\n1\r2"; {wait_for("seen")}; echo'])
    job.await_output("2")
    (mpi.folder / "seen").touch()
    assert job.finish().stdout == "[0] a\r\n[0] 1\r[0] 2\n"


def test_the_bars_of_several_ranks_share_a_row_of_the_terminal(mpi, terminal):
    job = terminal.start("-n", 2, "sh", "-c", r'printf "\rbar$EXEUNT_RANK"')
    terminal.await_text("bar0")
    terminal.await_text("bar1")
    assert job.finish().status == 0 and "\n" not in terminal.text


def test_both_streams_are_terminals_of_the_windows_size_and_follow_it(mpi, terminal):
    terminal.resize(40, 132)
    script = f'sizes() {{ echo $(stty size <&3) and $(stty size <&2); }}; exec 3>&1; ' \
        f'trap "sizes; exit 0" WINCH; sizes; {wait_for("never")}'
    job = terminal.start("-n", 1, "sh", "-c", script)
    terminal.await_text("40 132 and 40 132\n")
    terminal.resize(25, 90)
    job.process.send_signal(signal.SIGWINCH)
    terminal.await_text("25 90 and 25 90\n")
    assert job.finish().status == 0


def letters(letter, count=LONG):
    return f"head -c {count} /dev/zero | tr '\\0' {letter}"


def test_long_lines_of_several_ranks_stay_whole(mpi):
    script = f"echo short; {letters('$EXEUNT_RANK')}; echo; echo short"
    output = mpi.folder / "output"
    words = ["--virtual-hosts", 2, "-outfile-pattern", output, "-n", 3, "sh", "-c", script]
    assert mpi.command([mpi.mpiexec, *words]).finish().status == 0
    lines = sorted((line[0], len(line), line.count(line[0])) for line in output.read_text().splitlines())
    assert lines == [(rank, LONG, LONG) for rank in "012"] + [("s", 5, 1)] * 6


@pytest.mark.parametrize("ending", ["echo", "exit"])
def test_a_long_line_holds_back_the_output_of_others_but_not_their_progress(mpi, ending):
    first = f"{letters('a')}; : >begun; {wait_for('printed')}; {ending}"
    second = f"{wait_for('begun')}; seq 100000; : >printed; {wait_for('seen')}"
    output = mpi.folder / "output"
    job = mpi.command([mpi.mpiexec, "-outfile-pattern", output, "sh", "-c", first, ":", "sh", "-c", second])
    expected = "a" * LONG + "\n" + "".join(f"{number}\n" for number in range(1, 100001))
    mpi.until(lambda: output.exists() and output.stat().st_size >= len(expected))
    (mpi.folder / "seen").touch()
    is_whole = output.read_text() == expected
    assert job.finish().status == 0 and is_whole
