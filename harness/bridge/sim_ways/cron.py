"""A job that is due at once, which the gateway's scheduler runs."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from .gateway import home_of, started_gateway
from .service import Failure, Service, output_of
from .turn import Ask, Progress, Reply, Turn


@contextmanager
def opened(first: Turn) -> Iterator[tuple[Service, Ask]]:
    # The scheduler looks once at its start, and then once a minute.
    waiting = [create(first)]

    def ask(turn: Turn, _progress: Progress) -> Reply:
        job, cron = waiting.pop() if waiting else create(turn), home_of(turn) / "cron"
        report = gateway.wait_for("the job had run", lambda: report_of(job, cron))
        _, answered, response = report.rpartition("\n## Response\n")
        failed = report.partition("\n")[0].endswith("(FAILED)")
        return Reply(response.strip() if answered and not failed else report, int(failed))

    with started_gateway(first, {}) as gateway:
        yield gateway, ask


def create(turn: Turn) -> str:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    created = output_of([*turn.hermes, "cron", "create", "--", now, turn.prompt])
    # The exit is 0 even if Hermes refuses the job.
    named = re.search(r"Created job: (\w+)", created)
    if named is None:
        raise Failure(created)
    return named[1]


def report_of(job: str, cron: Path) -> str | None:
    """Hermes saves the report first, and then marks the job as run or removes it."""
    report = next((cron / "output" / job).glob("*.md"), None)
    if report is None:
        return None
    jobs = json.loads((cron / "jobs.json").read_bytes())["jobs"]
    if any(one["id"] == job and not one.get("last_run_at") for one in jobs):
        return None
    return report.read_text(encoding="utf-8", errors="replace")
