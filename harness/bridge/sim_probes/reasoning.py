"""How hard Hermes asks a model to think."""

import json
from typing import Any

from . import Misuse, Value, call, probe
from .scratch import scratch_home

MODULE = "hermes_constants"


def _with_nulls(value: object) -> Any:
    return json.loads(json.dumps(value).replace('"<null>"', "null"))


def _effort(setting: Value | None) -> str:
    if setting is None:
        return "unset"
    if setting == {"enabled": False}:
        return "off"
    level = setting.get("effort")
    return str(level if setting == {"enabled": True, "effort": level} else setting)


@probe(efforts=list[str], unmatched=list[str], raised=str, said=str, disk=object, modes=object)
def reasoning_efforts(
    words: list[str | bool] | None = None,
    configs: list[dict[str, Any] | str] | None = None,
    session_model: str = "",
    overrides: dict[str, list[str]] | None = None,
) -> Value:
    """The `efforts` that `words` and `configs` mean, and `overrides` that are left `unmatched`.

    An effort is a level, `off` or `unset`. `efforts` has one for each of `words`, and then for each
    of `configs`, which are whole configurations. `session_model` is the model in use, if it is not
    the configured one. `overrides` has, for each model, spellings under which an override is tried,
    one at a time, and only they give `unmatched`. `<null>` is null, which TOML lacks.
    """
    if not (words or configs or overrides) or not all((overrides or {}).values()):
        raise Misuse("give `words`, `configs`, or `overrides` with a spelling for each model")
    if session_model and not configs:
        raise Misuse("`session_model` needs `configs`")
    model = [session_model] if session_model else []
    with scratch_home() as home:
        settings = [call(MODULE, "parse_reasoning_effort", one) for one in _with_nulls(words or [])]
        for config in _with_nulls(configs or []):
            settings.append(call(MODULE, "resolve_reasoning_config", config, *model))
        home.value["efforts"] = [_effort(setting) for setting in settings]
        if overrides:
            home.value["unmatched"] = [
                f"{name} as {spelling}"
                for name, spellings in overrides.items()
                for spelling in spellings
                if not call(MODULE, "resolve_per_model_reasoning_effort", name, {spelling: "low"})
            ]
    return home.value
