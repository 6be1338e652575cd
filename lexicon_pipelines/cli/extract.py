"""`lexicon extract`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from lexicon_pipelines.base.compression import GZIP_MAGIC, DecompressionError, TooLargeError, gunzip
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES, MEGABYTE
from lexicon_pipelines.base.urls import HTTP_PREFIXES
from lexicon_pipelines.cli.crawl import config_option
from lexicon_pipelines.cli.setting_flags import flags
from lexicon_pipelines.cli.terminal import EXIT_FAILED, emit, emit_json, say
from lexicon_pipelines.config.environment import Environment, absolute
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.user_extractor import UserExtractor

if TYPE_CHECKING:
    from lexicon_pipelines.extract.page import Page, Values

_FIELDS = ("title", "description", "author", "date", "published_at", "language", "canonical_url")
_STDERR = 2
_NO_URL = "http://page.invalid/"


@click.command()
@click.argument("source", metavar="FILE_OR_URL")
@click.option("--url", metavar="URL", help="The URL of a saved page, for rules, relative links and dates.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["json", "markdown", "text"]),
    default="json",
    show_default=True,
    help="The fields as JSON, or the main content.",
)
@config_option
@flags("field", "render", "timeout", "user_agent", "header")
def extract(source: str, url: str | None, output_format: str, config_file: str | None, settings: dict[str, Any]) -> int:
    """Show the fields of one page or PDF and the source of each, or its main content. A FILE of - is standard input."""
    from lexicon_pipelines.config.loading import load_config
    from lexicon_pipelines.config.plan import CrawlOptions
    from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, Origin, resolve_plan
    from lexicon_pipelines.crawling.rules import PageRules
    from lexicon_pipelines.crawling.user_extractors import named_extractors
    from lexicon_pipelines.extract.page import Page

    environment = Environment.read()
    config = load_config(absolute(config_file) if config_file else environment.config_file)
    is_url = _is_url(source)
    target = parse_target(url or (source if is_url else _NO_URL))
    site = config.settings.for_site(target.key, settings)
    named = named_extractors(site.extractors, config.file) if output_format == "json" else ()
    final_url = target.url
    headers: Mapping[str, str] = {}
    if is_url:
        import asyncio

        from lexicon_pipelines.crawling.locating import fetch_page

        key = parse_target(source).key
        request = CrawlRequest(targets={key: [source]}, origin=Origin.OPERATOR, options=CrawlOptions(settings=settings))
        plan = resolve_plan(key, request, KnownSite(), environment, lambda _: config)
        response, html = asyncio.run(fetch_page(plan, config.settings.browser))
        final_url, headers = target.url if url else response.url, response.headers
    else:
        html = _read_page(source)

    rules = PageRules(site, config.settings.metadata_rules)
    options = rules.for_page(target.url, final_url).options
    page = Page(html, final_url if url or is_url else "", headers, options)
    if output_format == "json":
        return _print_fields(page, named)
    _print_content(page, output_format)
    return 0


def _print_content(page: "Page", output_format: str) -> None:
    from lexicon_pipelines.extract.content import read_content

    content = read_content(page)
    if text := content.markdown if output_format == "markdown" else content.text:
        emit([for_terminal(text), "\n"])  # also for a pipe, which often ends in a terminal
    else:
        say("The page has no main content.")


def _print_fields(page: "Page", extractors: Sequence[UserExtractor]) -> int:
    from lexicon_pipelines.extract.extractors import run_extractors
    from lexicon_pipelines.extract.metadata import DECLARED_COLUMNS

    values = run_extractors(page.body, page.url, page.headers, page.options)
    errors = _add_users_values(values, page, extractors) if extractors and not page.is_pdf else []
    columns = (*_FIELDS, *DECLARED_COLUMNS)
    names = (*columns, *(rule.field for rule in page.options.rules))
    shown = dict.fromkeys(names) | {name: values.get(name) for name in columns} | values["fields"]
    sources = {name: source for name, source in values["sources"].items() if shown.get(name) is not None}
    fields = {name: {"value": value, "source": sources.get(name)} for name, value in shown.items()}
    emit_json(fields | {name: each for name, each in _products_and_items(page).items() if name not in fields})
    for error in errors:
        say(f"error: {error}")
    return EXIT_FAILED if errors else 0


def _add_users_values(values: "Values", page: "Page", extractors: Sequence[UserExtractor]) -> list[str]:
    import asyncio

    from lexicon_pipelines.crawling.user_extractors import UserExtraction
    from lexicon_pipelines.runtime.extraction_user_pool import UserPools

    async def run() -> list[str]:
        pools = UserPools(stdout=_STDERR)
        try:
            results = await UserExtraction(pools, extractors).add_to(values, page.body, page.url, page.headers)
        finally:
            await pools.close()
        return list(results.errors.values())

    return asyncio.run(run())


def _products_and_items(page: "Page") -> "Values":
    """Return these whatever the settings say, so that one can see what turning them on would give."""
    from lexicon_pipelines.extract.products import find_products
    from lexicon_pipelines.extract.structured_data import find_structured_data

    products = [vars(product) | {"url": product.url or None} for product in find_products(page)]
    items = find_structured_data(page)
    return {
        "products": {"value": products or None, "source": products[0]["source"] if products else None},
        "structured_data": {"value": items and orjson.loads(items), "source": items and "schema.org"},
    }


def _is_url(source: str) -> bool:
    """Tell a URL from a file. Without a scheme it needs a slash, or a mistyped page.html would pass for a host."""
    if source.lower().startswith(HTTP_PREFIXES):
        return True
    host, slash, _ = source.partition("/")
    return bool(slash) and "." in host.strip(".") and not Path(host).exists()


def _read_page(source: str) -> bytes:
    too_large = ConfigError(f"{source} is larger than the limit of {MAX_PAGE_BYTES // MEGABYTE} MB for a page")
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            content = file.read(MAX_PAGE_BYTES + 1)
        if len(content) > MAX_PAGE_BYTES:
            raise too_large
        return gunzip(content, MAX_PAGE_BYTES) if content.startswith(GZIP_MAGIC) else content
    except FileNotFoundError:
        raise ConfigError(f"{source}: no such file; a URL begins with https://") from None
    except TooLargeError:
        raise too_large from None
    except (OSError, DecompressionError) as error:
        raise ConfigError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from None
