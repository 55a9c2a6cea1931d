"""The tool that plants bugs. docs/mutation.md describes it."""

import json
import subprocess
import sys

import pytest
from mutate.mutants import Source, draw, locate

SOURCE = """\
#include <assert.h>
#define LIMIT (1 + 2)
int unused;
int clamp(int value, int most)
{
    assert(most > 0);
    int least = -most; /* not a + b */
    if (value > most)
        value = most;
    unused = 1;
    return value < least ? least : value;
}
int never_called(int a, int b)
{
    return a && b;
}
long distance(char *a, char *b)
{
    return a - b;
}
"""


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    (root / "src").mkdir(parents=True)
    (root / "src/clamp.c").write_text(SOURCE)
    return root


def test_bugs_are_found_in_code_and_not_in_comments_macros_or_assertions():
    assert [(bug.line, bug.original, bug.changed) for bug in Source("clamp.c", SOURCE).mutants()] == [
        (8, "value > most", "!(value > most)"), (8, "value > most", "value >= most"), (9, "value = most", ""),
        (10, "unused = 1", ""), (11, "value < least", "value <= least"), (15, "a && b", "a || b"),
        (19, "a - b", "a + b")]


def test_a_seed_decides_the_draw_and_a_longer_draw_continues_it(project):
    assert draw(project, 1, 6)[:4] == draw(project, 1, 4) != draw(project, 2, 4)
    assert sorted(bug.line for bug in draw(project, 1, 6)) == [8, 9, 10, 11, 15, 19]
    with pytest.raises(ValueError, match="the 6 lines"):
        draw(project, 1, 7)


def test_a_bug_follows_its_line_into_another_version(project):
    bugs = {bug.line: bug for bug in draw(project, 1, 6)}
    twin = SOURCE[:SOURCE.index("int never_called")].replace("clamp", "twin")
    (project / "src/clamp.c").write_text(twin + SOURCE.replace("unused = 1", "unused = 2"))
    assert locate(project, bugs[9]).line == 21 and locate(project, bugs[10]) is None


def test_a_run_tells_what_became_of_each_bug(mpi, project):
    (project / "main.c").write_text("int clamp(int, int);\nint main(void) { return clamp(9, 5) != 5; }\n")
    (project / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.24)\nproject(clamp C)\n"
                                            "add_executable(clamp main.c src/clamp.c)\n")
    (project / "test_clamp.py").write_text("import subprocess\n"
                                           "def test_broken(): assert False\n"
                                           "def test_clamp(): subprocess.run('build/clamp', check=True)\n")
    subprocess.run(["git", "init", "-q", project], check=True)

    def mutate(*words):
        return mpi.command([sys.executable, "-m", "mutate", "--source", project, *words]).finish()

    assert mutate("draw", "bugs", "--seed", 1, "--count", 6).status == 0
    number = {bug["line"]: int(number) for number, bug in json.loads((mpi.folder / "bugs").read_text()).items()}
    outcome = mutate("run", "bugs", "--pytest", "test_clamp.py")
    results = [line.strip() for line in outcome.lines if line.startswith("    ")]
    assert outcome.status == 0 and "test_broken fails with no bug" in outcome.stdout
    assert [results[number[line] - 1] for line in (9, 10, 15, 19)] == [
        "caught by test_clamp.py::test_clamp", "NOT CAUGHT; 1 tests reach it", "NOT CAUGHT; 0 tests reach it",
        "does not compile"]
    assert (project / "src/clamp.c").read_text() == SOURCE
    assert "neither empty nor" in mutate("run", "bugs", "--work", project).stderr
