"""Works out which extractors and which of the user's rules apply to a page."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.rules import FieldRule, TypedRule, selectors_of
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.config.steps import Method, Step
from lexicon_pipelines.config.untrusted import pattern_search
from lexicon_pipelines.config.user_extractor import UserExtractor
from lexicon_pipelines.extract.extractors import EXTRACTORS
from lexicon_pipelines.extract.metadata import COLUMNS_WITH_RULES
from lexicon_pipelines.extract.page import ContentOptions, ExtractOptions, Rule
from lexicon_pipelines.net.addresses import SiteHosts
from lexicon_pipelines.store import comparison

RulesByField = Mapping[str, FieldRule]

# These keys of a step are in stored digests. A new one belongs there only when it differs from its default.
_STEP_KEYS_IN_A_DIGEST = {"method", "http_method", "headers", "body", "wait_for", "fields", "documents", "required"}
_STEP_KEYS_OF_A_REQUEST = {"method", "http_method", "headers", "body", "wait_for"}
DIGEST_LENGTH = 16  # in a row, the digest of a step's input follows it
_HANDED = "+"  # and after this, the digest of the extractors that were handed to `crawl()`


@dataclass(frozen=True)
class RuleSet:
    options: ExtractOptions
    digest: str  # stored with the page, which is fetched again when it changes
    extracted_by: str  # also stored, to tell field by field whether it is the page or a rule that has changed
    handed_digest: str | None = None  # None if the crawl says nothing of such extractors

    def row_digest(self, step_digest: str = "") -> str:
        return self.digest + step_digest + (self.handed_digest or "")

    def expected_digest(self, stored: str | None, step_digest: str = "") -> str:
        """Return the digest of a row that is up to date. The lack of a function of `crawl()` makes no page due."""
        return self.row_digest(step_digest) + (split_digest(stored or "")[1] if self.handed_digest is None else "")


def split_digest(stored: str) -> tuple[str, str]:
    """Split off the part of a row's digest that is for the extractors that were handed to `crawl()`."""
    own, mark, handed = stored.partition(_HANDED)
    return own, mark + handed


class PageRules:
    """Holds the rules of a site's pages or, with a step, of the pages that this step scrapes."""

    def __init__(
        self,
        settings: SiteSettings,
        path_rules: Mapping[str, RulesByField],
        step: Step | None = None,
        *,
        hosts: SiteHosts | None = None,
        is_audit: bool = False,
        is_untrusted: bool = False,
        named: Sequence[UserExtractor] = (),
        handed: Sequence[UserExtractor] | None = None,
    ) -> None:
        is_json = step is not None and step.method is Method.API
        self.user_extractors = ((), None) if is_json else (named, handed)
        enabled = [each for each in EXTRACTORS if each.enabled_by is None or each.enabled_by(settings)]
        for_audit = [each for each in EXTRACTORS if is_audit and each.in_audits]
        running = [each for each in EXTRACTORS if each in enabled + for_audit and (each.reads_json or not is_json)]
        rules = _rules(step.selectors if step else {}, "step")
        rules += _rules({} if is_json else settings.metadata, "domain rule")
        functions = tuple(each.extract for each in running)
        self.are_slow = any(each.is_slow for each in running)
        self.columns = {name for each in running for name in each.columns}
        content = ContentOptions(settings.content_selector, settings.content_exclude, settings.max_chunk_chars)
        self._options = ExtractOptions(functions, rules, step.documents if step else (), is_json, content)
        if hosts and (settings.links or is_audit):
            self._options = replace(self._options, is_own=hosts.owns)
        if is_audit and settings.ignore_changes:
            search = pattern_search(is_untrusted)
            self._options = replace(
                self._options, is_ignored=partial(urls.matches, settings.ignore_changes, search=search)
            )
        self._path_rules = {} if is_json else path_rules
        self._extractors = _extractors(settings, {each.name: each.version for each in running}, step)
        self._by_patterns: dict[tuple[str, ...], RuleSet] = {}

        # Only what differs from the defaults goes into the digest, so that a new setting makes no page due.
        self._settings = [each.name for each in enabled if each.enabled_by]
        self._settings += [f"{each.name} {each.version}" for each in enabled if each.version > 1]
        self._settings += ["raw"] * settings.store_html + ["rendered"] * settings.render + ["pdf"] * settings.pdf
        if settings.has_text and content != ContentOptions():
            self._settings.append(repr((content.selector, content.exclude, content.max_chunk_chars)))
        if settings.links:
            self._settings += settings.allowed_hosts
        if step:
            self._settings.append(step.model_dump_json(include=_STEP_KEYS_IN_A_DIGEST))
        self._settings += _versions(self.user_extractors[0])
        self._handed_digest = None if handed is None or is_json else _digest((), _versions(handed))
        if self._handed_digest:
            self._handed_digest = _HANDED + self._handed_digest

        # An audit's extractors have a digest of their own, so that they make no page due in a plain crawl.
        of_audit = [f"{each.name} {each.version}" for each in for_audit]
        of_audit += map(
            repr, (settings.allowed_hosts, settings.ignore_changes, settings.render, content.selector, content.exclude)
        )
        self.audited_by = _digest((), of_audit) if is_audit else None

    @classmethod
    def of(cls, plan: Plan, step: Step | None = None, *, hosts: SiteHosts | None = None) -> Self:
        return cls(
            plan.settings,
            plan.metadata_rules,
            step,
            hosts=hosts,
            is_audit=plan.options.audit,
            is_untrusted=plan.is_untrusted,
            named=plan.extractors,
            handed=plan.handed_extractors,
        )

    def for_page(self, url: str, final_url: str | None = None) -> RuleSet:
        """Return a page's rules. A path rule applies when it matches the listed URL or the one it redirects to."""
        patterns = tuple(
            pattern
            for pattern in self._path_rules
            if any(urls.matches([pattern], urls.split(address).path) for address in {url, final_url or url})
        )
        if patterns not in self._by_patterns:
            rules = self._options.rules
            for pattern in patterns:
                rules += _rules(self._path_rules[pattern], "path rule")
            digests = _digest(rules, self._settings), _extracted_by(rules, self._extractors)
            self._by_patterns[patterns] = RuleSet(replace(self._options, rules=rules), *digests, self._handed_digest)
        return self._by_patterns[patterns]


