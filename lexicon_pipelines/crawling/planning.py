"""What a crawl can be asked for, and the one function that turns such a request into a site's plan."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import Environment, Location
from lexicon_pipelines.config.loading import Config, describe
from lexicon_pipelines.config.plan import PLAN_FORMAT, CrawlOptions, Plan, Stage, check_values, group_targets
from lexicon_pipelines.config.settings import CATCH_ALL_WORKER, DomainSettings, Settings, WorkerType
from lexicon_pipelines.config.steps import Step, StepType
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.untrusted import check_variables
from lexicon_pipelines.config.values import expand_headers
from lexicon_pipelines.crawling.kept_settings import flags_in_force, with_flags_of_list, with_kept_settings
from lexicon_pipelines.crawling.user_extractors import Handed, with_extractors
from lexicon_pipelines.store.states import Outcome

if TYPE_CHECKING:  # `lexicon extract` loads no database
    from lexicon_pipelines.store.crawls import CrawlRecord
    from lexicon_pipelines.store.websites import WebsiteRecord

LoadConfig = Callable[[Path | None], Config]

_SCRAPE_BATCH_SIZE = 100
# What flags have turned on lives on as kept settings, which a config can turn off.
_ONE_OFF_OPTIONS: dict[str, Any] = {
    "max_pages": None,
    "full": False,
    "warm": False,
    "accept_url_drop": False,
    "settings": {},
}


class Origin(StrEnum):
    """Says who asks for a crawl, and so how far its targets are trusted."""

    API = "api"  # a token's holder, who may not lead the crawler to a private address
    SCHEDULE = "schedule"  # a schedule in lexicon.yaml
    OPERATOR = "operator"  # the command line, or a run in Dagster


@dataclass(frozen=True, kw_only=True)
class CrawlRequest:
    targets: Mapping[str, Sequence[str]]  # by KEY; a site with none is crawled as it usually is
    origin: Origin = Origin.API
    stages: tuple[Stage, ...] = tuple(Stage)
    options: CrawlOptions = field(default_factory=CrawlOptions)
    cleared: Collection[str] = ()  # options that a site with no targets is to do without
    is_one_off: bool = False  # what it asks for does not become the sites' usual crawl
    config_file: Path | None = None  # in place of the installation's
    output: Location | None = None  # likewise
    probes_buckets: bool = False  # fail a site before its first request if its bucket cannot be written
    sitemaps: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by KEY: read only these
    extractors: Sequence[Handed] | None = None  # from `hand_over`
    job_id: str | None = None
    website_id: str | None = None


@dataclass(frozen=True)
class KnownSite:
    """Holds what the database knows of a KEY."""

    last_crawl: "CrawlRecord | None" = None
    websites: "Sequence[WebsiteRecord]" = ()
    was_discovered: bool = False  # by a crawl without a list


@dataclass(frozen=True)
class _LastCrawl:
    """Holds a site's last crawl that was not a one-off."""

    plan: Plan
    is_completed: bool


@dataclass(frozen=True)
class _Inputs:
    """Holds what a plan is made from."""

    targets: Sequence[str]
    config: Config
    options: CrawlOptions
    output: Location
    is_from_api: bool
    api_settings: dict[str, Any] | None = None  # they take the place of the site's block in lexicon.yaml


