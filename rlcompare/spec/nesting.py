"""Moving between nested mappings and dotted names."""

from collections.abc import Mapping
from typing import Any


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
