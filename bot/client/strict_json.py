"""JSON that can be read in only one way."""

import json

Json = dict[str, object]


def read_object(text: str | bytes) -> Json:
    """Parse one JSON object, or raise ValueError. A repeated key would hide one of its values."""
    try:
        found = json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(found, dict):
        raise ValueError("it must be an object, in { }")
    return found


def without_repeats(pairs: list[tuple[str, object]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"it has the key {json.dumps(key)} twice")
        found[key] = value
    return found
