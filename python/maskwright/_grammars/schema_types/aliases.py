"""The keys under which a class reads its fields, where Pydantic's schema has them wrong."""

from collections.abc import Mapping
from typing import Any

from .keywords import REFUSED, CoreSchema, Schema

Path = list[str | int]


def along_paths(schema: Schema, core: CoreSchema, config: Any) -> Schema:
    """`schema` is Pydantic's own for the fields in `core`. One that has only a path moves there."""
    if _takes_names(core, config):
        return schema
    return _nested(schema, {name: path for name, path in _paths(core, config).items() if len(path) > 1})


def with_aliases(schema: Schema, core: CoreSchema, config: Any) -> Schema:
    """As `along_paths`, and with a second layout where fields are read under their names too."""
    if not _takes_names(core, config):
        return along_paths(schema, core, config)
    # A field that has only a longer path stands under its name already.
    paths = _paths(core, config).items()
    return _by_alias_or_name(
        schema, {str(path[0]): name for name, path in paths if len(path) == 1 and path[0] != name}
    )


def fields_of(core: CoreSchema) -> Mapping[str, CoreSchema]:
    """By name. A dataclass has them in a list."""
    fields = core["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def _takes_names(core: CoreSchema, config: Any) -> bool:
    own = core.get("config", {}).get("validate_by_name")
    return bool(own or config.validate_by_name or config.populate_by_name)


def _paths(core: CoreSchema, config: Any) -> dict[str, Path]:
    if not core.get("config", {}).get("validate_by_alias", config.validate_by_alias):
        return {}
    fields = fields_of(core).items()
    return {name: _path(field["validation_alias"]) for name, field in fields if "validation_alias" in field}


def _path(alias: str | Path | list[Path]) -> Path:
    """Of several choices the first plain key, as in Pydantic's schema; or else the first."""
    if isinstance(alias, str):
        return [alias]
    choices: list[Any] = [choice for choice in alias if isinstance(choice, list)] or [alias]
    path: Path = next((choice for choice in choices if len(choice) == 1), choices[0])
    return path


def _nested(schema: Schema, paths: Mapping[str, Path]) -> Schema:
    """Moves each field that has a path from its name to the end of that path."""
    if not paths:
        return schema
    properties: dict[str, Schema] = {}
    required: dict[str, Any] = {}
    for name, value in schema["properties"].items():
        first, *steps = paths.get(name, [name])
        is_required = name in schema.get("required", ())
        for step in reversed(steps):
            value = _holding(step, value, is_required=is_required)
        key = str(first)
        properties[key] = {"allOf": [properties[key], value]} if key in properties else value
        required |= {key: True} if is_required else {}
    return schema | {"properties": properties, "required": list(required)}


def _holding(step: str | int, value: Schema, *, is_required: bool) -> Schema:
    if isinstance(step, str):
        return {"type": "object", "properties": {step: value}, "required": [step] if is_required else []}
    if step < 0:
        return {
            REFUSED: f"an AliasPath with the negative index {step} is not supported; count from the start"
        }
    return {"type": "array", "prefixItems": [{}] * step + [value], "minItems": step + 1 if is_required else 0}


def _by_alias_or_name(schema: Schema, names: Mapping[str, str]) -> Schema:
    """Two layouts: every field under its alias, or every field under the name that `names` has for that."""
    names = {alias: name for alias, name in names.items() if alias in schema["properties"]}
    if not names or not schema["properties"].keys().isdisjoint(names.values()):
        return schema
    properties = {
        key: value
        for alias, value in schema["properties"].items()
        for key in (alias, names.get(alias, alias))
    }
    required = schema.get("required", [])
    layouts = [
        {"properties": dict.fromkeys(names.values(), False), "required": required},
        {"properties": dict.fromkeys(names, False), "required": [names.get(key, key) for key in required]},
    ]
    shared = [key for key in required if key not in names]
    return schema | {"properties": properties, "required": shared, "anyOf": layouts}
