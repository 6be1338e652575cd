"""Turns the options of a command or of a Dagster run into a request."""

from collections.abc import Sequence

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import Environment, absolute, output_folder
from lexicon_pipelines.config.loading import check_settings, load_workflow
from lexicon_pipelines.config.plan import CrawlOptions, group_targets
from lexicon_pipelines.config.run_options import DEFAULT, NO_LIMIT, RunOptions
from lexicon_pipelines.config.url_list import UrlList
from lexicon_pipelines.config.values import check_pattern
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.validation import check_options, read_day
from lexicon_pipelines.store import url_lists
from lexicon_pipelines.store.database import Database


def with_url_list(config: RunOptions, listed: UrlList, environment: Environment) -> RunOptions:
    """Store the list, and return the config of a run that crawls it."""
    if config.targets:
        raise ConfigError("give either targets or a list of URLs: a list names all the pages of its crawl")
    config = config.model_copy(update={"targets": listed.targets, "url_list": listed.name})
    _options(config)  # a mistake must leave nothing behind
    with Database.open(environment) as database:
        database.write(url_lists.save, listed)
    return config


def request_of(config: RunOptions, partitions: Sequence[str] = (), *, is_one_off: bool = True) -> CrawlRequest:
    """Return the request of a run with this config. A partition that has no target is crawled as it usually is."""
    targets = group_targets(config.targets, {})
    if partitions and (outside := [key for key in targets if key not in partitions]):
        raise ConfigError(f"the target {outside[0]} is not among the run's partitions")
    if not partitions and not targets:
        raise ConfigError("the run has no site: choose partitions, or give `targets` in its config")
    return CrawlRequest(
        targets={key: targets.get(key, ()) for key in partitions or targets},
        origin=Origin.OPERATOR,
        options=_options(config),
        cleared=[name for name in ("include", "exclude", "since") if getattr(config, name) in ([], "")],
        is_one_off=is_one_off,
        config_file=absolute(config.config_file) if config.config_file else None,
        output=output_folder(config.out) if config.out else None,
        probes_buckets=True,
    )


def _options(config: RunOptions) -> CrawlOptions:
    try:
        include, exclude = _patterns(config.include), _patterns(config.exclude)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    since = read_day(config.since) if config.since and config.since != DEFAULT else None
    if config.max_pages is not None and config.max_pages < NO_LIMIT:
        raise ConfigError(f"max_pages: {config.max_pages} is not a number of pages; write {NO_LIMIT} for no limit")
    if config.check_external and not config.audit:
        raise ConfigError("check_external is an option of audits; set audit: true as well")
    if config.url_list and (config.audit or config.workflow):
        raise ConfigError("an audit or a workflow finds its own pages, and takes no list of URLs; crawl the list")
    options = CrawlOptions(
        include=include,
        exclude=exclude,
        since=since,
        max_pages=None if config.max_pages == NO_LIMIT else config.max_pages,
        full=config.full,
        warm=config.warm,
        accept_url_drop=config.accept_url_drop,
        audit=config.audit,
        check_external=config.check_external,
        url_list=config.url_list or "",
        workflow=load_workflow(absolute(config.workflow)) if config.workflow else {},
        variables=config.variables,
        settings=check_settings(config.settings),
    )
    return check_options(options)


def _patterns(written: list[str]) -> tuple[str, ...]:
    if written == [DEFAULT]:
        return ()
    if DEFAULT in written:
        raise ValueError(f"{DEFAULT} cannot stand beside patterns; remove it from the list")
    return tuple(map(check_pattern, written))
