"""Defines a watch in lexicon.yaml: a webhook, and the changes that it hears of."""

import difflib
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from lexicon_pipelines.base import urls
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.values import ONE_OR_MANY, Patterns, Section, TargetText, Webhook

KINDS = ("new", "changed", "gone", "restored", "reextracted")
FIELDS = (
    *("title", "description", "author", "date", "canonical_url", "noindex", "final_url", "text"),
    *("product.price", "product.availability"),
)
KINDS_WITH_A_FIELD = frozenset({"changed", "reextracted"})


def _check_name(name: str) -> str:
    if not (name.strip() and name.isprintable()):
        raise ValueError("expected one line of text")
    return name


def _check_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"unknown kind; {_suggest(kind, KINDS)}the kinds are {', '.join(KINDS)}")
    return kind


def _check_field(field: str) -> str:
    if field not in FIELDS and not (field.startswith("fields.") and field != "fields."):
        choices = f"the fields are {', '.join(FIELDS)}, and fields.NAME for a rule under `metadata`"
        raise ValueError(f"unknown field; {_suggest(field, FIELDS)}{choices}")
    return field


def _suggest(word: str, known: Sequence[str]) -> str:
    nearest = [each for each in known if each.endswith(f".{word.lower()}")]
    nearest = nearest or difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {nearest[0]}? If not, " if nearest else ""


def _key_of(target: str) -> str:
    return parse_target(target).key.removeprefix("www.")


class Watch(Section):
    name: Annotated[str, Field(max_length=100), AfterValidator(_check_name)] = Field(
        description="Unique among the watches."
    )
    webhook_url: Webhook = Field(repr=False, description="Where changes are posted. May hold ${ENV.NAME}.")
    domains: Annotated[tuple[Annotated[TargetText, AfterValidator(_key_of)], ...], ONE_OR_MANY] = Field(
        default=(), description="Only these sites."
    )
    paths: Patterns = Field(default=(), description="Only paths that match one of these patterns.")
    kinds: Annotated[tuple[Annotated[str, AfterValidator(_check_kind)], ...], ONE_OR_MANY] = Field(
        default=(), description="Only these of new, changed, gone, restored and reextracted."
    )
    fields: Annotated[tuple[Annotated[str, AfterValidator(_check_field)], ...], ONE_OR_MANY] = Field(
        default=(), description="Only changes of these fields, such as title or product.price."
    )

    @model_validator(mode="after")
    def _fields_can_match(self) -> Self:
        if self.fields and KINDS_WITH_A_FIELD.isdisjoint(self.wanted_kinds):
            raise ValueError("only `changed` and `reextracted` have a field; add one to `kinds`, or remove `fields`")
        return self

    @property
    def wanted_kinds(self) -> tuple[str, ...]:
        return self.kinds or (("changed",) if self.fields else tuple(kind for kind in KINDS if kind != "reextracted"))

    def covers_site(self, key: str) -> bool:
        return not self.domains or key.removeprefix("www.") in self.domains

    def covers_page(self, url: str) -> bool:
        return not self.paths or urls.matches(self.paths, urls.split(url).path)