def resolve_plan(key: str, request: CrawlRequest, known: KnownSite, environment: Environment, load: LoadConfig) -> Plan:
    """Return the plan for one site of a request, or raise a ConfigError that says what is wrong with it.

    Targets from the API are kept to public addresses, and its settings to safe patterns and selectors. That holds for
    as long as they are the site's usual ones, whoever asks for the next crawl.
    """
    if request.options.audit and Stage.FETCH in request.stages and Stage.DISCOVER not in request.stages:
        raise ConfigError(f"an audit reads the sitemaps afresh; select {Stage.DISCOVER} too")
    last = _last_crawl(known)
    if request.targets[key]:
        inputs = _as_requested(key, request, known, environment, load)
    else:
        inputs = _with_overrides(key, _as_usual(key, known, last, environment, load), request, environment, load)
    plan = _plan(key, inputs, request, last.plan if last else None, environment, load)
    is_extra_list = request.options.url_list and _has_own_crawl(key, known, last, environment, load)
    is_one_off = request.is_one_off or request.options.audit or is_extra_list
    if request.targets[key] and not is_one_off:
        return plan

    is_new = _is_new(key, known, environment, load)
    if plan.options.audit:
        usual = _usual_plan(plan, known, None if is_new else last, environment, load, is_new=is_new)
        plan = _with_usual(_as_audit(plan, usual, known), usual, is_completed=is_new or not last or last.is_completed)
    elif is_one_off and (request.targets[key] or _stated(request) or request.config_file or request.output):
        if (crawl := known.last_crawl) and crawl.plan.usual:
            # A retry has to keep the settings that its first attempt kept, or it would not resume that.
            retry = _plan(key, inputs, request, crawl.plan, environment, load)
            plan = retry if (retry.fingerprint, retry.kept) == (crawl.plan.fingerprint, crawl.plan.kept) else plan
        usual = _usual_plan(plan, known, None if is_new else last, environment, load, is_new=is_new)
        if is_extra_list and not request.is_one_off:
            usual = with_flags_of_list(usual, plan)
        # A re-execution of the command line's run is its retry, and no one-off.
        if (plan.fingerprint, plan.output, plan.config_file) != (usual.fingerprint, usual.output, usual.config_file):
            plan = _with_usual(plan, usual, is_completed=is_new or not last or last.is_completed)
    return plan.model_copy(update={"is_new_site": True}) if is_new else plan


def _with_usual(plan: Plan, usual: Plan, *, is_completed: bool) -> Plan:
    return plan.model_copy(update={"usual": PLAN_FORMAT.dump(usual), "is_usual_completed": is_completed})


def _as_audit(plan: Plan, usual: Plan, known: KnownSite) -> Plan:
    """Fit an audit to the site's other crawls."""
    if usual.steps and plan.targets == usual.targets:  # a workflow's seed is no section
        plan = plan.model_copy(update={"targets": (parse_target(plan.targets[0]).home,)})
    return _with_known_depth(plan, known)


def _with_known_depth(plan: Plan, known: KnownSite) -> Plan:
    """`follow_links` is in the pages' rules digest, so without it the next crawl that has it would fetch them again."""
    if plan.settings.follow_links or not known.last_crawl:
        return plan
    settings = plan.settings.model_copy(update={"follow_links": known.last_crawl.plan.settings.follow_links})
    return plan.model_copy(update={"settings": settings})


def _has_own_crawl(
    key: str, known: KnownSite, last: _LastCrawl | None, environment: Environment, load: LoadConfig
) -> bool:
    """Return whether the site is known from more than lists. A crawl whose discovery failed does not count."""
    if known.websites or key in _installed_config(environment, load).sites:
        return True
    return known.was_discovered and last is not None and not last.plan.options.url_list


def _last_crawl(known: KnownSite) -> _LastCrawl | None:
    if (crawl := known.last_crawl) is None:
        return None
    if crawl.plan.usual:
        return _LastCrawl(PLAN_FORMAT.load(crawl.plan.usual), crawl.plan.is_usual_completed)
    return _LastCrawl(crawl.plan, crawl.outcome is Outcome.COMPLETED)


def _is_new(key: str, known: KnownSite, environment: Environment, load: LoadConfig) -> bool:
    """A site stays new until a crawl has found it, so that a mistyped target can be corrected."""
    crawl = known.last_crawl
    if known.websites or (crawl and (not crawl.plan.is_new_site or crawl.scope)):
        return False
    return key not in _installed_config(environment, load).sites


def _usual_plan(
    plan: Plan, known: KnownSite, last: _LastCrawl | None, environment: Environment, load: LoadConfig, *, is_new: bool
) -> Plan:
    """Return what a run with no options would do in place of this one-off plan. A new site takes its targets."""
    key, request = plan.key, CrawlRequest(targets={})
    if not is_new and not (last and known.websites):  # a website's plan would lose the last crawl's kept settings
        with suppress(ConfigError):  # this run may bring its own config because the usual one is broken
            inputs = _as_usual(key, known, last, environment, load)
            return _plan(key, inputs, request, last.plan if last else None, environment, load)
    if last:
        return last.plan
    options = CrawlOptions(url_list=plan.options.url_list)
    inputs = _Inputs(plan.targets, _installed_config(environment, load), options, environment.output, False)
    try:
        return _plan(key, inputs, request, None, environment, load)
    except ConfigError:
        return _plan(key, replace(inputs, config=Config()), request, None, environment, load)


