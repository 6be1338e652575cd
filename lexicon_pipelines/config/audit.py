"""Defines the schema of the setting `audit`. docs/audit.md explains it."""

import difflib
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from lexicon_pipelines.config.values import ONE_OR_MANY, Patterns, Section


class CheckName(StrEnum):
    """Names the checks, which audit/checks.py defines."""

    BROKEN_LINK = auto()
    BROKEN_IMAGE = auto()
    SITEMAP_URL_BROKEN = auto()
    SITEMAP_URL_NOINDEX = auto()
    SITEMAP_URL_BLOCKED = auto()
    SITEMAP_INVALID = auto()
    REDIRECT_LOOP = auto()
    TITLE_MISSING = auto()
    CANONICAL_BROKEN = auto()
    HREFLANG_NO_RETURN = auto()
    SITEMAP_URL_REDIRECTS = auto()
    SITEMAP_URL_NOT_CANONICAL = auto()
    NOT_IN_SITEMAP = auto()
    ORPHAN = auto()
    LASTMOD_WRONG = auto()
    BROKEN_ANCHOR = auto()
    LINK_TO_REDIRECT = auto()
    MIXED_CONTENT = auto()
    REDIRECT_CHAIN = auto()
    TITLE_DUPLICATE = auto()
    CONTENT_DUPLICATE = auto()
    STRUCTURED_DATA_INVALID = auto()
    DESCRIPTION_MISSING = auto()
    DESCRIPTION_DUPLICATE = auto()
    H1_MISSING = auto()
    DEEP_PAGE = auto()
    SLOW_PAGE = auto()


def parse_check(name: str, alternatives: Sequence[str] = ()) -> CheckName:
    """Return the check of this name. The error suggests the nearest check, or alternative."""
    try:
        return CheckName(name)
    except ValueError:
        known = [*alternatives, *CheckName]
        nearest = difflib.get_close_matches(name.lower(), known, n=1)
        advice = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(known)}"
        raise ValueError(f"there is no check {name!r}; {advice}") from None


class Ignored(Section):
    check: Annotated[CheckName, BeforeValidator(lambda raw: parse_check(str(raw)))] = Field(
        description="The check's name."
    )
    paths: Patterns = Field(default=(), description="Only on paths that match one of these patterns.")


def name_or_block(raw: Any) -> Any:
    return {"check": parse_check(raw)} if isinstance(raw, str) else raw


class AuditSettings(Section):
    ignore: Annotated[tuple[Annotated[Ignored, BeforeValidator(name_or_block)], ...], ONE_OR_MANY] = Field(
        default=(), description="The checks to ignore: each a name, or {check, paths}."
    )
