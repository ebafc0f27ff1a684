"""The functions behind `hermes profile` and the dashboard, each time in a scratch home."""

import contextlib
import io
import json
import os
import tarfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from . import Misuse, Value, call, probe
from .idle_process import IdleProcess, idle_process
from .scratch import Env, File, Files, ScratchHome, scratch_home

PROFILES = "hermes_cli.profiles"
# A request has one of these keys, which says what to do, and may have those that say how.
OPERATIONS: dict[str, list[str]] = {
    "create": ["clone_from", "clone_config", "clone_all", "no_skills", "description"],
    "describe": ["description", "description_auto"],
    "rename": ["to"],
    "delete": ["yes"],
    "alias": ["target"],
    "export": ["to"],
    "import_from": ["to", "members"],
    **{name: [] for name in ("seed_skills", "use", "select", "check_name", "unalias")},
    "backfill_envs": [],
}


class ProfileRequest(TypedDict, total=False):
    create: str
    seed_skills: str
    describe: str
    rename: str
    delete: str
    use: str
    select: str
    check_name: str
    alias: str
    unalias: str
    backfill_envs: bool
    export: str
    import_from: str
    to: str
    clone_from: str
    clone_config: bool
    clone_all: bool
    no_skills: bool
    description: str
    description_auto: bool
    target: str
    yes: bool
    members: Files


class ProfileProcess(TypedDict, total=False):
    command: str
    env: Env
    gateway_of: str


AboutAllProfiles = Literal["names", "details", "served", "sticky"]
AboutEachName = Literal["name_of_home", "exists", "alias", "alias_conflict"]
ProfileQuestion = AboutAllProfiles | AboutEachName


def _disk(
    profiles: list[str] | None, launchers: dict[str, str] | None, files: Files | None
) -> Files:
    disk: Files = {f".hermes/profiles/{name}/SOUL.md": name for name in profiles or []}
    for name, profile in (launchers or {}).items():
        script = f'#!/bin/sh\nexec hermes -p {profile} "$@"\n'
        disk[f".local/bin/{name}"] = File(text=script, mode="755")
    return disk | (files or {})


def _pack(path: str, members: Files) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, written in members.items():
            file = File(text=written) if isinstance(written, str) else written
            member, data = tarfile.TarInfo(name), file.get("text", "").encode()
            member.size, member.mode = len(data), int(file.get("mode", "644"), 8)
            if "link" in file:
                member.type, member.linkname = tarfile.SYMTYPE, file["link"]
            elif file.get("dir"):
                member.type = tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(data))


def _folder(profile: str) -> Any:
    return call(PROFILES, "get_profile_dir", profile)


def _check(requests: list[ProfileRequest]) -> None:
    """Comes first, since an error in the scratch home would pass for a refusal by Hermes."""
    if not requests:
        raise Misuse("give at least one request")
    for request in requests:
        operation = next((key for key in request if key in OPERATIONS), None)
        if operation is None or request.get("backfill_envs") is False:
            raise Misuse(f"this request does not say what to do: {request}")
        if extra := request.keys() - {operation, *OPERATIONS[operation]}:
            raise Misuse(f"`{operation}` does not take {', '.join(sorted(extra))}")
        if operation in ("rename", "export") and "to" not in request:
            raise Misuse(f"`{operation}` needs `to`")


def _perform(request: ProfileRequest) -> Any:
    words: dict[str, Any] = dict(request)
    match words:
        case {"create": name, **options}:
            return call(PROFILES, "create_profile", name, **options)
        case {"seed_skills": name}:
            return call(PROFILES, "seed_profile_skills", _folder(name))
        case {"describe": name, **options}:
            return call(PROFILES, "write_profile_meta", _folder(name), **options)
        case {"rename": name, "to": new}:
            return call(PROFILES, "rename_profile", name, new)
        case {"delete": name, **options}:
            return call(PROFILES, "delete_profile", name, **options)
        case {"use": name}:
            return call(PROFILES, "set_active_profile", name)
        case {"select": name}:  # as `hermes -p NAME` does
            return call(PROFILES, "resolve_profile_env", name)
        case {"check_name": name}:
            return call(PROFILES, "validate_profile_name", name)
        case {"alias": name, **options}:
            return call(PROFILES, "create_wrapper_script", name, **options)
        case {"unalias": name}:
            return call(PROFILES, "remove_wrapper_script", name)
        case {"backfill_envs": True}:
            return call(PROFILES, "backfill_profile_envs")
        case {"export": name, "to": archive}:
            return call(PROFILES, "export_profile", name, archive).name
        case {"import_from": archive}:
            if "members" in request:
                _pack(archive, request["members"])
            return call(PROFILES, "import_profile", archive, request.get("to"))


@contextlib.contextmanager
def _idle(process: ProfileProcess, home: ScratchHome) -> Iterator[IdleProcess]:
    env = {name: home.expand(value) for name, value in process.get("env", {}).items()}
    with idle_process(home.expand(process["command"]), env=env) as child:
        if "gateway_of" in process:
            stem = f".hermes/profiles/{process['gateway_of']}/gateway"
            record = json.dumps({"pid": child.pid})
            home.lay({f"{stem}.pid": record, f"{stem}.lock": File(locked=True)})
            # A service manager reaps a gateway, and Hermes waits for that.
            threading.Thread(target=child.wait, daemon=True).start()
        yield child


