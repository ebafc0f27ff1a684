"""Joins the data files of a world's processes into one list: a path, its digest and its lines.

The digest lets a copy of a project's file be traced back to it once the world is gone.
"""

import contextlib
import hashlib
import json
import sys
from collections import defaultdict
from pathlib import Path

import coverage


def main(folder: Path, answer: Path) -> None:
    reached: defaultdict[str, set[int]] = defaultdict(set)
    for file in folder.iterdir():
        # A process that was killed may have left half a file.
        with contextlib.suppress(coverage.CoverageException):
            data = coverage.CoverageData(file)
            data.read()
            for path in data.measured_files():
                reached[path].update(data.lines(path) or ())
    entries = []
    for path, lines in reached.items():
        with contextlib.suppress(OSError):
            digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
            entries.append({"path": path, "digest": digest, "lines": sorted(lines)})
    answer.write_text(json.dumps(entries))


main(Path(sys.argv[1]), Path(sys.argv[2]))
