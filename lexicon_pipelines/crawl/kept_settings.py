"""Keeps what a site extracts when a crawl lacks the file or flag that asked for it, as dropping it erases values.

A setting goes when it is removed from the file that it came from, or when the crawl's own config or flags state it.
"""

from collections.abc import Mapping
from typing import Any

from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.settings import Chunks, with_implications
from lexicon_pipelines.config.targets import parse_target

_SWITCHES = ("content", "markdown", "chunks", "pdf", "links", "products", "structured_data", "store_html", "render")
_SELECTORS = {"content_selector": "null", "content_exclude": "[]"}
_MAX_CHARS = "chunks.max_chars"
_FIELDS, _PATHS, _STEPS = "metadata", "metadata_rules", "steps"
_EMPTY = {**dict.fromkeys(_SWITCHES, "false"), **_SELECTORS, _FIELDS: "{}", _PATHS: "{}", _STEPS: "[]"}
_WORKFLOW, _FLAGS = "a workflow", "an earlier command"


def with_kept_settings(plan: Plan, last: Plan, config: Config) -> Plan:
    # The API's settings are whole, and are not run as the operator's. Flags are the operator's, whoever crawls next.
    keeps_only_flags = plan.is_untrusted or last.is_untrusted
    stated = _stated(plan, config)
    own_sources = {str(plan.config_file), _WORKFLOW if plan.options.workflow else ""}
    earlier, own = _extraction_settings(last), _extraction_settings(plan)
    kept = {
        name: source
        for name in earlier
        if (source := _source(last, name)) and source not in own_sources
        if source == _FLAGS or not keeps_only_flags
        if name not in own and name.partition(".")[0] not in stated
    }
    if kept.get(_STEPS) == _WORKFLOW or plan.options.audit or not _has_same_seed(plan, last):
        kept.pop(_STEPS, None)
    if not kept:
        return plan

    def entries(block: str) -> dict[str, Any]:
        return {name.removeprefix(f"{block}."): earlier[name] for name in kept if name.startswith(f"{block}.")}

    overrides = {name: earlier[name] for name in (*_SWITCHES, *_SELECTORS) if name in kept}
    overrides |= {block: values for block in (_FIELDS, "chunks") if (values := entries(block))}
    settings = plan.settings.with_overrides(overrides)
    changes = {"settings": settings, "metadata_rules": plan.metadata_rules | entries(_PATHS), "kept": kept}
    if _STEPS in kept:
        workflow = {name: getattr(last.settings, name) for name in (_STEPS, "variables", "missing_variables")}
        changes["settings"] = settings.model_copy(update=workflow)
        changes |= {name: getattr(last, name) for name in ("targets", "has_configured_targets", "workers")}
    return plan.model_copy(update=changes)


def flags_in_force(plan: Plan) -> dict[str, Any]:
    """Return the settings that flags have given a plan, whether its own or an earlier command's."""
    return {name: True for name in _SWITCHES if plan.kept.get(name) == _FLAGS} | plan.options.settings


def describe_kept(kept: Mapping[str, str], source: str) -> str:
    names = [name for name in kept if kept[name] == source]
    blocks = dict.fromkeys(name.partition(".")[0] for name in names)
    if source == _FLAGS:
        advice = "crawl with " + " ".join(f"--no-{name.replace('_', '-')}" for name in blocks)
    else:
        advice = "put " + ", ".join(f"`{name}: {_EMPTY[name]}`" for name in blocks) + " in this crawl's config"
    return f"keeping the settings {', '.join(names)} from {source}; to drop them, {advice}"


def _extraction_settings(plan: Plan) -> dict[str, Any]:
    max_chars = plan.settings.max_chunk_chars
    return {
        **{name: True for name in (*_SWITCHES, _STEPS) if getattr(plan.settings, name)},
        **({_MAX_CHARS: max_chars} if max_chars != Chunks().max_chars else {}),
        **{name: selectors for name in _SELECTORS if (selectors := getattr(plan.settings, name))},
        **{f"{_FIELDS}.{field}": selectors for field, selectors in plan.settings.metadata.items()},
        **{f"{_PATHS}.{pattern}": rules for pattern, rules in plan.metadata_rules.items()},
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