@probe(
    results=object,
    survivors=list[str],
    home_variable=str | None,
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def manage_profiles(
    requests: list[ProfileRequest],
    profiles: list[str] | None = None,
    launchers: dict[str, str] | None = None,
    files: Files | None = None,
    env: Env | None = None,
    typed: str = "",
    processes: list[ProfileProcess] | None = None,
) -> Value:
    """Carries out requests in turn. Gives their `results`, the `disk`, and process `survivors`.

    A request names one operation, and its profile, alias or archive. `create` takes `clone_from`,
    `clone_config`, `clone_all`, `no_skills` and `description`. `describe` takes `description` and
    `description_auto`, `delete` takes `yes`, and `alias` takes `target`. `rename` and `export` need
    `to`. `import_from` takes `to`, and first packs the archive from `members`. `use` makes a
    profile sticky, and `select` is `hermes -p`. The first request that `raised` ends the run.

    Each of `profiles` starts with a SOUL.md that holds its name. `launchers` are scripts in
    ~/.local/bin, each with the profile that it starts. `typed` is the user's input. `processes`
    idle under a `command` line, and one may be the `gateway_of` a profile. Only they give
    `survivors`. `home_variable` is HERMES_HOME afterwards, and `<home>` stands for HOME.
    """
    _check(requests)
    with scratch_home(_disk(profiles, launchers, files), env, typed) as home:
        with contextlib.ExitStack() as stack:
            idle = [(one, stack.enter_context(_idle(one, home))) for one in processes or []]
            home.value["results"] = [_perform(request) for request in requests]
            if idle:
                home.value["survivors"] = [one["command"] for one, child in idle if child.answers()]
        home.value["home_variable"] = os.environ.get("HERMES_HOME")
    return home.value


@probe(accepted=object, left_traces=object, reasons=list[str])
def refused_profile_requests(
    requests: list[ProfileRequest], profiles: list[str] | None = None
) -> Value:
    """Tries each in a new home. Gives those `accepted`, those that `left_traces`, and `reasons`.

    `requests` and `profiles` are as for `manage_profiles`. Any exception counts as a refusal, so
    check the `reasons` too: each is the class and the message of one.
    """
    _check(requests)
    files = _disk(profiles, None, None)
    with scratch_home(files) as untouched:
        pass
    value: Value = {"accepted": [], "left_traces": [], "reasons": []}
    for request in requests:
        with scratch_home(files) as home:
            _perform(request)
        home.value["disk"].pop(request.get("import_from"), None)
        if home.value["raised"]:
            value["reasons"].append(home.value["raised"])
        else:
            value["accepted"].append(request)
        if home.value["disk"] != untouched.value["disk"]:
            value["left_traces"].append(request)
    return value


@probe(kept=list[str], dropped=list[str], raised=str, said=str, disk=object, modes=object)
def profile_copy(
    by: Literal["clone_all", "export"],
    profile: str,
    paths: list[str],
    profiles: list[str] | None = None,
) -> Value:
    """Puts files in a profile, and clones or exports it. Gives the paths `kept` and `dropped`.

    `paths` are relative to the folder of `profile`. `profiles` are those that exist beforehand.
    """
    with scratch_home(_disk(profiles, None, None)) as home:
        home.lay({str(_folder(profile) / path): "" for path in paths})
        if by == "export":
            with tarfile.open(call(PROFILES, "export_profile", profile, "out.tar.gz")) as archive:
                members = {Path(name) for name in archive.getnames()}
            kept = [path for path in paths if Path(profile.strip().lower(), path) in members]
        else:
            clone: Path = _perform({"create": "new", "clone_from": profile, "clone_all": True})
            kept = [path for path in paths if (clone / path).exists()]
        home.value |= {"kept": kept, "dropped": [path for path in paths if path not in kept]}
    return home.value


def _name_of_home(folder: str) -> Any:
    os.environ["HERMES_HOME"] = str(Path.home() / folder)
    return call(PROFILES, "get_active_profile_name")


def _served(multiplex: bool) -> list[str]:
    return [name for name, _ in call(PROFILES, "profiles_to_serve", multiplex)]


def _answer(ask: ProfileQuestion, about: list[str]) -> Any:
    match ask:
        case "names":
            return [one.name for one in call(PROFILES, "list_profiles")]
        case "details":
            return {one.name: vars(one) for one in call(PROFILES, "list_profiles")}
        case "served":
            return {"alone": _served(False), "multiplexed": _served(True)}
        case "sticky":
            return call(PROFILES, "get_active_profile")
        case "name_of_home":
            return [_name_of_home(folder) for folder in about]
        case "exists":
            return [call(PROFILES, "profile_exists", name) for name in about]
        case "alias":
            return [call(PROFILES, "find_alias_for_profile", name) or "none" for name in about]
        case "alias_conflict":
            conflicts = [call(PROFILES, "check_alias_collision", name) for name in about]
            return ["none" if conflict is None else conflict for conflict in conflicts]


@probe(answer=object, raised=str, said=str, disk=object, modes=object)
def profile_lookup(
    ask: ProfileQuestion,
    about: list[str] | None = None,
    after: list[ProfileRequest] | None = None,
    profiles: list[str] | None = None,
    launchers: dict[str, str] | None = None,
    files: Files | None = None,
    env: Env | None = None,
) -> Value:
    """Asks what Hermes knows of its profiles. The `answer` has one item for each of `about`.

    `names`, `details`, `served` and `sticky` are about all profiles, and take no `about`. `served`
    gives those that a gateway serves, `alone` and `multiplexed`. `name_of_home` is about folders
    under HOME, `exists` and `alias` about profiles, and `alias_conflict` about names for a new
    launcher. The last two answer "none" if there is none.

    `after` are requests to carry out first. They and the set-up are as for `manage_profiles`.
    """
    if bool(about) != (ask in get_args(AboutEachName)):
        raise Misuse(f"`{ask}` {'takes no' if about else 'needs'} `about`")
    if after:
        _check(after)
    with scratch_home(_disk(profiles, launchers, files), env) as home:
        for request in after or []:
            _perform(request)
        home.value["answer"] = _answer(ask, about or [])
    return home.value