def _versions(extractors: Iterable[UserExtractor]) -> list[str]:
    return [f"{each.name} {each.digest}" for each in extractors]


def _extractors(settings: SiteSettings, versions: Mapping[str, int], step: Step | None) -> dict[str, list[object]]:
    """List what, beside its rules, decides the value of each kind of field."""
    request = step and step.model_dump_json(include=_STEP_KEYS_OF_A_REQUEST, exclude_defaults=True)
    response = [settings.render, request or "{}"]
    found: dict[str, list[object]] = {comparison.METADATA: [*response, versions["metadata"]]}
    if "text" in versions:
        found[comparison.TEXT] = [*response, versions["text"], settings.content_selector, settings.content_exclude]
    if "products" in versions:
        found[comparison.PRODUCTS] = [*response, versions["products"]]
    if settings.pdf:
        found[comparison.PDF] = []
    if settings.links:
        found[comparison.LINKS] = []
    if step:
        found[comparison.OTHER_FIELDS] = [*response, step.documents]
        found |= {f"fields.{name}": [*response, template] for name, template in step.fields.items()}
    return found


def _extracted_by(rules: Iterable[Rule], extractors: Mapping[str, list[object]]) -> str:
    parts = dict(extractors)
    for rule in rules:
        key = rule.field if rule.field in COLUMNS_WITH_RULES else f"fields.{rule.field}"
        # Without the defaults, so that a new attribute leaves the digests as they are.
        stated = {each.name: str(value) for each in fields(rule) if (value := getattr(rule, each.name)) != each.default}
        parts[key] = [*parts.get(key, parts[comparison.METADATA]), stated | {"origin": ""}]
    digests = {key: hashlib.blake2b(orjson.dumps(part), digest_size=4).hexdigest() for key, part in parts.items()}
    return orjson.dumps(digests).decode()


def request_digest(step: Step) -> str:
    """Hash what a raw page cannot make up for: the step's request, its documents, and the fields from its input."""
    return _digest((), [step.model_dump_json(include=_STEP_KEYS_IN_A_DIGEST - {"required"}, exclude_defaults=True)])


def _rules(rules: RulesByField, origin: str) -> tuple[Rule, ...]:
    return tuple(
        Rule(field, selector, origin, rule.type, rule.all)
        if isinstance(rule, TypedRule)
        else Rule(field, selector, origin)
        for field, rule in rules.items()
        for selector in selectors_of(rule)
    )


def _digest(rules: Iterable[Rule], settings: list[str]) -> str:
    parts = [*sorted((rule.definition for rule in rules), key=lambda parts: parts[0]), *settings]
    return hashlib.blake2b(repr(parts).encode(), digest_size=DIGEST_LENGTH // 2).hexdigest() if parts else ""
