"""Writes the records of all runs as coverage.py's data file and as Cobertura XML."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import coverage

NOT_SOURCES = {"tests", "test", "build", "dist", "target", "node_modules", "__pycache__"}
NOT_MODULES = ("test_*.py", "*_test.py", "conftest.py", "setup.py")


def is_python(path: Path) -> bool:
    """A hook often has no suffix, and names Python on its first line."""
    if path.suffix or not os.access(path, os.R_OK):
        return path.suffix == ".py"
    with path.open("rb") as file:
        first_line = file.readline(256)
    return first_line.startswith(b"#!") and b"python" in first_line


def python_files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, children, names in os.walk(root):
        children[:] = [
            child
            for child in children
            if child not in NOT_SOURCES
            and not child.startswith(".")
            and not Path(folder, child, "pyvenv.cfg").exists()
        ]
        for path in (Path(folder, name) for name in names):
            if path.is_file() and is_python(path) and not any(map(path.match, NOT_MODULES)):
                yield path


class Sources:
    """The files that the report is about. A copy is known by its bytes."""

    def __init__(self, roots: list[Path]) -> None:
        self.paths = {path for root in roots for path in python_files(root)}
        self.by_digest: defaultdict[str, list[Path]] = defaultdict(list)
        for path in sorted(self.paths):
            self.by_digest[hashlib.sha256(path.read_bytes()).hexdigest()].append(path)

    def original(self, path: Path, digest: str) -> Path | None:
        def shared_end(other: Path) -> int:
            return len(os.path.commonprefix([path.parts[::-1], other.parts[::-1]]))

        if path in self.paths:
            return path
        return max(self.by_digest[digest], key=shared_end, default=None)


def main(out: Path, records: Path, roots: list[Path]) -> None:
    sources = Sources(roots)
    data = coverage.CoverageData(out / ".coverage")
    reached = 0
    for record in records.iterdir():
        context, entries = map(json.loads, record.read_text().splitlines())
        lines: defaultdict[str, set[int]] = defaultdict(set)
        for entry in entries:
            if original := sources.original(Path(entry["path"]), entry["digest"]):
                lines[str(original)].update(entry["lines"])
                reached += len(entry["lines"])
        data.set_context(context)
        data.add_lines(lines)
    percent = None
    if reached:
        data.touch_files([str(path) for path in sources.paths])
        report = coverage.Coverage(data_file=out / ".coverage", config_file=False)
        report.load()
        percent = report.xml_report(outfile=str(out / "coverage.xml"), ignore_errors=True)
    print(json.dumps(percent))


main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(root) for root in sys.argv[3:]])
