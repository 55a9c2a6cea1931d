"""The project's tests, of ctest and of pytest, as things that can be run one at a time and more than once."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence, cast

import pytest
from _pytest.runner import runtestprotocol

from .search import Test

OVERDUE = "it passed its deadline"


def ctest_tests(build: Path, pattern: str) -> Iterator[Test]:
    listing = subprocess.run(["ctest", "--test-dir", build, "-R", pattern, "--show-only=json-v1"], check=True,
                             stdout=subprocess.PIPE).stdout
    for test in json.loads(listing)["tests"]:
        yield Test(test["name"], partial(run_ctest, build, test["name"]))


def run_ctest(build: Path, name: str, deadline: float | None) -> str | None:
    with subprocess.Popen(["ctest", "--test-dir", build, "-R", f"^{name}$", "--output-on-failure"], text=True,
                          errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          start_new_session=True) as process:
        try:
            output, _ = process.communicate(timeout=deadline)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return OVERDUE
    reasons = [line.strip() for line in output.splitlines() if "FAILED" in line or "***" in line]
    return "; ".join(reasons[:3]) or "it failed" if process.returncode else None


def run_pytest_item(item: pytest.Item, deadline: float | None) -> str | None:
    # The exception unwinds the test, whose fixtures then end its jobs.
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(OVERDUE))
    signal.setitimer(signal.ITIMER_REAL, deadline or 0)
    try:
        # Naming the session as what comes next keeps its fixtures, such as a cluster, for later runs.
        reports = runtestprotocol(item, log=False, nextitem=cast(pytest.Item, item.session))
    except pytest.fail.Exception:
        return OVERDUE
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return next((" ".join(report.longreprtext.split())[-300:] for report in reports if report.failed), None)


def visit_pytest_tests(copy: Path, arguments: Sequence[str], visit: Callable[[Test], None]) -> None:
    """A test can run only inside its pytest session, so the caller is called from there."""
    class Loop:
        def pytest_runtestloop(self, session: pytest.Session) -> bool:
            for item in session.items:
                visit(Test(item.nodeid, partial(run_pytest_item, item)))
            return True

    os.chdir(copy)
    os.environ.update(TEST_BUILD_DIR=str(copy / "build"), PYTHONPATH=str(copy / "tools"))
    sys.path.insert(0, str(copy / "tools"))
    options = ["-qq", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={copy.parent / 'pytest'}"]
    if pytest.main([*options, *arguments], plugins=[Loop()]) != pytest.ExitCode.OK:
        raise ValueError(f"pytest cannot collect the tests of: {' '.join(arguments)}")
