"""A job that is due at once, which the gateway's scheduler runs."""

import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

from .gateway import home_of, running_gateway
from .service import output_of
from .turn import Reply, Turn


def ask(turn: Turn) -> Reply:
    cron = home_of(turn) / "cron"
    now = datetime.now(UTC).isoformat(timespec="seconds")
    created = output_of([*turn.hermes, "cron", "create", "--", now, turn.prompt])
    # The exit is 0 even if Hermes refuses the job.
    named = re.search(r"Created job: (\w+)", created)
    if named is None:
        sys.exit(created)
    with running_gateway(turn, {}) as gateway:
        report = gateway.wait_for("the job had run", lambda: report_of(named[1], cron))
    _, answered, response = report.rpartition("\n## Response\n")
    succeeded = not report.partition("\n")[0].endswith("(FAILED)")
    return Reply(response.strip() if answered and succeeded else report, succeeded)


def report_of(job: str, cron: Path) -> str | None:
    """Hermes saves the report first, and then marks the job as run or removes it."""
    report = next((cron / "output" / job).glob("*.md"), None)
    if report is None:
        return None
    jobs = json.loads((cron / "jobs.json").read_bytes())["jobs"]
    if any(one["id"] == job and not one.get("last_run_at") for one in jobs):
        return None
    return report.read_text(encoding="utf-8", errors="replace")
