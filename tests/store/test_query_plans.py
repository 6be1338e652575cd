"""No statement of a crawl may need to read a whole table that grows with the pages."""

import re
import sqlite3

from sqlalchemy import Engine, Pool, event

from tests.support.crawler import crawler  # noqa: F401
from tests.support.listings import LISTING, STORY, listing
from tests.support.site import Reply

LARGE = "lexicon_(pages|fetches|batches|items|links|sitemaps)"


def test_every_statement_uses_an_index(crawler, database, site):  # noqa: F811
    statements = {}

    def note(connection, cursor, statement, parameters, context, is_many):
        if re.match("SELECT|UPDATE|DELETE", statement) and re.search(LARGE, statement):
            statements[statement] = parameters[0] if is_many else parameters

    def trace(connection, *_):  # SQLAlchemy does not see prepared statements
        if isinstance(connection, sqlite3.Connection):
            connection.set_trace_callback(lambda statement: note(None, None, statement, (), None, False))

    site.fill(3, lastmod="2024-01-01")
    site["/"], site["/p/0"] = listing(site, [1, 2]), Reply(status=404)
    event.listen(Engine, "before_cursor_execute", note)
    event.listen(Pool, "checkout", trace)
    try:
        crawler.configure({"follow_links": 1})
        crawler.crawl(site, max_pages=100)
        crawler.crawl(site, full=True)
        crawler.crawl(site, workflow={"steps": [LISTING, STORY, STORY | {"name": "again"}]})
    finally:
        event.remove(Engine, "before_cursor_execute", note)
        event.remove(Pool, "checkout", trace)

    def full_scans(connection):
        if connection.dialect.name == "sqlite":
            explain, whole = "EXPLAIN QUERY PLAN", f"SCAN {LARGE}"
        else:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # or tables this small are always scanned
            explain, whole = "EXPLAIN", f"Seq Scan on {LARGE}"
        plans = {sql: connection.exec_driver_sql(f"{explain} {sql}", given).all() for sql, given in statements.items()}
        return [sql for sql, plan in plans.items() if re.search(whole, str(plan))]

    assert len(statements) > 30
    assert database.read(full_scans) == []
