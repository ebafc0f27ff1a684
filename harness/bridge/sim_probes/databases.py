"""Serves the `sql` check. This is no probe: it calls nothing of Hermes."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from typing import Any


def query(path: str, sql: str) -> list[Any]:
    """Reads a copy, since even a reader can checkpoint the log into the database."""
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "copy.db")
        shutil.copyfile(path, copy)
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(f"{os.path.realpath(path)}-wal", f"{copy}-wal")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            rows = database.execute(sql).fetchall()
    return [row[0] if len(row) == 1 else list(row) for row in rows]
