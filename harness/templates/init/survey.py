"""Runs in a world for `init`: loads the project as Hermes does, and prints what it gives."""

import faulthandler
import importlib.util
import json
import logging
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Each tool's schema, and the function that calls it.
Tools = list[tuple[Json, Callable[[str, Json], str]]]

HOME = Path.home() / ".hermes"
MOVED = tomllib.loads("""@MOVED@""")
MAX_FILES = 5
MAX_TRIES = 30
TIMEOUT = 300
# Hermes makes these itself, whenever an installer runs it.
OF_HERMES = re.compile(r"^(logs/|\.|SOUL\.md|state\.db|config\.yaml)|__pycache__|\.lock$")
OF_ONE_RUN = re.compile(r"\.bak|\d{6}")
OF_EVERY_SERVER = ("_list_resources", "_read_resource", "_list_prompts", "_get_prompt")
TURN_EVENTS = re.compile(r"(pre|post)_(tool|llm)_call|on_session_(start|end)")
HARMLESS = re.compile(r"status|stats|ping|list|search")
SAMPLES: Json = {"integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}


def files() -> set[str]:
    paths = (path for path in HOME.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(HOME)) for path in paths}


def read_yaml(path: Path) -> Json:
    """Later releases have a loader of their own, and no PyYAML."""
    name = "hermes_yaml" if importlib.util.find_spec("hermes_yaml") else "yaml"
    return importlib.import_module(name).safe_load(path.read_text()) or {}


def config() -> Json:
    return read_yaml(HOME / "config.yaml")


def setting(section: str, key: str) -> Any:
    return (config().get(section) or {}).get(key)


def activate(found: Json, *words: str) -> None:
    subprocess.run(["hermes", *words], check=True)
    found["activate"].append(words)


def install(request: Json, found: Json) -> None:
    """Runs the installer, and adds to the request what it installed."""
    before = files()
    project = Path.home() / "my project"
    subprocess.run(["bash", "-c", request["install"]], cwd=project, check=True, timeout=120)
    made = sorted(name for name in files() - before if not OF_HERMES.search(name))
    found["files"] = [name for name in made if not OF_ONE_RUN.search(name)][:MAX_FILES]
    request["mcp"] = bool(config().get("mcp_servers"))
    found["shell_hooks"] = any(map(TURN_EVENTS.fullmatch, config().get("hooks") or {}))
    for module in sorted(HOME.glob("plugins/*/__init__.py"))[:1]:
        name, manifest = module.parent.name, module.with_name("plugin.yaml")
        if re.search("register_memory_provider|MemoryProvider", module.read_text()):
            request["memory"] = name
            if setting("memory", "provider") != name:
                activate(found, "config", "set", "memory.provider", name)
        elif manifest.exists():
            request["plugin"] = name = read_yaml(manifest).get("name", name)
            if name not in (setting("plugins", "enabled") or []):
                activate(found, "plugins", "enable", name)


def registered(names: list[str]) -> Tools:
    from tools.registry import registry

    offered = registry.get_definitions(set(names), quiet=True)
    return [(tool["function"], registry.dispatch) for tool in offered]


def plugin(name: str, found: Json) -> Tools:
    from hermes_cli import plugins

    plugins.discover_plugins()
    manager = plugins.get_plugin_manager()
    loaded = next((one for one in manager._plugins.values() if one.manifest.name == name), None)
    if not loaded or not loaded.enabled:
        sys.exit(f"Hermes did not load the plugin {name}: {loaded and loaded.error}")
    hooks, names = loaded.hooks_registered, loaded.tools_registered
    found["plugin"] = {"name": name, "hooks": len(hooks), "tools": len(names)}
    tools = registered(names)
    if engine := plugins.get_plugin_context_engine():
        found["engine"] = engine.name
        if setting("context", "engine") != engine.name:
            activate(found, "config", "set", "context.engine", engine.name)
        tools += [(schema, engine.handle_tool_call) for schema in engine.get_tool_schemas()]
    return tools


def memory(name: str, found: Json) -> Tools:
    from plugins.memory import load_memory_provider

    # Hermes tells why a provider did not load only at this level.
    logging.getLogger("plugins.memory").setLevel(logging.DEBUG)
    provider = load_memory_provider(name)
    if not provider or not provider.is_available():
        sys.exit(f"The memory provider {name} did not load, or says that it is not available.")
    found["memory"] = name
    provider.initialize(session_id="survey", platform="cli", hermes_home=str(HOME))
    return [(schema, provider.handle_tool_call) for schema in provider.get_tool_schemas()]


def mcp(found: Json) -> Tools:
    from tools import mcp_tool
    from tools.registry import registry

    discover = getattr(mcp_tool, "discover_mcp_tools", None)
    if discover is None:
        module, _, name = MOVED["tools.mcp_tool.discover_mcp_tools"]["to"].rpartition(".")
        discover = getattr(importlib.import_module(module), name)
    names = [name for name in discover() if not name.endswith(OF_EVERY_SERVER)]
    if not names:
        log = HOME / "logs/mcp-stderr.log"
        sys.exit(f"{log.read_text() if log.exists() else ''}The MCP server gave no tools.")
    found["mcp"] = True

    def call(name: str, args: Json) -> str:
        # After three refusals in a row, Hermes would stop calling the server.
        getattr(mcp_tool, "_server_error_counts", {}).clear()
        return str(registry.dispatch(name, args))

    return [(schema, call) for schema, _ in registered(names)]


def sample_arguments(schema: Json) -> Json:
    parameters = schema.get("parameters") or {}

    def sample(name: str) -> Any:
        one = parameters.get("properties", {}).get(name, {})
        return (one.get("enum") or [SAMPLES.get(str(one.get("type")), "Ada")])[0]

    return {name: sample(name) for name in parameters.get("required") or []}


def choose_call(tools: Tools) -> Json | None:
    """A call that works. A refusal may be our made-up input's fault, but a crash is the tool's."""

    def rank(schema: Json) -> tuple[int, bool]:
        return len(sample_arguments(schema)), not HARMLESS.search(schema["name"])

    crashed = None
    for schema, handle in sorted(tools, key=lambda tool: rank(tool[0]))[:MAX_TRIES]:
        call = {"tool": schema["name"], "args": sample_arguments(schema)}
        try:
            result = str(handle(call["tool"], call["args"]))
        except Exception as error:
            result = json.dumps({"error": f"Tool execution failed: {error}"})
        if '{"error": "' not in result:
            return call
        if not call["args"] and re.search("execution failed|Error (executing|calling)", result):
            crashed = crashed or call
    return crashed


def main() -> None:
    request = json.loads(sys.argv[1])
    # What the project prints must not mix with the answer.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    faulthandler.dump_traceback_later(TIMEOUT, exit=True)
    logging.basicConfig(format="%(message)s")
    found: Json = {"files": [], "activate": [], "mcp": False, "shell_hooks": False}
    if request["install"]:
        install(request, found)
    tools = plugin(request["plugin"], found) if request["plugin"] else []
    tools += memory(request["memory"], found) if request["memory"] else []
    tools += mcp(found) if request["mcp"] else []
    found["tools"] = sorted({schema["name"] for schema, _ in tools})
    found["call"] = choose_call(tools)
    print(json.dumps(found), file=answer, flush=True)
    # The project may have left threads that never end.
    os._exit(0)


main()
