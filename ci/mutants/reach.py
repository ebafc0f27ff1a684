"""Which scenarios and properties reach which lines, and what each costs."""

import shlex
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PROPERTY_CASES = ["--cases", "300"]
PROPERTY_SECONDS = 10.0

LINES = """select path, context, numbits from line_bits
    join file on file.id = file_id join context on context.id = context_id"""


@dataclass
class Run:
    arguments: list[str]
    seconds: float
    lines: dict[Path, set[int]]


def measure(binary: Path, modules: list[str], selection: list[str], work: Path) -> None:
    """Runs the selection, or all scenarios and properties, on a Hermes with no fault planted."""
    shutil.rmtree(work / "check", ignore_errors=True)
    cover = [word for module in modules for word in ("--cover", module)]
    with (work / "scenarios.xml").open("w") as results:
        run = ["run", *selection, "--format", "junit", "--coverage", str(work / "run")]
        subprocess.run([binary, *run, *cover], stdout=results, check=False)
    if not selection:
        check = ["check", *PROPERTY_CASES, "--coverage", str(work / "check")]
        subprocess.run([binary, *check, *cover], stdout=sys.stderr, check=True)


def lines_by_command(data_file: Path) -> dict[str, dict[Path, set[int]]]:
    found: dict[str, dict[Path, set[int]]] = defaultdict(dict)
    # A run that reaches none of the modules leaves no report.
    if not data_file.exists():
        return found
    for path, context, bits in sqlite3.connect(data_file).execute(LINES):
        # coverage.py stores a set of lines as one bit for each.
        number = int.from_bytes(bits, "little")
        found[context][Path(path)] = {n for n in range(len(bits) * 8) if number >> n & 1}
    return found


def runs(work: Path) -> list[Run]:
    """Leaves out a scenario that is red already, since it would seem to catch every mutant."""
    seconds: dict[str, float] = defaultdict(float)
    red = set()
    for test in ElementTree.parse(work / "scenarios.xml").iter("testcase"):
        seconds[test.attrib["classname"]] += float(test.get("time", 0))
        if test.find("failure") is not None or test.find("error") is not None:
            red.add(test.attrib["classname"])
    if red:
        print("left out, since they are not ok:", *sorted(red), file=sys.stderr)
    found = [
        Run(shlex.split(command)[1:], 0.0, lines)
        for command, lines in lines_by_command(work / "run/.coverage").items()
    ]
    shares = Counter(run.arguments[1] for run in found)
    for run in found:
        run.seconds = seconds[run.arguments[1]] / shares[run.arguments[1]]
    options = [*PROPERTY_CASES, "--out", str(work / "failures")]
    return [run for run in found if run.arguments[1] not in red] + [
        Run([*shlex.split(command)[1:], *options], PROPERTY_SECONDS, lines)
        for command, lines in lines_by_command(work / "check/.coverage").items()
    ]


def reaching(every_run: list[Run], path: Path, lines: set[int]) -> list[Run]:
    """Those that do the most in this file for their time come first."""
    found = [run for run in every_run if lines & run.lines.get(path, set())]
    imported = min((len(run.lines[path]) for run in found), default=0)
    return sorted(found, key=lambda run: run.seconds / (len(run.lines[path]) - imported + 5))


def statements(work: Path, folder: Path) -> dict[Path, dict[int, bool]]:
    """Each statement's line, and whether a scenario or a property reached it."""
    found: dict[Path, dict[int, bool]] = defaultdict(dict)
    for report in work.glob("*/coverage.xml"):
        for file in ElementTree.parse(report).iter("class"):
            own = found[folder / file.attrib["filename"]]
            for line in file.iter("line"):
                number = int(line.attrib["number"])
                own[number] = own.get(number, False) or line.attrib["hits"] != "0"
    return found
