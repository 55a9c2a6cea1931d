"""mpiscenario run: runs scenario files and reports on them."""

import re
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .events import LogError
from .scenario import SUFFIX, ScenarioError, load
from .runner import Runner


@dataclass
class FileResult:
    path: Path
    kind: str  # passed, or as in JUnit: failure or error
    report: str
    seconds: float


def run_file(path: Path) -> FileResult:
    began = time.monotonic()
    try:
        with Runner(load(path), path.parent) as runner:
            report = runner.check()
        kind = "failure" if report else "passed"
    except (ScenarioError, LogError, OSError) as error:
        kind, report = "error", f"{path}: {error}"
    return FileResult(path, kind, report, time.monotonic() - began)


def _collect(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = sorted(path.rglob("*" + SUFFIX)) if path.is_dir() else [path]
        if not found:
            raise ScenarioError(f"{path} has no *{SUFFIX} file")
        files += found
    return list(dict.fromkeys(files))


def _printable(text: str) -> str:
    return re.sub("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "?", text)


def _write_junit(results: list[FileResult], path: Path) -> None:
    kinds = [result.kind for result in results]
    suite = ElementTree.Element("testsuite", name="mpiscenario", tests=str(len(results)),
                                failures=str(kinds.count("failure")), errors=str(kinds.count("error")))
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname="mpiscenario", name=_printable(str(result.path)),
                                      time=f"{result.seconds:.3f}")
        if report := _printable(result.report):
            ElementTree.SubElement(case, result.kind, message=report.splitlines()[0]).text = report
    ElementTree.ElementTree(suite).write(path, encoding="utf-8", xml_declaration=True)


def run(paths: list[Path], jobs: int, junit: Path | None) -> int:
    files, results = _collect(paths), []
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(run_file, files):
            results.append(result)
            word = {"passed": "ok", "failure": "FAILED", "error": "ERROR"}[result.kind]
            print(_printable(f"[{len(results)}/{len(files)}] {word} {result.path} ({result.seconds:.2f} s)\n"
                             + textwrap.indent(result.report, "    ")).rstrip(), flush=True)
    if junit:
        _write_junit(results, junit)
    kinds = [result.kind for result in results]
    print(f"{kinds.count('passed')} of {len(files)} scenarios passed")
    if "error" in kinds:
        return 2
    return 1 if "failure" in kinds else 0
