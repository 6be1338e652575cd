"""Defines the schema of a field's rule: selectors alone, or with a type. docs/extraction.md explains it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, field_validator

from lexicon_pipelines.base.selectors import RuleType, check_selector
from lexicon_pipelines.config.values import BLOCK_TAG, LIST_TAG, Names, Section, Selectors

BUILT_IN_FIELDS = ("title", "description", "author", "date", "language", "canonical_url")


class TypedRule(Section):
    selector: Names = Field(description="CSS or XPath, or a list to try in turn.")
    type: RuleType = Field(default="text", description="How the value is read.")
    all: bool = Field(default=False, description="Take every match, as a JSON list.")

    @field_validator("selector")
    @classmethod
    def _has_a_selector(cls, selectors: tuple[str, ...]) -> tuple[str, ...]:
        if not selectors:
            raise ValueError("expected at least one selector")
        return selectors


FieldRule = tuple[str, ...] | TypedRule


def selectors_of(rule: FieldRule) -> tuple[str, ...]:
    return rule.selector if isinstance(rule, TypedRule) else rule


def _list_or_block(raw: Any) -> str:
    return BLOCK_TAG if isinstance(raw, dict | TypedRule) else LIST_TAG


def _check_selectors(rule: TypedRule) -> TypedRule:
    for selector in rule.selector:
        check_selector(selector)
    return rule


def _refuse_blocks_in_a_list(raw: Any) -> Any:
    if isinstance(raw, list) and any(isinstance(each, dict) for each in raw):
        raise ValueError(
            "a list holds only selectors; with a type, write `{selector: ['.sale', '.price'], type: number}`"
        )
    return raw


def _simplest_form(rule: FieldRule) -> FieldRule:
    """Store a block that says no more than its selectors as these, so that it makes no other plan of the same work."""
    return rule.selector if isinstance(rule, TypedRule) and rule.type == "text" and not rule.all else rule


def _check_built_in_fields(rules: Mapping[str, FieldRule]) -> Mapping[str, FieldRule]:
    for name in BUILT_IN_FIELDS:
        rule = rules.get(name)
        if isinstance(rule, TypedRule) and (rule.all or (name, rule.type) != ("canonical_url", "url")):
            setting = "all: true" if rule.all else f"type: {rule.type}"
            raise ValueError(
                f"{name} is a built-in field, which cannot have `{setting}`; remove that, or use another name"
            )
    return rules


_Rule = Annotated[
    Annotated[Selectors, Tag(LIST_TAG)] | Annotated[TypedRule, AfterValidator(_check_selectors), Tag(BLOCK_TAG)],
    Discriminator(_list_or_block),
    BeforeValidator(_refuse_blocks_in_a_list),
    AfterValidator(_simplest_form),
]
# A step checks its selectors itself, since its method decides their language.
_StepRule = Annotated[
    Annotated[Names, Tag(LIST_TAG)] | Annotated[TypedRule, Tag(BLOCK_TAG)],
    Discriminator(_list_or_block),
    BeforeValidator(_refuse_blocks_in_a_list),
    AfterValidator(_simplest_form),
]
Rules = Annotated[dict[str, _Rule], AfterValidator(_check_built_in_fields)]
StepRules = Annotated[dict[str, _StepRule], AfterValidator(_check_built_in_fields)]
