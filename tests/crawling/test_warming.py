from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from lexicon_pipelines.store.models import CrawlRow, FetchRow
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page


def history(database, site):
    query = select(FetchRow.url, FetchRow.http_status, FetchRow.error, FetchRow.cache_status).order_by(
        FetchRow.url, FetchRow.id
    )
    found = database.read(lambda connection: connection.execute(query).all())
    return [(url.removeprefix(site.origin), *rest) for url, *rest in found]


@on_sqlite
def test_warming_requests_every_page_in_full_and_reports_on_the_cache(crawler, site):
    paths = site.fill(4, lastmod="2024-01-01", headers={"ETag": '"v1"', "CF-Cache-Status": "MISS"})
    assert crawler.crawl(site).traffic.hit_ratio == 0
    for path in paths[:3]:
        site[path] = page("Cached", headers={"X-Cache": "MISS, HIT"})
    site.routes[paths[3]].delay = 0.3
    site.requests.clear()

    traffic = crawler.crawl(site, warm=True).traffic
    assert site.hits("/p/") == dict.fromkeys(paths, 1)
    assert not any(request.headers["If-None-Match"] for request in site.requests)
    assert (traffic.cache, traffic.hit_ratio, traffic.error_rate) == ({"HIT": 3, "MISS": 1}, 0.75, 0)
    assert traffic.response_ms["p99"] >= 300
    assert list(crawler.column(site, "cache_status").values()) == ["HIT", "HIT", "HIT", "MISS"]


def test_each_attempt_is_in_the_history_until_its_retention_ends(crawler, database, site):
    crawler.configure(history_retention=3600)
    site.fill(1)
    site["/p/0"] = [Reply(status=502), *(page("A", headers={"X-Cache-Status": said}) for said in ("MISS", "HIT"))]
    crawler.crawl(site, warm=True)
    crawler.crawl(site, warm=True)
    hit = ("/p/0", 200, None, "HIT")
    assert history(database, site) == [("/p/0", 502, "HTTP 502 Bad Gateway", None), ("/p/0", 200, None, "MISS"), hit]

    def backdate_the_first_crawl(connection):
        earlier = datetime.now(UTC) - timedelta(seconds=3601)
        connection.execute(update(FetchRow).where(FetchRow.crawl_id == 1).values(fetched_at=earlier))
        connection.execute(update(CrawlRow).where(CrawlRow.id == 1).values(started_at=earlier, ended_at=earlier))

    database.write(backdate_the_first_crawl)
    crawler.crawl(site, warm=True)
    assert history(database, site) == [hit, hit]
    assert database.read(lambda connection: sorted(connection.scalars(select(CrawlRow.id)))) == [2, 3]
