"""How results are compared, and what is learnt from runs that should be alike. No job runs here."""

import pytest
from mpiscenario import user_check
from mpiscenario.comparison import Comparison
from mpiscenario.explore import noise
from mpiscenario.scenario import Expectations

pytestmark = pytest.mark.unsanitized


def differs(expect, expected, actual, distinct=True):
    return any(Comparison(expect).output("", expected, actual, distinct=distinct))


@pytest.mark.parametrize("expected, actual, keys, is_different", [
    ("e 1.0000001", "e 1.0000002", {}, True), ("e 1.0000001", "e 1.0000002", {"tolerance": 1e-6}, False),
    ("e 1.0", "e 1.1", {"tolerance": 1e-6}, True), ("e 1.0", "f 1.0", {"tolerance": 1e-6}, True),
    ("e  1.0D+00", "e 0.9999999D+00", {"tolerance": 1e-6}, False), ("e 3", "e 3.0000001", {"tolerance": 1e-6}, False),
    ("n 1000000000", "n 1000000001", {"tolerance": 1e-6}, True), ("e 1.0", "e nan", {"tolerance": 1}, True),
    ("r 1e-20", "r -3e-20", {"tolerance": 1e-6}, True), ("r 1e-20", "r -3e-20", {"absolute_tolerance": 1e-12}, False),
    ("sum 4 in  0.5 s", "sum 4 in 10.5 s", {"varying": ["sum # in * s"]}, False),
    ("sum 4 in 0.5 s", "sum 3 in 0.5 s", {"varying": ["sum # in * s"]}, True),
    ("** 2 # 0x7f", "** 2 # 0xa0", {"varying": ["## # # *"]}, False)])
def test_a_line_differs_only_beyond_what_is_allowed(expected, actual, keys, is_different):
    for distinct in False, True:
        assert differs(Expectations(**keys), [expected], [actual], distinct) == is_different


def test_only_expected_lines_count_how_often_a_line_is_there():
    expect = Expectations(tolerance=1e-6)
    assert not differs(expect, ["e 1.0", "e 1.0000001"], ["e 1.0"])
    assert differs(expect, ["e 1.0", "e 1.0000001"], ["e 1.0"], distinct=False)


@pytest.mark.parametrize("one, other, templates", [
    (["sum 4 in 0.25 s", "steps 9"], ["steps 9", "sum 4 in 0.31 s"], ["sum # in * s"]),
    (["rank 0 took 1.5", "rank 1 took 2.5"], ["rank 1 took 1.7", "rank 0 took 2.5"], ["rank # took *"]),
    (["1,0.5,7", "2,0.6,8"], ["1,0.4,7", "2,0.7,8"], ["#,*,#"]), (["a 1"], ["a 1"], [])])
def test_the_numbers_that_differ_between_clean_runs_are_found(one, other, templates):
    learnt = noise.learn_from_lines(Expectations(), one, other)
    assert learnt.varying == templates and not differs(learnt, one, other)


@pytest.mark.parametrize("one, other", [(["on Monday"], ["on Tuesday"]), (["42", "0.13"], ["42", "0.17"]), (["a"], [])])
def test_other_differences_are_not_passed_over(one, other):
    with pytest.raises(noise.Unexplained):
        noise.learn_from_lines(Expectations(), one, other)


def folder_with(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def test_files_are_compared_in_order_and_binary_ones_exactly(tmp_path):
    clean = folder_with(tmp_path / "a", {"order": b"1\n2\n", "near": b"1.0\n", "raw": b"\0a", "gone": b"",
                                         "short": b"1\n2\n", "logs/x": b"1"})
    actual = folder_with(tmp_path / "b", {"order": b"2\n1\n", "near": b"1.00001\n", "raw": b"\0b", "new": b"",
                                          "short": b"1\n"})
    problems = Comparison(Expectations(tolerance=1e-3, ignore_files=["logs/"])).folder(clean, actual)
    assert [problem.split()[2] for problem in problems] == ["gone", "order", "raw", "short"]


def test_files_that_differ_between_clean_runs_are_found(tmp_path):
    one = folder_with(tmp_path / "a", {"run-4711.log": b"", "raw[1]": b"\0a", "text": b"4 at 17\n", "same": b"1"})
    other = folder_with(tmp_path / "b", {"run-4801.log": b"", "raw[1]": b"\0b", "text": b"4 at 18\n", "same": b"1"})
    learnt = noise.learn_from_folders(Expectations(), one, other)
    assert (learnt.ignore_files, learnt.varying) == (["run-*.log", "raw[[]1]"], ["# at *"])
    assert list(Comparison(learnt).folder(one, other)) == []


@pytest.mark.parametrize("command, moved", [
    ("./check x", "./../check x"), ("'./check'<result", "./../check<result"), ("./check", "./../check"),
    ("grep -q 4 ./check", "grep -q 4 ./check"), ("./made_by_the_job", "./made_by_the_job")])
def test_a_checks_script_is_found_from_where_the_user_is(tmp_path, command, moved):
    (tmp_path / "check").touch()
    assert user_check.with_program_from(tmp_path, command, tmp_path / "found") == moved
