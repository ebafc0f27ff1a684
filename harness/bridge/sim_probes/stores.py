"""The stores that several processes share: config.yaml, .env, cron jobs and token locks."""

import json
import subprocess
import sys

from . import Value, entry, probe

HOLDER = """
import json, signal, sys
from gateway.status import acquire_scoped_lock
print(json.dumps(acquire_scoped_lock("telegram", sys.argv[1])[0]), file=sys.__stdout__, flush=True)
signal.pause()
"""


@probe()
def env_save(key: str, value: str) -> Value:
    """Saves one variable to the profile's .env, as set-up and `config set` do."""
    entry("hermes_cli.config", "save_env_value")(key, value)
    return {}


@probe(name=str)
def cron_add(name: str, schedule: str = "every 1h") -> Value:
    """Creates a cron job. Gives the `name` that Hermes acknowledged."""
    job = entry("cron.jobs", "create_job")(prompt="Say hello.", schedule=schedule, name=name)
    return {"name": job["name"]}


@probe(acquired=bool)
def token_lock(token: str) -> Value:
    """Asks for a bot token's lock from a process that stays alive. Tells if it was `acquired`."""
    # Hermes takes over a lock whose holder is dead, or has no gateway's command line.
    # The code goes through stdin because a newer Hermes takes no `python -c` for a gateway.
    holder = subprocess.Popen(
        [sys.executable, "-", token, "hermes", "gateway", "run"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    assert holder.stdin is not None and holder.stdout is not None
    with holder.stdin:
        holder.stdin.write(HOLDER.encode())
    answer = holder.stdout.readline()
    if not answer:
        raise RuntimeError(f"the lock's holder ended with exit {holder.wait()} before it answered")
    return {"acquired": json.loads(answer)}
