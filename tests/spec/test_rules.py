import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_rules_and_tests_name_each_other():
    rules = [rule for page in (ROOT / "spec").glob("*.md")
             for rule in re.findall(r"^- \*\*([A-Z]+-\d+)\*\*", page.read_text(), re.M)]
    named = {rule for source in (ROOT / "tests").rglob("*") if source.suffix in (".py", ".c", ".toml")
             for line in re.findall(r"(?:#|/\*) Rules: (.*)", source.read_text())
             for rule in re.findall(r"[A-Z]+-\d+", line)}
    assert len(rules) == len(set(rules)) > 60
    assert set(rules) == named


def test_the_coverage_page_is_current(mpi):
    page = mpi.command(["/usr/bin/python3", "-B", "-m", "generator", "--coverage"], cwd=ROOT / "src/bindings").finish()
    assert page.stdout.strip() == (ROOT / "docs/coverage.md").read_text().strip()
