"""Keeps what a site extracts when a crawl lacks the file or flag that asked for it, as dropping it erases values.

A setting goes when it is removed from the file that it came from, or when the crawl's own config or flags state it.
Flags for how to fetch, such as a rate or a header, last only until the next command.
"""

import math
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.settings import Chunks, SiteSettings, with_implications
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.untrusted import MASK

_SWITCHES = ("content", "markdown", "chunks", "pdf", "links", "products", "structured_data", "store_html", "render")
_LISTS = {"content_selector": "null", "content_exclude": "[]", "extractors": "[]"}
_MAX_CHARS = "chunks.max_chars"
_FIELDS, _PATHS, _STEPS, _DEPTH = "metadata", "metadata_rules", "steps", "follow_links"
_EMPTY = {**dict.fromkeys(_SWITCHES, "false"), **_LISTS, _FIELDS: "{}", _PATHS: "{}", _STEPS: "[]", _DEPTH: "0"}
_LIMITS, _HEADERS, _AGENT, _TIMEOUT = "rate_limit", "headers", "user_agent", "timeout"
_WORKFLOW, _FLAGS = "a workflow", "an earlier command"


def with_kept_settings(plan: Plan, last: Plan | None, config: Config, *, is_command: bool) -> Plan:
    """Return the plan with what it keeps of the site's last one. A command is the operator's, in a shell or Python."""
    plan = _unmasked(plan, last)
    if last is None:
        return plan
    earlier = _extraction_settings(last) | _fetch_settings(last)
    kept = _kept_extraction(plan, last, config) | ({} if is_command else _kept_fetching(plan, last))
    if not kept:
        return plan

    overrides = _as_block({name: earlier[name] for name in kept if name != _STEPS})
    rules = plan.metadata_rules | overrides.pop(_PATHS, {})
    settings = plan.settings.with_overrides(overrides)
    changes = {"settings": settings, "metadata_rules": rules, "kept": kept}
    if _STEPS in kept:
        workflow = {name: getattr(last.settings, name) for name in (_STEPS, "variables", "missing_variables")}
        changes["settings"] = settings.model_copy(update=workflow)
        changes |= {name: getattr(last, name) for name in ("targets", "has_configured_targets", "workers")}
    return plan.model_copy(update=changes)


def flags_in_force(plan: Plan) -> dict[str, Any]:
    """Return the settings that flags have given a plan, whether its own or an earlier command's."""
    values = _extraction_settings(plan) | _fetch_settings(plan)
    flags = {name: value for name, value in values.items() if name != _STEPS and _source(plan, name) == _FLAGS}
    return plan.options.settings | _as_block(flags)


def with_flags_of_list(usual: Plan, plan: Plan) -> Plan:
    """Give a site's usual plan what a list's flags extract, or its next crawl would erase those values."""
    if not (flags := {name: value for name, value in plan.options.settings.items() if name in _EMPTY}):
        return usual
    fields = usual.options.settings.get(_FIELDS, {}) | flags.get(_FIELDS, {})
    stated = usual.options.settings | flags | ({_FIELDS: fields} if fields else {})
    replaced = {*flags, *(f"{_FIELDS}.{name}" for name in flags.get(_FIELDS, {}))}
    changes = {
        "settings": usual.settings.with_overrides(flags),
        "options": usual.options.model_copy(update={"settings": stated}),
        "kept": {name: source for name, source in usual.kept.items() if name not in replaced},
    }
    return usual.model_copy(update=changes)


def describe_kept(kept: Mapping[str, str], source: str) -> str:
    names = [name for name in kept if kept[name] == source]
    flags: dict[str, None] = {}
    blocks: dict[str, None] = {}
    advice = []
    for name in names:
        block, _, entry = name.partition(".")
        if source == _FLAGS and (flag := _undoing_flag(block, entry)):
            flags[flag] = None
        elif block in _EMPTY:
            blocks[f"`{block}: {_EMPTY[block]}`"] = None
    if flags:
        advice.append(f"crawl with {' '.join(flags)}")
    if blocks:
        advice.append(f"put {', '.join(blocks)} in this crawl's config")
    how = " and ".join(advice) or "run `lexicon crawl` without those flags"
    return f"keeping the settings {', '.join(names)} from {source}; to drop them, {how}"


def _undoing_flag(block: str, entry: str) -> str | None:
    if block in _SWITCHES:
        return f"--no-{block.replace('_', '-')}"
    return {_FIELDS: f"--no-field {shlex.quote(entry)}", _DEPTH: "--follow-links 0"}.get(block)


def _kept_extraction(plan: Plan, last: Plan, config: Config) -> dict[str, str]:
    # The API's settings are whole, and are not run as the operator's. Flags are the operator's, whoever crawls next.
    keeps_only_flags = plan.is_untrusted or last.is_untrusted
    stated, own = _stated(plan, config), _extraction_settings(plan)
    own_sources = {str(plan.config_file), _WORKFLOW if plan.options.workflow else ""}
    kept = {
        name: source
        for name, value in _extraction_settings(last).items()
        if value and (source := _source(last, name)) and source not in own_sources
        if source == _FLAGS or not (keeps_only_flags or name == _DEPTH)
        if name not in own and name.partition(".")[0] not in stated
    }
    if kept.get(_STEPS) == _WORKFLOW or plan.options.skips_steps or not _has_same_seed(plan, last):
        kept.pop(_STEPS, None)
    return kept


