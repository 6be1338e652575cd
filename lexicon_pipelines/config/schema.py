"""Describes lexicon.yaml as a JSON Schema, with the looser forms that the models' validators take."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from lexicon_pipelines.config.audit import CheckName, name_or_block
from lexicon_pipelines.config.settings import Chunks, Settings
from lexicon_pipelines.config.steps import Variable, upper_case
from lexicon_pipelines.config.values import ONE_OR_MANY

# The file's numbers and switches are read as text first, so quotes around them make no difference.
_NUMBER = r"^ *[-+]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *$"
_WHOLE_NUMBER = r"^ *[-+]?[0-9][0-9_]*(\.0+)? *$"
_SWITCH = "^([01TtFfYyNn]|[Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"
# Pydantic leaves a bound under its own name when it follows a validator.
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum"}


def config_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_Generator)
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "lexicon.yaml", **_with_bounds(schema)}


def _with_bounds(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_bounds(each) for each in node]
    if not isinstance(node, dict):
        return node
    return {_BOUNDS.get(key, key): _with_bounds(value) for key, value in node.items()}


def _any_of(*schemas: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": [choice for each in schemas for choice in (each["anyOf"] if [*each] == ["anyOf"] else [each])]}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        text = super().str_schema(schema) | {"type": ["string", "number"]}
        text.pop("pattern", None)  # an editor's \w is ASCII only
        return text

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": _WHOLE_NUMBER}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": _NUMBER}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"type": ["boolean", "integer", "string"], "pattern": _SWITCH, "minimum": 0, "maximum": 1}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return _any_of(*super().tagged_union_schema(schema)["oneOf"])

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        strict, validator = super().function_before_schema(schema), schema["function"]["function"]
        if validator is ONE_OR_MANY.func:
            return _any_of(strict["items"], strict)
        if validator is name_or_block:
            return _any_of({"enum": [name.value for name in CheckName]}, strict)
        if validator is upper_case:
            return _any_of(strict, {"type": "string", "pattern": "^([Gg][Ee][Tt]|[Pp][Oo][Ss][Tt])$"})
        return strict

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        block, model = super().model_schema(schema), schema["cls"]
        del block["title"]
        for key in block["properties"].values():
            if key.get("default") in ([], {}) and "$ref" not in key:  # as when its lines are commented out
                notes = {name: key.pop(name) for name in ("default", "description")}
                choices = _any_of(dict(key), {"type": "null"})
                key.clear()
                key.update(choices, **notes)
            elif isinstance(key.get("default"), dict):  # an editor would insert every key
                key["default"] = {}
        if model is Variable:
            return _any_of(block, {"not": {"type": "object"}})
        return block if "required" in block or model is Chunks else block | {"type": ["object", "null"]}