def _installed_config(environment: Environment, load: LoadConfig) -> Config:
    """Return an empty config in place of a broken one, which must not fail a run that brings its own."""
    try:
        return load(environment.config_file)
    except ConfigError:
        return Config()


def _plan(
    key: str, inputs: _Inputs, request: CrawlRequest, last: Plan | None, environment: Environment, load: LoadConfig
) -> Plan:
    config = inputs.config if inputs.api_settings is None else _with_api_settings(key, inputs)
    settings = config.settings.for_site(key, inputs.options.workflow, inputs.options.settings)

    # A plan holds only the ids that a step reads, since jobs with equal plans can share a crawl.
    read = {each.name for step in settings.steps for each in step.references if each.source == "metadata"}
    ids = {name: value for name in ("job_id", "website_id") if name in read and (value := getattr(request, name))}
    sitemaps = tuple(request.sitemaps.get(key, ()))
    options = inputs.options.model_copy(update={"metadata": ids | inputs.options.metadata, "sitemaps": sitemaps})
    if not options.skips_steps:
        check_values(settings, options, os.environ)
    try:
        expand_headers(settings.headers)
    except ConfigError as error:
        raise ConfigError(f"{config.file}: {key}: {error}") from None

    plan = Plan(
        key=key,
        targets=tuple(dict.fromkeys(inputs.targets)),
        has_configured_targets=not options.url_list and list(inputs.targets) == config.sites.get(key),
        options=options,
        settings=settings,
        workers=_workers(() if options.skips_steps else settings.steps, config),
        metadata_rules=config.settings.metadata_rules,
        history_retention=config.settings.history_retention,
        changes_retention=config.settings.changes_retention,
        output=inputs.output,
        config_file=config.file,
        public_only=inputs.is_from_api and not load(environment.config_file).settings.api.allow_private_networks,
        is_untrusted=inputs.api_settings is not None,
    )
    is_command = bool(request.targets.get(key)) and request.origin is Origin.OPERATOR and not request.is_one_off
    return with_extractors(with_kept_settings(plan, last, config, is_command=is_command), request.extractors)


def _as_requested(
    key: str, request: CrawlRequest, known: KnownSite, environment: Environment, load: LoadConfig
) -> _Inputs:
    """Take the request's targets. Unless the operator asks, a website's settings win over lexicon.yaml."""
    config, targets = load(request.config_file or environment.config_file), request.targets[key]
    output, is_from_api = request.output or environment.output, request.origin is Origin.API
    if request.options.url_list:
        return _Inputs(targets, config, request.options, output, is_from_api)
    if request.origin is not Origin.OPERATOR:
        if request.options.workflow:
            return _Inputs(targets, config, request.options, output, True, request.options.workflow)
        if website := next((each for each in known.websites if request.website_id in (None, each.id)), None):
            own = [website.base_url]
            targets = own if request.website_id else group_targets(targets, {key: own})[key]
            return _Inputs(targets, config, request.options, output, True, website.config)
        if request.website_id:
            raise ConfigError("its website has been deleted, or has another base_url now")
    return _Inputs(group_targets(targets, config.sites)[key], config, request.options, output, is_from_api)