def _kept_fetching(plan: Plan, last: Plan) -> dict[str, str]:
    """Keep a limit where it is the stricter one, and the rest where the plan has none of its own."""
    own, default = _fetch_settings(plan), SiteSettings()
    may_identify = _may_share_headers(plan, last)

    def is_kept(name: str, value: Any) -> bool:
        if name.startswith(_LIMITS):
            return _source(plan, name) != _FLAGS and (value or math.inf) < (own[name] or math.inf)
        if name.startswith(_HEADERS):
            return may_identify and name not in own
        return not plan.is_untrusted and value != own[name] == getattr(default, name)

    flags = {name: value for name, value in _fetch_settings(last).items() if _source(last, name) == _FLAGS}
    return {name: _FLAGS for name, value in flags.items() if is_kept(name, value)}


def _may_share_headers(plan: Plan, last: Plan) -> bool:
    """Settings from the API could name another host, and a KEY can be pointed at one."""

    def origins(targets: Iterable[str]) -> set[str]:
        return {urls.split(parse_target(target).url).origin for target in targets}

    return not (plan.is_untrusted or last.is_untrusted) and origins(plan.targets) <= origins(last.targets)


def _unmasked(plan: Plan, last: Plan | None) -> Plan:
    """Give the re-execution of a command's run the headers that its config has only masks for."""
    hidden = [name for name, value in plan.options.settings.get(_HEADERS, {}).items() if value == MASK]
    known = last.settings.headers if hidden and last and _may_share_headers(plan, last) else {}
    if missing := [name for name in hidden if name not in known]:
        raise ConfigError(
            f"the run's config has only a mask for the header {missing[0]}; "
            "run the command again, or write the value there as ${ENV.NAME}"
        )
    if not hidden:
        return plan
    headers = {name: known[name] for name in hidden}
    flags = plan.options.settings | {_HEADERS: plan.options.settings[_HEADERS] | headers}
    options = plan.options.model_copy(update={"settings": flags})
    return plan.model_copy(update={"options": options, "settings": plan.settings.with_overrides({_HEADERS: headers})})


def _as_block(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nest dotted names. `chunks.max_chars` takes the place of `chunks`."""
    entries: dict[str, Any] = {}
    for name, value in values.items():
        block, dot, entry = name.partition(".")
        if dot:
            entries.setdefault(block, {})[entry] = value
    return {name: value for name, value in values.items() if "." not in name} | entries


def _extraction_settings(plan: Plan) -> dict[str, Any]:
    max_chars = plan.settings.max_chunk_chars
    return {
        **{name: True for name in (*_SWITCHES, _STEPS) if getattr(plan.settings, name)},
        **({_MAX_CHARS: max_chars} if max_chars != Chunks().max_chars else {}),
        **{name: value for name in (*_LISTS, _DEPTH) if (value := getattr(plan.settings, name))},
        **{f"{_FIELDS}.{field}": selectors for field, selectors in plan.settings.metadata.items()},
        **{f"{_PATHS}.{pattern}": rules for pattern, rules in plan.metadata_rules.items()},
    }


def _fetch_settings(plan: Plan) -> dict[str, Any]:
    return {
        **{f"{_LIMITS}.{name}": value for name, value in plan.settings.rate_limit},
        **{f"{_HEADERS}.{name}": value for name, value in plan.settings.headers.items()},
        **{name: getattr(plan.settings, name) for name in (_AGENT, _TIMEOUT)},
    }


def _has_same_seed(plan: Plan, last: Plan) -> bool:
    """A site's bare name stands for the `url` that the missing config gave it."""
    is_whole_site = all(parse_target(target).is_whole_site for target in plan.targets)
    return plan.targets == last.targets or (last.has_configured_targets and is_whole_site)


def _source(plan: Plan, name: str) -> str | None:
    if name in plan.kept:
        return plan.kept[name]
    block, _, entry = name.partition(".")
    for source, settings in (_FLAGS, plan.options.settings), (_WORKFLOW, plan.options.workflow):
        if block in settings and (not entry or (isinstance(settings[block], dict) and entry in settings[block])):
            return source
    return str(plan.config_file) if plan.config_file else None


def _stated(plan: Plan, config: Config) -> set[str]:
    """Return the switches that the crawl's own settings state, and the blocks of rules that they state to be empty."""
    settings = config.settings
    blocks = [settings.defaults, *filter(None, [settings.domains.get(plan.key)])]
    stated = [block.model_dump(include=set(_EMPTY), exclude_unset=True) for block in blocks]
    stated += [settings.model_dump(include={_PATHS}, exclude_unset=True), plan.options.workflow]
    stated += [{name: value for name, value in plan.options.settings.items() if value is not True}]  # keeps `max_chars`
    in_effect = map(with_implications, stated)
    return {name for block in in_effect for name, value in block.items() if name in _SWITCHES or not value}
