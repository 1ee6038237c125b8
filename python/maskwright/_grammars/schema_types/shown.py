"""The schema that a model is shown. A grammar's spells out formats as long patterns, which tell it less."""

import json
from typing import Any

from .aliases import along_paths
from .base import InputGenerator
from .keywords import Schema

_NULL = {"type": "null"}


class ShownGenerator(InputGenerator):
    """Without the titles that only repeat a name, and would lengthen the prompt."""

    def generate(self, schema: Any, mode: Any = "validation") -> Schema:
        made = super().generate(schema, mode)
        for named in (made, *made.get("$defs", {}).values()):
            named.pop("title", None)
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_fields_schema(self, schema: Any) -> Schema:
        return along_paths(super().model_fields_schema(schema), schema, self._config)

    def typed_dict_schema(self, schema: Any) -> Schema:
        return along_paths(super().typed_dict_schema(schema), schema, self._config)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return along_paths(super().dataclass_args_schema(schema), schema, self._config)


class TemplateGenerator(ShownGenerator):
    """For chat templates. Those of gpt-oss, Gemma 4 and others show nothing behind `$ref` or in `anyOf`."""

    def generate(self, schema: Any, mode: Any = "validation") -> Schema:
        made = super().generate(schema, mode)
        definitions = made.pop("$defs", {})
        # Those that refer to no other go first. Recursive ones are left over.
        while leaves := [name for name, each in definitions.items() if '"$ref"' not in json.dumps(each)]:
            targets = {f"#/$defs/{name}": definitions.pop(name) for name in leaves}
            made, definitions = _written_out([made, definitions], targets)
        if "$ref" in made:
            made = definitions[made["$ref"].rpartition("/")[2]]
        return made | ({"$defs": definitions} if definitions else {})

    def nullable_schema(self, schema: Any) -> Schema:
        """As transformers writes an optional parameter, which is what templates are tested with."""
        made = super().nullable_schema(schema)
        match made:
            case {"anyOf": [dict(inner), other]} if other == _NULL:
                return inner | {"nullable": True}
        return made


def _written_out(value: Any, targets: dict[str, Schema]) -> Any:
    if isinstance(value, list):
        return [_written_out(item, targets) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _written_out(item, targets) for key, item in value.items()}
    is_reference = isinstance(own.get("$ref"), str) and own["$ref"] in targets
    return targets[own.pop("$ref")] | own if is_reference else own
