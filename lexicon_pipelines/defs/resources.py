"""Configures a run: the resource through which users' assets read pages, and the options of `crawl_job`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dagster import Config as RunConfig
from dagster import ConfigurableResource
from pydantic import Field

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import Environment, absolute, output_folder
from lexicon_pipelines.config.loading import check_settings, load_workflow
from lexicon_pipelines.config.plan import CrawlOptions, group_targets
from lexicon_pipelines.config.url_list import UrlList
from lexicon_pipelines.config.values import check_pattern
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.validation import check_options, read_day
from lexicon_pipelines.defs.hidden_headers import with_hidden_headers
from lexicon_pipelines.defs.supervision import current_monitor
from lexicon_pipelines.output import reading
from lexicon_pipelines.store import url_lists
from lexicon_pipelines.store.database import Database

if TYPE_CHECKING:
    from uuid import UUID

    import pandas

    from lexicon_pipelines.output.updates import ChunkUpdates

# The launchpad hides an option whose default is None, and an empty filter clears the site's usual one.
_DEFAULT = "<default>"
_NO_LIMIT = -1


class LexiconResource(ConfigurableResource["LexiconResource"]):
    """The Lexicon installation that the environment describes."""

    output_url: str | None = Field(default=None, description="Where rows are written, in place of LEXICON_OUTPUT_URL.")
    config_file: str | None = Field(default=None, description="The config, in place of LEXICON_CONFIG.")

    def read_pages(self, domain: str | None = None) -> "pandas.DataFrame":
        """Return one site's rows, or every site's, with `fields` as dicts."""
        return reading.read_frame(environment_of(self), domain, out=None)

    def read_table(self, table: str, domain: str | None = None) -> "pandas.DataFrame":
        """Return one site's rows of a table such as "chunks", or every site's. A table that is missing is an error."""
        return reading.read_table(environment_of(self), table, domain, out=None)

    def chunk_updates(self, known_ids: "Iterable[str | UUID]", domain: str | None = None) -> "ChunkUpdates":
        """Compare the chunk ids that an index holds with one site's chunks, or every site's."""
        from lexicon_pipelines.output.updates import find_updates  # slow to load, and no crawl needs it

        return find_updates(environment_of(self), known_ids, domain, out=None)


def environment_of(resource: LexiconResource) -> Environment:
    environment = Environment.read()
    if resource.config_file:
        environment = replace(environment, config_file=absolute(resource.config_file))
    if resource.output_url:
        return replace(environment, output_override=output_folder(resource.output_url))
    return environment


class CrawlConfig(RunConfig):
    """The options of `lexicon crawl`, for this run only. What is left as it is follows the site's usual crawl."""

    targets: list[str] = Field(default=[], description="Domains, site URLs or sitemap URLs.")
    config_file: str | None = Field(default="", description="In place of LEXICON_CONFIG.")
    out: str | None = Field(default="", description="In place of LEXICON_OUTPUT_URL.")
    include: list[str] = Field(default=[_DEFAULT], description="Only paths that match one of these patterns.")
    exclude: list[str] = Field(default=[_DEFAULT], description="No paths that match one of these patterns.")
    since: str | None = Field(default=_DEFAULT, description="YYYY-MM-DD: no URLs with an earlier lastmod.")
    max_pages: int | None = Field(default=_NO_LIMIT, description="Page fetches for each site; -1 for no limit.")
    full: bool = Field(default=False, description="Fetch everything again.")
    accept_url_drop: bool = Field(default=False, description="Take the URLs found as normal, and clear `url_drop`.")
    warm: bool = Field(default=False, description="Request every page in full, to fill a cache.")
    audit: bool = Field(default=False, description="Audit the sites, and write `findings` and a report.")
    check_external: bool = Field(default=False, description="In an audit, also ask for each target on another site.")
    workflow: str | None = Field(default="", description="A workflow's file. The target is then its seed.")
    variables: dict[str, str] = Field(default={}, description="For the steps of a workflow.")
    settings: dict[str, Any] = Field(default={}, description="Site settings that win over the config: {chunks: true}.")
    dispatch: str | None = Field(default=None, description="Set by the sensor: names the run's jobs.")
    url_list: str | None = Field(default=None, description="Set by `--urls`: names the stored list of URLs.")


def with_url_list(config: CrawlConfig, listed: UrlList, environment: Environment) -> CrawlConfig:
    """Store the list, and return the config of a run that crawls it."""
    if config.targets:
        raise ConfigError("give either targets or a list of URLs: a list names all the pages of its crawl")
    config = config.model_copy(update={"targets": listed.targets, "url_list": listed.name})
    _options(config)  # a mistake must leave nothing behind
    with Database.open(environment) as database:
        database.write(url_lists.save, listed)
    return config


def request_of(config: CrawlConfig, partitions: Sequence[str] = ()) -> CrawlRequest:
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
        is_one_off=current_monitor.get() is None,  # only the command line has a monitor
        config_file=absolute(config.config_file) if config.config_file else None,
        output=output_folder(config.out) if config.out else None,
        probes_buckets=True,
    )


def _options(config: CrawlConfig) -> CrawlOptions:
    try:
        include, exclude = _patterns(config.include), _patterns(config.exclude)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    since = read_day(config.since) if config.since and config.since != _DEFAULT else None
    if config.max_pages is not None and config.max_pages < _NO_LIMIT:
        raise ConfigError(f"max_pages: {config.max_pages} is not a number of pages; write {_NO_LIMIT} for no limit")
    if config.check_external and not config.audit:
        raise ConfigError("check_external is an option of audits; set audit: true as well")
    if config.url_list and (config.audit or config.workflow):
        raise ConfigError("an audit or a workflow finds its own pages, and takes no list of URLs; crawl the list")
    options = CrawlOptions(
        include=include,
        exclude=exclude,
        since=since,
        max_pages=None if config.max_pages == _NO_LIMIT else config.max_pages,
        full=config.full,
        warm=config.warm,
        accept_url_drop=config.accept_url_drop,
        audit=config.audit,
        check_external=config.check_external,
        url_list=config.url_list or "",
        workflow=load_workflow(absolute(config.workflow)) if config.workflow else {},
        variables=config.variables,
        settings=check_settings(with_hidden_headers(config.settings)),
    )
    return check_options(options)


def _patterns(written: list[str]) -> tuple[str, ...]:
    if written == [_DEFAULT]:
        return ()
    if _DEFAULT in written:
        raise ValueError(f"{_DEFAULT} cannot stand beside patterns; remove it from the list")
    return tuple(map(check_pattern, written))
