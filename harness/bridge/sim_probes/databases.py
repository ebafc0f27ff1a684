"""Serves the `sql` check and the rules. This is no probe: it calls nothing of Hermes."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def _copy_of(path: str) -> Iterator[sqlite3.Connection]:
    """Even a reader can checkpoint the log into the database, so only a copy is opened."""
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "copy.db")
        shutil.copyfile(path, copy)
        for side in ("-wal", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(os.path.realpath(path) + side, copy + side)
        with contextlib.closing(sqlite3.connect(copy)) as database:
            yield database


def query(path: str, sql: str) -> list[Any]:
    with _copy_of(path) as database:
        rows = database.execute(sql).fetchall()
    return [row[0] if len(row) == 1 else list(row) for row in rows]


def dump(path: str) -> str | None:
    """A line for each row, as SQLite recovers them, or None if the file is corrupt.

    A search index and a row counter only follow from the other tables, and are left out.
    """
    try:
        with _copy_of(path) as database:
            tables = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
            named = sorted(tables.fetchall())
            indexes = [name for name, sql in named if sql.upper().startswith("CREATE VIRTUAL")]
            derived = ("sqlite_", *(f"{name}_" for name in indexes))
            return "".join(
                f"{name} {row!r}\n"
                for name, _ in named
                if name not in indexes and not name.startswith(derived)
                for row in database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
            )
    except sqlite3.DatabaseError:
        return None
