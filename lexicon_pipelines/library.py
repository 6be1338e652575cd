"""`crawl()`, which runs in its caller's process, without Dagster, and sets nothing up there. See docs/python.md."""

import asyncio
import inspect
import logging
import sys
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas
import pyarrow as pa
from pydantic import Field, StrictStr, ValidationError

from lexicon_pipelines.base.errors import ConfigError, LexiconError
from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.base.logs import ROOT, current_context, log_context
from lexicon_pipelines.config.environment import Environment, Location, absolute, output_folder
from lexicon_pipelines.config.flags import settings_from_flags
from lexicon_pipelines.config.loading import describe, load_config
from lexicon_pipelines.config.plan import CrawlOptions, group_targets
from lexicon_pipelines.config.target_list import read_target_list
from lexicon_pipelines.config.url_list import UrlList
from lexicon_pipelines.config.values import Patterns, Section, Whole
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.progress import PrintLine, ShowProgress, is_in_notebook, notebook_bar, progress_bar
from lexicon_pipelines.crawling.site import Deliver, SiteResult
from lexicon_pipelines.crawling.user_extractors import hand_over
from lexicon_pipelines.crawling.validation import check_options, check_request, read_day
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.output.reading import read_site_pages, to_frame
from lexicon_pipelines.runtime.reporting import JobLogs
from lexicon_pipelines.runtime.stop import StopReason
from lexicon_pipelines.store import url_lists
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import PAGES

StrPath = str | PathLike[str]
Extractor = Callable[[Page], Mapping[str, object] | None] | str

_POLL_SECONDS = 0.2
_MAX_SITES_NAMED = 20

_terminal = threading.Lock()  # two bars would overwrite each other


class _Keywords(Section):
    """Checks the keywords that are no site settings."""

    from_file: Path | None = None
    config: Path | None = None
    out: StrictStr | None = None  # a Path would drop a slash of s3://
    max_pages: Annotated[Whole, Field(ge=0)] | None = None
    full: bool = False
    include: Patterns = ()
    exclude: Patterns = ()
    accept_url_drop: bool = False
    fail_on_checks: bool = False
    progress: bool = True


def crawl(
    *targets: str | Iterable[str],
    urls: StrPath | Iterable[str] | None = None,
    from_file: StrPath | None = None,
    config: StrPath | None = None,
    out: StrPath | None = None,
    max_pages: int | None = None,
    full: bool = False,
    include: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    since: date | str | None = None,
    rate: float | Literal["unlimited"] | None = None,
    concurrent: int | None = None,
    headers: Mapping[str, str] | None = None,
    field: Mapping[str, Any] | str | list[str] | None = None,
    extractors: Extractor | Iterable[Extractor] | None = None,
    accept_url_drop: bool = False,
    fail_on_checks: bool = False,
    progress: bool = True,
    **settings: Any,
) -> pandas.DataFrame:
    """Crawl sites as `lexicon crawl` does, and return their pages as `read_pages` does.

    A target is a domain, a site's URL, or the URL of a sitemap or feed. `urls` names exact pages in their place.
    Keywords are the command's flags and the site settings of lexicon.yaml:

        crawl("example.com", max_pages=100, markdown=True, field={"price": ".price"})

    The same call resumes an interrupted crawl, and refreshes a finished one. A site that fails raises LexiconError,
    once every site's rows are saved.
    """
    given = _check_keywords(
        from_file=_at_home(from_file),
        config=config,
        out=out,
        max_pages=max_pages,
        full=full,
        include=include,
        exclude=exclude,
        accept_url_drop=accept_url_drop,
        fail_on_checks=fail_on_checks,
        progress=progress,
    )
    settings |= {"rate": rate, "concurrent": concurrent, "headers": headers, "field": field}
    settings = settings_from_flags(settings, others=_OWN_KEYWORDS)
    if urls is not None and (targets or from_file):
        raise ConfigError("give either targets or urls: a list names all the pages of its crawl")
    listed = None if urls is None else UrlList.of(_at_home(urls))
    options = CrawlOptions(
        include=given.include,
        exclude=given.exclude,
        since=None if since is None else read_day(f"{since}"[:10] if isinstance(since, date) else f"{since}"),
        max_pages=given.max_pages,
        full=given.full,
        accept_url_drop=given.accept_url_drop,
        url_list=listed.name if listed else "",
        settings=settings,
    )
    environment = Environment.read()
    config_file = absolute(given.config) if given.config else environment.config_file
    output = output_folder(given.out) if given.out else environment.output
    request = CrawlRequest(
        targets=group_targets(listed.targets if listed else _targets(targets, given.from_file, config_file), {}),
        origin=Origin.OPERATOR,
        options=check_options(options),
        config_file=config_file,
        output=output,
        extractors=None if extractors is None else hand_over(extractors),
    )
    check_request(request, environment)
    results = _run(request, listed, environment, shows_progress=given.progress)

    flags = list(_describe_flags(results))
    if errors := [f"{result.key}: {result.error}" for result in results if result.error]:
        _warn(flags)
        raise _failure(f"{len(errors):,} of {len(results):,} site(s) failed", errors)
    if flags and given.fail_on_checks:
        raise _failure("a check has flagged the crawl", flags)
    _warn(flags)
    return _read(output, request.targets, listed)


