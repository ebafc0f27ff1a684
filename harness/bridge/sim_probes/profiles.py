"""What Hermes does to a profile between the user's commands."""

from pathlib import Path

from . import Value, entry, probe


@probe(scheduled=int)
def schedule_due_script(script: str) -> Value:
    """Schedules an hourly script and makes it due. Gives how many jobs are now `scheduled`."""
    create = entry("cron.jobs", "create_job")
    job = create(prompt="", schedule="every 1h", name=script, script=script, no_agent=True)
    entry("cron.jobs", "trigger_job")(job["id"])
    return {"scheduled": len(entry("cron.jobs", "list_jobs")())}


@probe(ran=bool)
def seed_skills(name: str) -> Value:
    """Syncs the bundled skills into a profile, as an update does. Tells whether the sync `ran`."""
    folder = entry("hermes_cli.profiles", "get_profile_dir")(name)
    return {"ran": entry("hermes_cli.profiles", "seed_profile_skills")(folder) is not None}


@probe(started=bool)
def start_logging(home: str) -> Value:
    """Sets up logging for a home, as a long-lived process does. Tells whether it `started`."""
    try:
        entry("hermes_logging", "setup_logging")(hermes_home=Path(home))
    except FileNotFoundError:
        return {"started": False}
    return {"started": True}
