"""Reshaping nested data: layers, dotted names, and tuples on their way through JSON."""

from collections.abc import Mapping
from typing import Any

_TUPLE = "$tuple"


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Lay one mapping over another, at every depth."""
    result = dict(base)
    for key, value in over.items():
        under = result.get(key)
        result[key] = merged(under, value) if isinstance(under, Mapping) and isinstance(value, Mapping) else value
    return result


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Turn {"a.b": 1} into {"a": {"b": 1}}."""
    result: dict[str, Any] = {}
    for name, value in dotted.items():
        head, dot, rest = name.partition(".")
        result = merged(result, {head: nested({rest: value}) if dot else value})
    return result


def flattened(mapping: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn {"a": {"b": 1}} into {"a.b": 1}."""
    result: dict[str, Any] = {}
    for key, value in mapping.items():
        result |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) and value else {prefix + key: value}
    return result


def tuples_marked(value: Any) -> Any:
    """Write each tuple as {"$tuple": [...]}. As a plain list it would reach an environment unequal to its tuples."""
    if isinstance(value, Mapping):
        return {key: tuples_marked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [tuples_marked(item) for item in value]
        return {_TUPLE: items} if isinstance(value, tuple) else items
    return value


def tuples_restored(value: Any) -> Any:
    """Undo `tuples_marked`, in a copy."""
    if isinstance(value, Mapping):
        items = {key: tuples_restored(item) for key, item in value.items()}
        return tuple(items[_TUPLE]) if _TUPLE in items else items
    return [tuples_restored(item) for item in value] if isinstance(value, list) else value
