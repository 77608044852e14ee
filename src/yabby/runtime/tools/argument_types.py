"""Gives a call's arguments the types that the tool's schema asks for. Open models often send only strings."""

import json
from typing import Any

_MAX_DEPTH = 8
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def with_schema_types(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments, converted where that loses nothing. What may be a string is never parsed."""
    return dict(_converted(arguments, schema, schema, 0))


def _converted(value: Any, schema: Any, root: dict[str, Any], depth: int) -> Any:
    if depth > _MAX_DEPTH or not (options := _options(schema, root, 0)):
        return value
    types = {name for each in options for name in _type_names(each)}
    if isinstance(value, str) and all(map(_type_names, options)) and "string" not in types:
        value = _parsed(value, types)
    elif type(value) is int and types - {"null"} == {"string"}:
        return str(value)
    if isinstance(value, list):
        items = next((each["items"] for each in options if "items" in each), None)
        return [_converted(each, items, root, depth + 1) for each in value]
    if isinstance(value, dict):
        known: dict[str, Any] = next(
            (each["properties"] for each in options if isinstance(each.get("properties"), dict)), {}
        )
        return {name: _converted(each, known.get(name), root, depth + 1) for name, each in value.items()}
    return value


def _parsed(text: str, types: set[str]) -> Any:
    try:
        value = json.loads(_PYTHON_WORDS.get(text.strip(), text), strict=False)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # it must be fit to store and to send
    except (ValueError, RecursionError):
        return text
    return value if value is None or any(type(value) in _PYTHON_TYPES.get(each, ()) for each in types) else text


def _options(schema: Any, root: dict[str, Any], depth: int) -> list[dict[str, Any]]:
    """Return the schemas of which a value must fit one."""
    if not isinstance(schema, dict) or depth > 2:
        return []
    if isinstance(reference := schema.get("$ref"), str):
        section, _, name = reference.removeprefix("#/").partition("/")
        named = root.get(section)
        return _options(named.get(name), root, depth + 1) if isinstance(named, dict) else []
    if isinstance(choices := schema.get("anyOf") or schema.get("oneOf"), list) and "type" not in schema:
        return [option for each in choices for option in _options(each, root, depth + 1) or [{}]]
    return [schema]


def _type_names(schema: dict[str, Any]) -> list[str]:
    named = schema.get("type")
    return [each for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)]
