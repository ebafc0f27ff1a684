"""A copy of the cache, in whose newest Hermes a fault can be planted."""

import os
import shutil
import subprocess
from pathlib import Path

from reach import Run


class Copy:
    """The copy stands where the release does, so snapshots are compared as they are for it."""

    def __init__(self, binary: Path, site_packages: Path, cache: Path) -> None:
        self.binary = binary
        self.cache = cache
        self.green_without_fault: set[tuple[str, ...]] = set()
        self.original = site_packages.parents[2]
        self.venv = cache / "releases" / self.original.name
        shutil.copytree(self.original, self.venv, symlinks=True)
        for other in self.original.parent.iterdir():
            if other.is_dir() and other != self.original:
                (cache / "releases" / other.name).symlink_to(other)

    def first_red(self, faults: dict[Path, bytes], runs: list[Run]) -> Run | None:
        """`faults` has the new source of each file of the original."""
        copies = {path: self.venv / path.relative_to(self.original) for path in faults}
        try:
            for path, source in faults.items():
                copies[path].write_bytes(source)
            red = next((run for run in runs if self.is_red(run)), None)
        finally:
            for path, copy in copies.items():
                # With its old time, its byte code counts again.
                shutil.copy2(path, copy)
        if red:
            self.check_control(red)
        return red

    def check_control(self, run: Run) -> None:
        """A run that is red on the copy anyway would seem to catch every mutant."""
        key = tuple(run.arguments)
        if key not in self.green_without_fault and self.is_red(run):
            raise RuntimeError(f"{run.arguments} is red with no fault planted")
        self.green_without_fault.add(key)

    def is_red(self, run: Run) -> bool:
        env = {**os.environ, "HERMES_SIM_CACHE": str(self.cache)}
        done = subprocess.run([self.binary, *run.arguments], env=env, capture_output=True)
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{run.arguments} could not run:\n{done.stderr.decode()}")
        return done.returncode == 1
