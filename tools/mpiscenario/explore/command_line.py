"""The options of mpiscenario explore, and the scenario that they make of its target."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..argument_types import pattern, positive, tolerance
from ..runner import COMPILERS, Runner
from ..scenario import POLICIES, VERSION, Expectations, Scenario, ScenarioError, check, load, seconds
from .command import explore
from .options import Options

DEFAULT_RANKS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    job = parser.add_argument_group("the job").add_argument
    job("-n", "--ranks", type=positive, help=f"for a program or source file (default: {DEFAULT_RANKS})")
    job("--hosts", type=positive, metavar="N", help="spread the ranks over virtual hosts, and kill those too")
    job("--on-failure", choices=POLICIES, help="mpiexec's policy (default: from the program's calls)")
    job("--flag", action="append", default=[], help="for the compiler, as in --flag=-DDEBUG")
    job("--input", action="append", default=[], metavar="PATH", help="a file or folder to copy to where the job runs")

    judging = parser.add_argument_group("judging a run").add_argument
    judging("--ignore", action="append", default=[], type=pattern, metavar="PATTERN",
            help="lines of output and of files that may differ")
    judging("--ignore-file", action="append", default=[], metavar="GLOB", help="files and folders that may differ")
    judging("--tolerance", type=tolerance, metavar="RELATIVE", help="by how much real numbers may differ, as 1e-9")
    judging("--absolute-tolerance", type=tolerance, metavar="AMOUNT", help="the same for numbers near 0")
    judging("--check", metavar="COMMAND", help="judges in place of the comparison with a clean run; it runs in the "
            "job's folder, and gets the job's output as its input")
    judging("--deadline", metavar="TIME", help="when a run has hung (default: from the clean run)")

    search = parser.add_argument_group("the search").add_argument
    search("--action", help="the fault, without rank and trigger (default: kill)")
    search("--only", default="", type=pattern, metavar="PATTERN",
           help="try only faults, at these functions and points; ^mid- picks the protocol points")
    search("--budget", type=positive, default=400, metavar="RUNS", help="(default: 400)")
    search("--seed", type=positive, metavar="N", help="another seed gives another search (default: 1)")
    search("--real-time", action="store_true", help="do not run deterministically")
    search("--fail-fast", action="store_true", help="stop at the first run that goes wrong")
    search("--findings", type=positive, default=5, metavar="N", help="the most to write (default: 5)")
    search("-o", "--output", type=Path, default=Path("found"), metavar="FOLDER", help="(default: found)")
    parser.add_argument("target", help="a scenario file, a source file or a program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the program")


def _target(given: argparse.Namespace) -> tuple[Scenario, Path]:
    target = Path(given.target)
    if target.suffix == ".toml":
        if given.arguments or given.flag or given.ignore or given.input or given.check:
            raise ScenarioError("a scenario file holds its own arguments, flags, inputs, patterns and check; "
                                "options go before it")
        return load(target), target.parent
    is_source = target.suffix.lower() in COMPILERS
    program, source = ("", given.target) if is_source else (given.target, "")
    return Scenario(VERSION, program, source, given.flag, given.arguments, given.input, DEFAULT_RANKS,
                    policy="continue", expect=Expectations(ignore=given.ignore, check=given.check or "")), Path()


def _with_options(scenario: Scenario, given: argparse.Namespace) -> Scenario:
    expect = replace(scenario.expect, ignore_files=scenario.expect.ignore_files + given.ignore_file)
    if given.tolerance is not None:
        expect = replace(expect, tolerance=given.tolerance)
    if given.absolute_tolerance is not None:
        expect = replace(expect, absolute_tolerance=given.absolute_tolerance)
    if given.check is not None and not given.check.strip():
        raise ScenarioError("--check is empty")
    if given.check and (given.ignore or given.ignore_file or given.tolerance or given.absolute_tolerance):
        raise ScenarioError("--check judges in place of the comparison, which so has nothing to ignore or tolerate")
    if given.ranks and Path(given.target).suffix == ".toml":
        print(f"The scenario says how many ranks there are, so -n {given.ranks} has no effect.")
    elif given.ranks:
        scenario = replace(scenario, ranks=given.ranks)
    return check(replace(scenario, hosts=given.hosts or scenario.hosts, policy=given.on_failure or scenario.policy,
                         seed=given.seed or scenario.seed, expect=expect))


def run(given: argparse.Namespace) -> int:
    scenario, home = _target(given)
    scenario = _with_options(scenario, given)
    actions = ("kill", "kill-host") if given.hosts and given.hosts > 1 else ("kill",)
    asks_for_faults = given.on_failure or given.action or given.only or Path(given.target).suffix == ".toml"
    options = Options(actions=(given.action.strip(),) if (given.action or "").strip() else actions, only=given.only,
                      budget=given.budget, jobs=given.jobs, output=given.output,
                      deadline=seconds(given.deadline) if given.deadline else 0, max_findings=given.findings,
                      fails_fast=given.fail_fast, is_real_time=given.real_time, chooses_policy=not asks_for_faults)
    with Runner(scenario, home) as runner:
        return explore(runner, options)