_OWN_KEYWORDS = inspect.getfullargspec(crawl).kwonlyargs


def _at_home(path: Any) -> Any:
    """Expand the `~` of a path, as a shell does for the command."""
    return expanduser(path) if isinstance(path, str | PathLike) else path  # noqa: PTH111


def _check_keywords(**keywords: object) -> _Keywords:
    given = {name: fspath(each) if isinstance(each, PathLike) else each for name, each in keywords.items()}
    try:
        return _Keywords.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        found = error.errors()[0]
    name = found["loc"][0]
    is_path = name in ("from_file", "config", "out")
    raise ConfigError(f"{name}: expected a path, as text or a Path" if is_path else describe(found, _Keywords))


def _targets(given: Sequence[object], file: Path | None, config_file: Path | None) -> list[str]:
    """Return the targets as written. Only a call that names none, not even an empty list, takes the config's sites."""
    targets = []
    for argument in given:
        is_one = isinstance(argument, str | bytes | pandas.DataFrame)  # a frame would give its column names
        for target in argument if isinstance(argument, Iterable) and not is_one else [argument]:
            if not isinstance(target, str):
                advice = "name a file with from_file= or urls=" if isinstance(target, PathLike) else "give text"
                shown = "a DataFrame" if isinstance(target, pandas.DataFrame) else f"{target!r:.100}"
                raise ConfigError(f"not a target: {shown}; {advice}, such as 'example.com', or a list or Series of it")
            targets.append(target)
    targets += read_target_list(file) if file else []
    if not given and not file:
        targets = list(load_config(config_file).sites)
    if not targets:
        raise ConfigError("nothing to crawl: give a target such as 'example.com', or name sites in lexicon.yaml")
    return targets


def _run(
    request: CrawlRequest, listed: UrlList | None, environment: Environment, *, shows_progress: bool
) -> list[SiteResult]:
    """However this ends, short of a second interrupt, the crawl has saved its work by then."""
    is_interrupted = _interrupt_check()
    with (
        _display(len(request.targets), shows_progress=shows_progress) as (show, print_line),
        _UnhandledWarnings(print_line) as unhandled,
    ):
        database = Database.open(environment)
        crawler = Crawler(environment, database)

        async def work(deliver: Deliver) -> None:
            # The crawl's thread closes the database, since after a second interrupt it is still saving.
            with database, log_context(trace_id=unhandled.trace_id):
                if listed:
                    await database.awrite(url_lists.save, listed)
                await crawler.run(request, deliver)

        thread = None
        try:
            thread = CrawlThread(work)
            for _ in thread.follow(_POLL_SECONDS):
                unhandled.flush()
                show(crawler.progress, thread.results)
                if is_interrupted():
                    raise KeyboardInterrupt
        except BaseException:
            crawler.stop.set(StopReason.INTERRUPTED)
            if thread:
                with suppress(LexiconError):  # it must not take the interrupt's place
                    thread.join()
            raise
        thread.join()
    return [thread.results[key] for key in request.targets]


