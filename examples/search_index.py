"""Keeps a full-text index, ./search.db, in step with Lexicon's chunks. docs/search.md is the guide.

As a script:

    lexicon crawl docs.example.com --chunks
    python examples/search_index.py update
    python examples/search_index.py query how do I rotate a key

As an asset that follows `page_chunks`:

    dagster dev -f examples/search_index.py
"""

import argparse
import json
import sqlite3
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote

import dagster as dg

from lexicon_pipelines import LexiconError
from lexicon_pipelines.definitions import LexiconResource, build_definitions, domains

warnings.filterwarnings("ignore", category=dg.BetaWarning)  # or each query would print one, about `backfill_policy`

INDEX_FILE = "search.db"
SCHEMA = """CREATE VIRTUAL TABLE IF NOT EXISTS chunks USING fts5(
    headings, text, chunk_id UNINDEXED, domain UNINDEXED, url UNINDEXED, anchor UNINDEXED, tokenize = 'porter unicode61'
)"""


@contextmanager
def open_index() -> Iterator[sqlite3.Connection]:
    """Open the index for one transaction, so that a query sees all of an update or none of it."""
    with closing(sqlite3.connect(INDEX_FILE, timeout=600)) as index, index:
        index.execute(SCHEMA)
        yield index


def known_ids(index: sqlite3.Connection, key: str | None) -> list[str]:
    rows = index.execute("SELECT chunk_id FROM chunks WHERE :key IS NULL OR domain = :key", {"key": key})
    return [chunk_id for (chunk_id,) in rows]


def update(lexicon: LexiconResource, key: str | None = None) -> tuple[int, int]:
    """Bring one site up to date, or every site. Return how many chunks were added, and how many removed."""
    with open_index() as index:
        index.execute("BEGIN IMMEDIATE")  # or two updates at once would add the same chunks
        updates = lexicon.chunk_updates(known_ids(index, key), key)
        index.execute(
            "DELETE FROM chunks WHERE chunk_id IN (SELECT value FROM json_each(:ids))"
            " AND (:key IS NULL OR domain = :key)",
            {"ids": json.dumps(updates.remove), "key": key},
        )
        added = updates.add.assign(headings=updates.add["headings"].map(" > ".join)).fillna({"anchor": ""})
        rows = added[["headings", "text", "chunk_id", "domain", "url", "anchor"]].itertuples(index=False)
        index.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", rows)
    return len(updates.add), len(updates.remove)


def search(query: str, limit: int = 5) -> list[tuple[str, str, str]]:
    """Return the link, the headings and an excerpt of the best chunks. A word in a heading counts three times."""
    # In quotes, a word such as NOT, or one with a colon or a star, is no operator of FTS5.
    words = ['"' + word.replace('"', '""') + '"' for word in printable(query).split()]
    with open_index() as index:
        found = index.execute(
            "SELECT url, anchor, headings, snippet(chunks, 1, '', '', '…', 24) FROM chunks"
            " WHERE chunks MATCH ? ORDER BY bm25(chunks, 3, 1) LIMIT ?",
            (" OR ".join(words) or '""', limit),
        ).fetchall()
    return [(link(url, anchor), headings, excerpt) for url, anchor, headings, excerpt in found]


def link(url: str, anchor: str) -> str:
    return f"{url}#{quote(anchor, safe='=/:')}" if anchor else url


def printable(text: str) -> str:
    """Return one line without control characters, with which a page could steer the terminal."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


@dg.asset(
    deps=["page_chunks"],
    partitions_def=domains,
    backfill_policy=dg.BackfillPolicy.multi_run(200),  # as Lexicon's assets have, so that they can share a run
    automation_condition=dg.AutomationCondition.eager(),
    kinds={"sqlite"},
)
def search_index(context: dg.AssetExecutionContext, lexicon: LexiconResource) -> None:
    for key in context.partition_keys:
        try:
            added, removed = update(lexicon, key)
        except LexiconError as error:
            with open_index() as index:
                if known_ids(index, key):
                    raise
            context.log.warning(f"{key} is not indexed: {error}")  # a run of many sites has some without chunks
        else:
            context.add_asset_metadata({"added": added, "removed": removed}, partition_key=key)


defs = dg.Definitions.merge(build_definitions(), dg.Definitions(assets=[search_index]))


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Keep ./{INDEX_FILE} in step with Lexicon's chunks, and search it.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("update", help="add the new chunks of every site, and remove the outdated ones")
    commands.add_parser("query", help="print the best chunks for some words").add_argument("words", nargs="+")
    arguments = parser.parse_args()
    if arguments.command == "update":
        try:
            print("{:,} added, {:,} removed".format(*update(LexiconResource())))
        except LexiconError as error:
            sys.exit(f"error: {printable(str(error))}")
    elif found := search(" ".join(arguments.words)):
        print("\n".join("\n  ".join(filter(None, map(printable, lines))) for lines in found))
    else:
        sys.exit("nothing found")


if __name__ == "__main__":
    main()
