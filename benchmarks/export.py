"""The CPU time and peak memory of `lexicon export`, as a site grows: `python -m benchmarks export`."""

import os
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import discovery, sites, statements
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import PageRow
from tests.support.installation import PROGRAMS

SIZES = (30_000, 100_000)
EXPORTS = ("-o all.xlsx", "-o few.xlsx --columns url,title,fields.price", "-o all.csv")
NOW = datetime.now(UTC)


def page(site_id, number):
    url = f"https://shop.test/products/kettle-{number}"
    return {
        "site_id": site_id,
        "segment": number // discovery.SEGMENT_ROWS,
        "url_hash": discovery.url_hash(url),
        "status": "done",
        "http_status": 200,
        "listed": True,
        "noindex": False,
        "response_ms": number / 7,
        "only_in_feeds": False,
        "seen_in": 1,
        "content_type": "text/html",
        "language": "en",
        **dict.fromkeys(("url", "final_url", "canonical_url"), url),
        **dict.fromkeys(("title", "html_title"), f"Kettle {number}"),
        **dict.fromkeys(("lastmod", "fetched_at", "first_seen_at", "changed_at"), NOW),
        "description": f"Kettle {number} boils water. " * 6,
        "fields": {"price": f"{number}.5", "sku": f"{number:08}", "colour": "red"},
    }


def add_pages(connection, numbers):
    site_id = sites.ensure(connection, "shop.test")
    rows = [page(site_id, number) for number in numbers]
    sites.touch_segments(connection, site_id, (row["segment"] for row in rows), NOW)
    statements.insert_many(connection, PageRow, rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        environment = Environment(home=Path(folder))
        variables = {"PATH": os.environ["PATH"], "LEXICON_HOME": folder}
        for before, size in zip((0, *SIZES), SIZES, strict=False):
            with Database.open(environment) as database:
                for first in range(before, size, 1000):
                    database.write(add_pages, range(first, first + 1000))
            for options in EXPORTS:
                process = subprocess.Popen(
                    [PROGRAMS / "lexicon", "export", *options.split()], cwd=folder, env=variables
                )
                _, status, used = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                assert process.returncode == 0
                seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
                print(f"{size:,} pages, {options}: {seconds:.1f} s of CPU, {megabytes:.0f} MB", flush=True)