def _interrupt_check() -> Callable[[], bool]:
    """Under `asyncio.run`, the first Ctrl-C raises nothing. It only cancels the task that this call is blocking."""
    try:
        task = asyncio.current_task()
    except RuntimeError:  # no loop is running
        task = None
    cancels = task.cancelling() if task else 0
    return lambda: task is not None and task.cancelling() > cancels


@contextmanager
def _display(sites: int, *, shows_progress: bool) -> Iterator[tuple[ShowProgress, PrintLine]]:
    def print_line(line: str) -> None:
        print(line, file=sys.stderr)

    with ExitStack() as stack:
        if shows_progress and is_in_notebook():
            yield stack.enter_context(notebook_bar(sites)), print_line
        elif shows_progress and sys.stderr and sys.stderr.isatty() and _terminal.acquire(blocking=False):
            stack.callback(_terminal.release)
            yield stack.enter_context(progress_bar(sites, redirect_stderr=False))
        else:
            yield (lambda running, ended: None), print_line


class _UnhandledWarnings(logging.Handler):
    """Prints one call's warnings if the caller has set up no logging.

    Python would do that itself, but it takes `JobLogs` for a handler that shows them.
    """

    def __init__(self, print_line: PrintLine) -> None:
        super().__init__(logging.WARNING)
        self.trace_id = uuid.uuid4().hex
        self._print_line = print_line
        self._lines: deque[str] = deque()

    def __enter__(self) -> "_UnhandledWarnings":
        handlers = [*ROOT.handlers, *(logging.root.handlers if ROOT.propagate else ())]
        if all(isinstance(handler, JobLogs | _UnhandledWarnings) for handler in handlers):
            ROOT.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        ROOT.removeHandler(self)
        self.flush()

    def emit(self, record: logging.LogRecord) -> None:
        if current_context().get("trace_id") in (self.trace_id, None):
            self._lines.append(for_terminal(f"{record.levelname.lower()}: {self.format(record)}"))

    def flush(self) -> None:
        """Print from the caller's thread, whose output a notebook puts under the right cell."""
        while self._lines:
            self._print_line(self._lines.popleft())


def _describe_flags(results: Iterable[SiteResult]) -> Iterator[str]:
    for result in results:
        for flag in result.flags:
            if not (result.error and flag.check == Check.CRAWL_FAILED):  # which would repeat the error
                advice = "; if that is meant, pass accept_url_drop=True once" if flag.check == Check.URL_DROP else ""
                yield f"{result.key}: {flag.message} ({flag.check}){advice}"


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        warnings.warn(for_terminal(line), stacklevel=3)


def _failure(what: str, lines: Sequence[str]) -> LexiconError:
    more = [f"and {len(lines) - _MAX_SITES_NAMED:,} more; see `lexicon status`"] * (len(lines) > _MAX_SITES_NAMED)
    heading = f"{what}. What was fetched is saved, and read_pages() returns it."
    return LexiconError(for_terminal("\n".join([heading, *lines[:_MAX_SITES_NAMED], *more])))


def _read(output: Location, keys: Iterable[str], listed: UrlList | None) -> pandas.DataFrame:
    tables = (table for key in sorted(keys) for table in read_site_pages(output, key))
    if not listed:
        return to_frame(PAGES, tables)

    def listed_rows(table: pa.Table) -> pa.Table:
        return table.filter(pa.array([listed.position(url) is not None for url in table["url"].to_pylist()], "bool"))

    frame = to_frame(PAGES, map(listed_rows, tables))
    return frame.sort_values("url", key=lambda urls: urls.map(listed.position), ignore_index=True)
