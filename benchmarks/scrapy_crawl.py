"""Scrapy's side of the race, without what the job does not need. It runs as a script, and needs no Lexicon."""

import json
import sys

from scrapy.core.downloader import Downloader
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.spiders import SitemapSpider
from scrapy.utils.httpobj import urlparse_cached

FIELDS = {
    "title": "/html/head/meta[@property='og:title']/@content",
    "description": "/html/head/meta[@name='description']/@content",
    "author": "/html/head/meta[@name='author']/@content",
    "date": "/html/head/meta[@property='article:published_time']/@content",
}


class DownloaderByPort(Downloader):
    """The sites share an address, so Scrapy would otherwise hold them all to one site's limits."""

    def get_slot_key(self, request):
        return urlparse_cached(request).netloc


class Metadata(SitemapSpider):
    name = "metadata"

    def parse(self, response):
        return {"url": response.url, **{name: response.xpath(path).get() for name, path in FIELDS.items()}}


class MainText(Metadata):
    def parse(self, response):
        import trafilatura  # here, so that a race without it does not wait for its import

        # It gets the tree that the selectors have used, which saves parsing the page again.
        return super().parse(response) | {"text": trafilatura.extract(response.selector.root, include_comments=False)}


def crawl(origins, concurrent, per_second, content):
    process = AsyncCrawlerProcess(
        {
            # The same job as Lexicon's.
            "ROBOTSTXT_OBEY": True,
            "DOWNLOADER": DownloaderByPort,
            "CONCURRENT_REQUESTS_PER_DOMAIN": concurrent,
            "CONCURRENT_REQUESTS": min(concurrent * len(origins), 500),
            "DOWNLOAD_DELAY": 1 / per_second if per_second else 0,
            "DOWNLOAD_DELAY_JITTER": 0,
            "FEEDS": {"scrapy.jsonl": {"format": "jsonlines"}},
            # Nothing that the job does not need.
            "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
            "CONCURRENT_ITEMS": 1,
            "LOG_LEVEL": "ERROR",
            **{f"{part}_ENABLED": False for part in ("COOKIES", "REFERER", "METAREFRESH", "HTTPPROXY")},
            **{f"{server}_ENABLED": False for server in ("TELNETCONSOLE", "REMOTE_CONTROL")},
        }
    )
    process.crawl(MainText if content else Metadata, sitemap_urls=[f"{origin}/robots.txt" for origin in origins])
    process.start()


if __name__ == "__main__":
    crawl(**json.loads(sys.argv[1]))