def _as_usual(
    key: str, known: KnownSite, crawl: _LastCrawl | None, environment: Environment, load: LoadConfig
) -> _Inputs:
    """Take a site's website, or else its entry in lexicon.yaml, or else its last crawl.

    A crawl that failed or was interrupted is retried as it was asked for, and a completed one is refreshed. Its config
    is read again, so that fixing the file fixes the retry.
    """
    config, output = load(environment.config_file), environment.output
    last = crawl.plan if crawl else None
    if known.websites:
        website = next((each for each in known.websites if last and each.base_url in last.targets), known.websites[0])
        return _Inputs([website.base_url], config, CrawlOptions(), output, True, website.config)

    is_configured = key in config.sites
    is_seed_job = last is not None and last.is_untrusted and bool(last.options.workflow)
    is_retry = crawl is not None and not crawl.is_completed
    if last is None or (is_configured and (is_seed_job or not is_retry)):
        if not is_configured and parse_target(key).key != key:
            raise ConfigError(f"{key!r} is not a KEY; this site's partition is {parse_target(key).key}")
        return _Inputs(config.sites.get(key, [key]), config, CrawlOptions(), output, False)
    if is_seed_job:
        return _Inputs(last.targets, config, last.options, output, True, last.options.workflow)

    options = last.options if is_retry else last.options.model_copy(update=_ONE_OFF_OPTIONS)
    if last.config_file and not last.config_file.is_file():
        no_more = dict[str, Any]() if last.is_untrusted else None  # the API's settings are among the stored ones
        options = options.model_copy(update={"settings": flags_in_force(last)})  # or they would pass for the file's
        return _Inputs(last.targets, _config_of(last), options, last.output, last.public_only, no_more)
    config = load(last.config_file) if last.config_file else config
    targets = config.sites[key] if last.has_configured_targets and key in config.sites else last.targets
    return _Inputs(targets, config, options, last.output, last.public_only and not is_configured)


def _with_overrides(
    key: str, usual: _Inputs, request: CrawlRequest, environment: Environment, load: LoadConfig
) -> _Inputs:
    """Put what the request states in place of a site's usual options, output and config."""
    options = usual.options.model_copy(update=_stated(request))
    if options.audit or request.options.workflow or request.sitemaps:  # each finds its own pages
        options = options.model_copy(update={"url_list": ""})
    inputs = replace(usual, options=options, output=request.output or usual.output)
    if request.config_file and usual.api_settings is None:
        config = load(request.config_file)
        is_from_api = usual.is_from_api and key not in config.sites
        targets = usual.targets if options.url_list else config.sites.get(key, usual.targets)
        return replace(inputs, targets=targets, config=config, is_from_api=is_from_api)
    if request.options.workflow:
        return replace(inputs, config=load(request.config_file or environment.config_file), api_settings=None)
    return inputs


def _stated(request: CrawlRequest) -> dict[str, Any]:
    cleared = {name: CrawlOptions.model_fields[name].default for name in request.cleared}
    return cleared | request.options.model_dump(exclude_defaults=True)


def _with_api_settings(key: str, inputs: _Inputs) -> Config:
    assert inputs.api_settings is not None
    try:
        block = DomainSettings.model_validate(inputs.api_settings)
    except ValidationError as error:
        raise ConfigError(f"config.{describe(error.errors()[0], DomainSettings)}") from None
    settings = inputs.config.settings
    check_variables(inputs.api_settings, settings.api.allowed_env)
    if key in settings.domains and "extractors" in settings.domains[key].model_fields_set:  # the operator's own
        block = block.model_copy(update={"extractors": settings.domains[key].extractors})
    return replace(inputs.config, settings=settings.model_copy(update={"domains": {key: block}}), sites={})


def _config_of(plan: Plan) -> Config:
    """Rebuild a config whose file is missing, as on another host, from a plan that was made with it."""
    settings = Settings.model_construct(
        defaults=plan.settings,
        workers=plan.workers[:-1],
        metadata_rules=plan.metadata_rules,
        history_retention=plan.history_retention,
        changes_retention=plan.changes_retention,
    )
    return Config(plan.config_file, settings, {plan.key: list(plan.targets)} if plan.has_configured_targets else {})


def _workers(steps: Sequence[Step], config: Config) -> tuple[WorkerType, ...]:
    """Return one worker type for each scrape step, or else those of the config and one that takes all other pages."""
    if scraping := [step for step in steps if step.type is StepType.SCRAPE]:
        return tuple(WorkerType(name=step.name, batch_size=_SCRAPE_BATCH_SIZE) for step in scraping)
    catch_all = CATCH_ALL_WORKER
    while any(worker.name == catch_all for worker in config.settings.workers):
        catch_all += "+"
    return (*config.settings.workers, WorkerType(name=catch_all))
