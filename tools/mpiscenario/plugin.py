"""Makes pytest collect scenario files: pytest -p mpiscenario.plugin."""

from pathlib import Path
from typing import Iterator

import pytest

from .run_command import run_file
from .scenario import SUFFIX


class ScenarioItem(pytest.Item):
    def runtest(self) -> None:
        if report := run_file(self.path).report:
            pytest.fail(report, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[ScenarioItem]:
        yield ScenarioItem.from_parent(self, name=self.path.name.removesuffix(SUFFIX))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(SUFFIX):
        return None
    collector: pytest.Collector = ScenarioFile.from_parent(parent, path=file_path)
    return collector
