"""Serves the state of each site, and the rows of its tables."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Query
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection

from lexicon_pipelines.api.context import Paging, Service
from lexicon_pipelines.api.middleware import documented
from lexicon_pipelines.api.schemas import List, Site, UncrawledSite
from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError, NotFoundError
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.jobs.status import read_sites
from lexicon_pipelines.output.export import records_of
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.datasets import DATASETS, Dataset
from lexicon_pipelines.store.table_windows import find_rows

router = APIRouter(prefix="/api/sites", tags=["sites"])

_MAX_CHANGE_ID = 2**63 - 1


@router.get("")
async def list_sites(service: Service, window: Paging) -> List[Site | UncrawledSite]:
    """List what `lexicon status` does, by KEY."""
    config = None
    with suppress(ConfigError):  # all else can still be shown
        config = await asyncio.to_thread(load_config, service.config_file) if service.config_file else None
    found = await read_sites(service.database, service.coordination, config, window=window)
    items: list[Site | UncrawledSite] = [
        *(_view(found.as_json(site)) for site in found.crawled),
        *(UncrawledSite.model_validate({"key": key, **schedule}) for key, schedule in found.not_crawled.items()),
    ]
    return List(items=sorted(items, key=lambda site: site.key), total=found.total)


@router.get("/{key}/{table}", response_model=List[dict[str, Any]], responses=documented(404))
async def list_rows(
    key: Annotated[str, Path(description="The site's KEY, or its host and port.", examples=["example.com"])],
    table: Annotated[str, Path(json_schema_extra={"enum": [dataset.name for dataset in DATASETS]})],
    service: Service,
    window: Paging,
    url: Annotated[str | None, Query(description="Only the rows of this URL.")] = None,
    after: Annotated[
        int | None, Query(ge=0, le=_MAX_CHANGE_ID, description="For `changes`: only those after this `change_id`.")
    ] = None,
) -> StreamingResponse:
    """List a table's rows in the order of its files, with their columns and `domain`."""
    dataset = _dataset(table)
    if after is not None and not dataset.numbered_by:
        raise ConfigError(f"after: the table {table} has no change_id; page through it with offset")
    url = None if url is None else urls.normalise(url)
    key, site_id = await service.database.aread(find_site, key)
    found = await service.database.aread(find_rows, site_id, dataset, window, service.row_counts, url, after)

    async def body() -> AsyncIterator[bytes]:
        """Send one part at a time, since the texts of a thousand pages may not fit in memory."""
        yield b'{"items":['
        comma = b""
        for reader in found.items:
            if records := records_of(key, dataset, await service.database.aread(reader)):
                yield comma + orjson.dumps(records, option=orjson.OPT_UTC_Z)[1:-1]
                comma = b","
        yield b'],"total":%d}' % found.total

    return StreamingResponse(body(), media_type="application/json")


def _view(site: dict[str, Any]) -> Site:
    """Keep the place of the site's files out of its errors too."""

    def hidden(message: str | None) -> str | None:
        return message.replace(site["output"], "OUT") if message and site["output"] else message

    flags = [flag | {"message": hidden(flag["message"])} for flag in site["flags"]]
    return Site(**site | {"error": hidden(site["error"]), "flags": flags})


def _dataset(name: str) -> Dataset:
    by_name = {dataset.name: dataset for dataset in DATASETS}
    if name not in by_name:
        raise NotFoundError(f"there is no table {name[:100]!r}; the tables are {', '.join(by_name)}")
    return by_name[name]


def find_site(connection: Connection, name: str) -> tuple[str, int]:
    """Return the KEY and id of a site, which may be named as on the command line."""
    key = name
    if sites.find(connection, key) is None:
        with suppress(ConfigError):
            key = parse_target(name).key
    if (site_id := sites.find(connection, key)) is None:
        raise NotFoundError(f"the site {key[:300]!r} has not been crawled; GET /api/sites lists the sites")
    return key, site_id
