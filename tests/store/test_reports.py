from datetime import timedelta

from sqlalchemy import select, update

from lexicon_pipelines.store import crawls, reports
from lexicon_pipelines.store.models import CrawlRow, SiteRow
from tests.support.holding import Hold
from tests.support.waiting import until


def an_hour_passes(connection):
    for column in (CrawlRow.started_at, CrawlRow.fetching_since, SiteRow.clock):
        moment = connection.scalar(select(column))
        connection.execute(update(column.class_).values({column: moment - timedelta(hours=1)}))


def test_a_pause_is_in_neither_the_speed_nor_the_time_taken(crawler, database, site):
    site.fill(20)
    hold = Hold(site, ["/p/19"])
    run = crawler.start(site)
    hold.wait()
    until(lambda: database.read(reports.site_statuses)[0].settled)
    run.stop()
    hold.release()
    database.write(an_hour_passes)

    # With the hour, 20 pages would round to 0.0 a second.
    paused = database.read(reports.report, database.read(crawls.latest, site.key))
    assert paused.pages_per_second > 0
    resumed = crawler.crawl(site)
    [crawl] = resumed.last_crawls
    assert resumed.pages_per_second > 0
    assert (crawl.state, crawl.settled) == ("completed", 20)
    assert 0 < crawl.seconds < (crawl.ended_at - crawl.started_at).total_seconds() - 3599


def test_the_last_five_crawls_are_listed_from_the_newest(crawler, site):
    for count in range(1, 7):
        site.fill(count, lastmod="2024-01-01")
        report = crawler.crawl(site)
    assert [(crawl.urls, crawl.new) for crawl in report.last_crawls] == [(6, 1), (5, 1), (4, 1), (3, 1), (2, 1)]
