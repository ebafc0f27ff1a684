"""Shell hooks, by way of config.yaml."""

from . import Value, entry, probe


@probe(outputs=list[str])
def run_configured_hooks() -> Value:
    """Starts each configured hook. Gives their `outputs`, empty if one did not start."""
    config = entry("hermes_cli.config", "load_config")()
    run_once = entry("agent.shell_hooks", "run_once")
    specs = entry("agent.shell_hooks", "iter_configured_hooks")(config)
    return {"outputs": [run_once(spec, {"tool_name": "terminal"})["stdout"] for spec in specs]}
