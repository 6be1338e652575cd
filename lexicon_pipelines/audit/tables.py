"""Copies what an audit's crawl has stored into DuckDB, which spills to disk what does not fit its memory."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from lexicon_pipelines.audit import views
from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.extract import link_table
from lexicon_pipelines.net.addresses import SiteHosts
from lexicon_pipelines.sources.filters import Filters, is_in_sections
from lexicon_pipelines.store import audit_inputs, audits, sites
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database

_SETTINGS: dict[str, Any] = {
    "memory_limit": "300MB",
    "threads": 2,  # each needs memory of its own
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_PAGES_AT_ONCE = 500
_ROWS_AT_ONCE = 50_000
_ANCHORS = pa.schema({"page": pa.int32(), "names": pa.list_(pa.string())})


@contextmanager
def open_tables(database: Database, crawl: CrawlRecord) -> Iterator["Tables"]:
    with tempfile.TemporaryDirectory(prefix="lexicon-audit-") as folder:
        try:
            with duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as connection:
                connection.execute("SET enable_external_access = false; SET enable_progress_bar = false")
                connection.execute(views.INPUTS)
                yield Tables(connection, database, crawl)
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).partition("\n")[0]
            raise OutputError(f"the audit's checks have no room in {folder}: {cause}; set TMPDIR") from None


class UrlIds:
    """Numbers URLs. Those that share a row of `pages`, such as with their parameters reordered, share a number."""

    def __init__(self) -> None:
        self.urls: list[str] = []
        self._ids: dict[str, int] = {}

    def add(self, url: str | None) -> int | None:
        if url is None:
            return None
        url = urls.normalise_resolved(url)
        number = self._ids.setdefault(urls.identity(url), len(self.urls))
        if number == len(self.urls):
            self.urls.append(url)
        return number

    def find(self, url: str) -> int | None:
        return self._ids.get(urls.identity(url))


class Tables:
    """Fills the tables of audit/views.py, and queries them."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, database: Database, crawl: CrawlRecord) -> None:
        assert crawl.scope is not None
        self.link_count = 0
        self._connection = connection
        self._database = database
        self._crawl = crawl
        self._scope = crawl.scope
        self._ids = UrlIds()

    def execute(self, sql: str, *parameters: object) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def parts(self, sql: str) -> Iterator[pa.Table]:
        """Yield the query's rows. Any other query ends this one."""
        return (pa.Table.from_batches([batch]) for batch in self._connection.sql(sql).arrow(_ROWS_AT_ONCE))

    def load(self, previous: Iterable[bytes]) -> None:
        """Fill the inputs. `previous` has the packed findings of the audit before."""
        for segment in sorted(self._database.read(sites.segment_versions, self._crawl.site_id)):
            self._load_pages(segment)
        self._load_targets()
        self._insert_rows("sitemap_files", self._read(audit_inputs.sitemaps))
        for packed in previous:
            self._load_previous(audits.unpack(packed))
        self._load_names()
        self.execute(views.READ_PAGES)
        self._load_links()

    def derive(self, **variables: object) -> None:
        for name, value in variables.items():
            self.execute(f"SET VARIABLE {name} = ?", value)
        self.execute(views.VIEWS)
        depths = self._depths()
        self.insert("depths", {"id": list(depths), "depth": list(depths.values())})

    def _read(self, query: Any, *arguments: object) -> list[dict[str, Any]]:
        rows = self._database.read(query, self._crawl, *arguments)
        names = rows[0]._fields if rows else ()
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _with_ids(self, rows: list[dict[str, Any]], **more: object) -> list[dict[str, Any]]:
        for row in rows:
            row.update(more, id=self._ids.add(row["url"]), final=self._ids.add(row.get("final_url") or row["url"]))
        return rows

    def _load_pages(self, segment: int) -> None:
        self._insert_rows("responses", self._with_ids(self._read(audit_inputs.responses, segment), is_page=True))
        self._insert_rows("entries", self._with_ids(self._read(audit_inputs.entries, segment)))
        pages = self._with_ids(self._read(audit_inputs.html_pages, segment))
        for page in pages:
            page.update(canonical=self._ids.add(page["canonical_url"]), original=self._ids.add(page["duplicate_of"]))
        self._insert_rows("html", pages)

    def _load_targets(self) -> None:
        after = b""
        while rows := self._read(audit_inputs.targets, after, _ROWS_AT_ONCE):
            self._insert_rows("responses", self._with_ids(rows, is_page=False, is_requested=True))
            after = rows[-1]["url_hash"]

    def _load_previous(self, findings: pa.Table) -> None:
        def ids_of(column: str) -> pa.Array:
            return _numbered(findings[column].combine_chunks(), lambda url: self._ids.add(url.partition("#")[0]))

        columns = {name: findings[name] for name in findings.column_names}
        self.insert("previous", columns | {"page": ids_of("url"), "related": ids_of("related_url")})

    def _load_names(self) -> None:
        plan, scope, names = self._crawl.plan, self._scope, self._ids.urls
        hosts, filters = SiteHosts(scope.origin, plan.settings.allowed_hosts, scope.moved_to), Filters(plan)
        own = [hosts.owns(urls.split(url)) for url in names]
        in_scope = [
            is_own and is_in_sections(url, scope.sections or ["/"]) and filters.accepts(url, None)
            for url, is_own in zip(names, own, strict=True)
        ]
        self.insert("names", {"id": range(len(names)), "url": names, "is_own": own, "is_in_scope": in_scope})

    def _load_links(self) -> None:
        page_ids = dict(self.execute("SELECT row_id, id FROM read_pages ORDER BY row_id"))
        row_ids = list(page_ids)
        for first in range(0, len(row_ids), _PAGES_AT_ONCE):
            rows = self._database.read(audit_inputs.links_and_anchors, row_ids[first : first + _PAGES_AT_ONCE])
            self._insert_links({page_ids[row.page_id]: row.packed for row in rows if row.packed})
            anchors = {"page": [page_ids[row.page_id] for row in rows], "names": [row.anchors for row in rows]}
            self._append(
                "anchors",
                pa.table(anchors, schema=_ANCHORS),
                "SELECT page, anchor_key(name) FROM (SELECT page, unnest(names) AS name FROM part)",
            )

    def _insert_links(self, packed_by_page: Mapping[int, bytes]) -> None:
        """Insert the links to URLs that have a number. Nothing is known of the others, so no check can judge them."""
        links: dict[str, list[Any]] = {name: [] for name in ("page", *link_table.Link._fields)}
        for page, packed in packed_by_page.items():
            columns = link_table.unpack(packed)
            for name, values in zip(links, ([page] * len(columns[0]), *columns), strict=True):
                links[name] += values
        self.link_count += len(links["page"])
        links["target"] = _numbered(pa.array(links["target"], pa.string()), self._ids.find)
        self._append("links", pa.table(links, schema=self._schema("links")), "FROM part WHERE target IS NOT NULL")

    def _depths(self) -> dict[int, int]:
        """Return the fewest clicks to each URL. A recursive query would read all links again for each level."""
        clicks: dict[int, pa.Array] = {}
        for part in self.parts(
            """SELECT page, list(final) FROM links JOIN urls ON urls.id = target
            WHERE kind IN ('a', 'hreflang') AND ends_on_site GROUP BY page"""
        ):
            clicks.update(zip(part[0].to_pylist(), (targets.values for targets in part[1]), strict=True))
        canonicals = dict(self.execute("SELECT id, canonical FROM pages WHERE canonical <> id"))
        starts = [self._ids.find(url) for url in self._scope.starts]
        depths: dict[int, int] = {}
        waiting: deque[int] = deque()

        def reach(pages: Iterable[int], depth: int) -> None:
            for page in pages:
                for each in () if page in depths else (page, canonicals.get(page, page)):
                    if each not in depths:
                        depths[each] = depth
                        waiting.append(each)

        reach((final for (final,) in self.execute("SELECT final FROM urls WHERE id IN (SELECT unnest(?))", starts)), 0)
        while waiting:
            if (page := waiting.popleft()) in clicks:
                reach(clicks.pop(page).to_pylist(), depths[page] + 1)
        return depths

    def _insert_rows(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self._append(table, pa.Table.from_pylist(rows, self._schema(table)))

    def insert(self, table: str, columns: Mapping[str, Any]) -> None:
        self._append(table, pa.table(columns, schema=self._schema(table)))

    def _append(self, table: str, part: pa.Table, query: str = "FROM part") -> None:
        self._connection.register("part", part)
        self.execute(f"INSERT INTO {table} {query}")
        self._connection.unregister("part")

    def _schema(self, table: str) -> pa.Schema:
        return self._connection.table(table).limit(0).to_arrow_table().schema


def _numbered(addresses: pa.Array, number_of: Callable[[str], int | None]) -> pa.Array:
    encoded = addresses.dictionary_encode()
    return pa.array(map(number_of, encoded.dictionary.to_pylist()), pa.int32()).take(encoded.indices)
