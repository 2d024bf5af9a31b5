"""Whether each setting that an adapter declares changes what its agent learns."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from rlcompare.adapter.declaration import Setting
from rlcompare.errors import InputError
from rlcompare.probes.subject import Subject, weights
from rlcompare.spec.settings import CORE

#: A line search matters only once a step is rejected, which a huge trust region makes sure of.
_NEEDS = {name: {"max_kl": 100.0} for name in ("line_search_shrink", "line_search_steps")}


def idle_settings(subject: Subject) -> list[str]:
    """Return, as `name=value`, each change of a setting that the mapping accepts and that moves no weight."""

    @cache
    def outcome(changes: str) -> bytes | None:
        try:
            job = subject.brief(**json.loads(changes))
        except InputError:  # The change does not fit the other settings.
            return None
        return None if job["unsupported"] else weights(job)

    idle = []
    for name, setting in subject.declared.items():
        if name in CORE or name not in subject.algorithm.mapping:
            continue
        context = _NEEDS.get(name, {}) | _condition(setting)
        if name == "hindsight":
            context["observations"] = "Goal"
        if context.get("observations") == "Image" and "Image" not in subject.algorithm.observations:
            continue
        base = subject.brief(**context)
        if name not in base["settings"]:
            continue
        if setting.kind == "flag" and name in base["approximated"] and _is_held(subject, context, name, base):
            continue
        seen = {outcome(json.dumps(context))}
        for value in _other_values(setting, base["settings"][name], base["steps"]):
            result = outcome(json.dumps(context | {name: value}))
            if result is not None and result in seen:
                idle.append(f"{name}={json.dumps(value)}")
                break
            seen.add(result)
    return idle


def _is_held(subject: Subject, context: dict[str, Any], name: str, base: dict[str, Any]) -> bool:
    """Tell whether the library keeps a flag at its other value, which the mapping then says openly."""
    other = subject.brief(**context, **{name: not base["settings"][name]})
    return other["native"] == base["native"] and name not in other["approximated"]


def _condition(setting: Setting) -> dict[str, Any]:
    """Return the changes under which a setting counts. "observations" among them chooses the environment."""
    return (
        {setting.when[0]: setting.when[1][0]} if setting.when and setting.when[0] not in ("actions", "family") else {}
    )


def _other_values(setting: Setting, value: Any, steps: int) -> Iterator[Any]:
    if setting.kind == "choice":
        yield from (choice for choice in setting.choices if choice != value)
        return
    other = _nearby(setting, value) if setting.probe_value is None else setting.probe_value
    yield other
    if setting.kind == "schedule":  # A stretch of each, since an adapter may take one end and forget the rest.
        last = value[-1][1] if isinstance(value, list) else value or other / 4
        yield [[0, other], [steps * 2 // 3, other], [steps * 2 // 3, last]]


def _nearby(setting: Setting, value: Any) -> Any:
    if setting.kind == "flag":
        return not value
    if setting.kind == "sizes":
        return [size + 1 for size in value] or [4]
    if setting.kind == "integer":
        return value // 2 if value and value == setting.at_most else 2 * (value or 2)
    level = value[0][1] if isinstance(value, list) else value
    return level / 2 if level else 0.5
