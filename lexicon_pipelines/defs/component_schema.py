"""Fits the JSON Schema of lexicon.yaml to a component's attributes, as `dg check yaml` and editors see them."""

from typing import Any

from lexicon_pipelines.config.component_file import TEMPLATE
from lexicon_pipelines.config.schema import config_schema

_NOTES = ("description", "default")


def attributes_schema() -> dict[str, Any]:
    """References are written out, since dg nests this schema in another, where they would lead nowhere."""
    schema = config_schema()
    del schema["$schema"]
    return _fitted(schema, schema.pop("$defs")) | {"title": "LexiconComponent", "type": "object"}


def _fitted(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    node = dict(schema)
    if reference := node.pop("$ref", None):
        node = definitions[reference.rpartition("/")[2]] | node
    if "properties" in node:
        node["properties"] = {name: _fitted(each, definitions) for name, each in node["properties"].items()}
    for keyword in ("items", "additionalProperties"):
        if isinstance(node.get(keyword), dict):
            node[keyword] = _fitted(node[keyword], definitions)
    if "anyOf" in node:
        return _with_choices(node, [_fitted(each, definitions) for each in node.pop("anyOf")])
    if "enum" in node:
        notes = {name: node.pop(name) for name in _NOTES if name in node}
        return notes | {"anyOf": [node, {"type": "string", "pattern": TEMPLATE.pattern}]}
    if "pattern" in node:
        node["pattern"] += f"|{TEMPLATE.pattern}"
    elif node.get("type") == ["string", "number"]:
        node["type"] = ["string", "number", "boolean"]  # dg reads `Accept-Language: no` as false
    return node


def _with_choices(node: dict[str, Any], choices: list[dict[str, Any]]) -> dict[str, Any]:
    """Merge a block with its null. For a mistake in any choice, dg would quote the whole block and name no key."""
    match choices:
        case [{"type": "object" | "array" as kind} as block, {"type": "null"}]:
            return block | node | {"type": [kind, "null"]}
    return node | {"anyOf": choices}
