"""The functions behind `hermes profile`, which are many times faster than the command."""

from typing import Any

from . import Value, entry, probe


def call(name: str, *args: Any, **options: Any) -> None:
    entry("hermes_cli.profiles", name)(*args, **options)


def perform(words: list[str]) -> None:
    match words:
        case ["create", name, *flags]:
            source = flags[-1] if "--clone-from" in flags else None
            everything, config = "--clone-all" in flags, "--clone" in flags
            call("create_profile", name, source, clone_all=everything, clone_config=config)
        case ["rename", old, new]:
            call("rename_profile", old, new)
        case ["use", name]:
            call("set_active_profile", name)
        case ["delete", name, "--yes"]:
            call("delete_profile", name, yes=True)
        case ["export", name, "-o", archive]:
            call("export_profile", name, archive)
        case ["import", archive, "--name", name]:
            call("import_profile", archive, name)
        case _:
            raise NotImplementedError(f"no such operation: {words}")


@probe(done=bool, error=str)
def profile_operation(words: list[str]) -> Value:
    """Does the file work of `hermes profile WORDS`. Tells whether it was `done`, or the `error`."""
    try:
        perform(words)
    except (ValueError, OSError) as refusal:
        return {"done": False, "error": str(refusal)}
    return {"done": True, "error": ""}
