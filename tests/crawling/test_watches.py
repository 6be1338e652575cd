import asyncio
import json
import threading
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, update

from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling import watches as sending
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.jobs.maintenance import prune_fetch_history
from lexicon_pipelines.store import history, sites, watches
from lexicon_pipelines.store.history import NewChange
from lexicon_pipelines.store.models import ChangeRow
from lexicon_pipelines.store.service_models import WatchCursorRow
from lexicon_pipelines.store.statements import now
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page
from tests.support.waiting import until

SECRET = "/hooks/s3cret"


class Hook:
    """Answers with `reply`, which may be a function of the request, and keeps the messages that it has accepted."""

    def __init__(self, server):
        self.url, self.requests = server.url(SECRET), server.requests
        self.reply, self.messages = Reply(), []
        server[SECRET] = self._answer

    def _answer(self, request):
        reply = self.reply(request) if callable(self.reply) else self.reply
        if reply.status == 200 and reply.delay < 10:
            self.messages.append(json.loads(request.body))
        return reply

    def batches(self, column="change_id"):
        return [[change[column] for change in message["changes"]] for message in self.messages]


@pytest.fixture
def hook(new_site):
    return Hook(new_site())


@pytest.fixture
def watched(crawler, site, hook):
    """A site that has had its first crawl, with the watch `all`."""
    site.fill(2)
    crawler.configure(watches=[{"name": "all", "webhook_url": hook.url}])
    crawler.crawl(site)
    return site


def change(site, path="/p/0", kind="changed", field="title", **values):
    return NewChange(site.url(path), b"hash", kind, field if kind in ("changed", "reextracted") else None, **values)


def seed(database, site, changes):
    site_id = database.read(sites.ids_by_key)[site.key]
    database.write(lambda connection: history.add(connection, site_id, changes, sites.tick(connection, site_id)))
    return site_id


def serve(crawler, database):
    """One tick of the service."""
    return asyncio.run(sending.send_due(database, lambda _: Config(settings=crawler.settings)))


def backlogs(crawler, database):
    found = database.read(sending.backlogs, lambda _: Config(settings=crawler.settings))
    return {key: [(each.name, each.undelivered, each.error) for each in own] for key, own in found.items()}


def age(database, column, **amount):
    database.write(lambda c: c.execute(update(WatchCursorRow).values({column: now(c) - timedelta(**amount)})))


def test_a_short_crawl_sends_the_rows_of_the_table_in_one_message_and_only_once(crawler, database, watched, hook):
    watched["/p/0"], watched["/p/1"] = page("Kettle"), page("Stove")
    crawler.crawl(watched, full=True)
    crawler.crawl(watched, full=True)

    stored = database.read(lambda c: c.execute(select(ChangeRow).order_by(ChangeRow.change_id)).mappings().all())
    columns = ("change_id", "url", "kind", "field", "item", "old", "new", "diff")
    rows = [{name: row[name] for name in columns} | {"changed_at": row["changed_at"].isoformat()} for row in stored]
    [message] = hook.messages
    assert "• /p/0, title: Page 0 → Kettle" in message.pop("text")
    assert message == {"event": "changes", "watch": "all", "domain": watched.key, "changes": rows}
    assert sorted(row["new"] for row in rows) == ["Kettle", "Stove"]


def test_each_watch_hears_of_what_its_filters_match(crawler, database, site, hook):
    filters = {
        "all": {},
        "prices": {"fields": "product.price"},
        "prices or gone": {"fields": ["product.price"], "kinds": ["changed", "gone"]},
        "rules": {"kinds": ["reextracted"]},
        "café": {"paths": ["^/café/"], "domains": [site.origin + "/"]},
        "elsewhere": {"domains": ["shop.example"]},
    }
    crawler.configure(watches=[{"name": name, "webhook_url": hook.url, **own} for name, own in filters.items()])
    site.fill(1)
    crawler.crawl(site)
    prices = [change(site, kind=kind, field="product.price") for kind in ("changed", "reextracted")]
    seed(database, site, [change(site), *prices, change(site, "/caf%C3%A9/1", "new"), change(site, kind="gone")])
    crawler.crawl(site)

    heard = dict(zip((message["watch"] for message in hook.messages), hook.batches(), strict=True))
    assert heard == {"all": [1, 2, 4, 5], "prices": [2], "prices or gone": [2, 5], "rules": [3], "café": [4]}
    assert database.read(watches.behind) == []


@on_sqlite
def test_a_watch_whose_fields_are_not_extracted_is_warned_of_once(crawler, new_site, hook, warnings):
    filters = {
        "prices": {"fields": ["product.price", "product.availability"]},
        "text": {"fields": ["product.price", "text"]},
        "gone": {"fields": ["product.price"], "kinds": ["changed", "gone"]},
        "all": {},
    }
    own = [{"name": name, "webhook_url": hook.url, **each} for name, each in filters.items()]
    crawler.configure({"content": True}, watches=own)
    for shop in (shops := [new_site(), new_site()]):
        shop.fill(1)
    crawler.start(*shops).wait()
    advice = "the watch 'prices' can hear nothing of this site; turn on `products`, or limit the watch with `domains`"
    assert [warning.partition(": ")[2] for warning in warnings] == [advice]


@on_sqlite
def test_a_watch_starts_at_its_first_crawl_and_then_misses_nothing(crawler, site, hook):
    site.fill(1)
    for title, has_watch in ("A", False), ("B", False), ("C", True), ("D", False), ("D", True):
        crawler.configure(watches=[{"name": "all", "webhook_url": hook.url}] * has_watch)
        site["/p/0"] = page(title)
        crawler.crawl(site, full=True)
    assert hook.batches("new") == [["C"], ["D"]]


def test_a_failed_delivery_is_kept_shown_and_sent_again_in_order(crawler, database, watched, hook, warnings):
    hook.reply = Reply(status=503)
    for title in "AB":
        watched["/p/0"] = page(title)
        crawler.crawl(watched, full=True)
    assert backlogs(crawler, database) == {watched.key: [("all", 2, "HTTP 503")]}
    warning = "the watch 'all' did not get its changes (HTTP 503); they are kept, and will be sent again"
    assert warnings == [warning] * 2  # once in each crawl

    hook.reply = Reply()
    crawler.crawl(watched)
    assert (hook.batches("new"), backlogs(crawler, database)) == ([["A", "B"]], {})


def test_the_service_sends_without_a_crawl_and_backs_off(crawler, database, watched, hook, warnings):
    seed(database, watched, [change(watched)])
    hook.reply, delays = Reply(status=500), []
    for _ in range(3):
        age(database, "retry_at", seconds=1)
        assert (serve(crawler, database), serve(crawler, database)) == (0, 0)
        [cursor] = database.read(watches.behind)
        delays.append(round((cursor.retry_at - cursor.used_at).total_seconds() // 5))
    assert (len(hook.requests), delays, len(warnings)) == (3, [1, 2, 4], 1)

    hook.reply = Reply()
    age(database, "retry_at", seconds=1)
    assert (serve(crawler, database), hook.batches()) == (1, [[1]])


@on_sqlite
def test_an_unset_variable_is_a_kept_failure(crawler, database, watched, hook, monkeypatch):
    crawler.configure(watches=[{"name": "all", "webhook_url": "${ENV.SHOP_HOOK}"}])
    watched["/p/0"] = page("New")
    crawler.crawl(watched, full=True)
    cause = "`webhook_url` needs the environment variable SHOP_HOOK, which is not set"
    assert backlogs(crawler, database) == {watched.key: [("all", 1, cause)]}

    monkeypatch.setenv("SHOP_HOOK", hook.url)
    crawler.crawl(watched)
    assert hook.batches("new") == [["New"]]


@on_sqlite
def test_batches_are_bounded_in_rows_and_bytes(crawler, database, watched, hook):
    large = [change(watched, new="x" * size) for size in (300_000, 100_000, 100_000, 100_000)]
    seed(database, watched, [change(watched)] * 600 + large)
    crawler.crawl(watched)
    assert hook.batches() == [list(range(1, 501)), list(range(501, 601)), [601], [602, 603], [604]]


@on_sqlite
def test_a_batch_that_is_too_large_is_split_and_a_row_loses_only_its_values(crawler, database, watched, hook, warnings):
    hook.reply = lambda request: Reply(status=413 if len(request.body) > 3000 else 200)
    small = [change(watched, new="small")] * 20
    seed(database, watched, [*small, change(watched, new="x" * 5000), *small])
    crawler.crawl(watched)

    rows = [(row["change_id"], row["new"], each.get("truncated")) for each in hook.messages for row in each["changes"]]
    assert rows == [(21, None, True) if number == 21 else (number, "small", None) for number in range(1, 42)]
    warning = "the change 21 is too large for the watch 'all', and was sent without its values"
    assert warnings == [f"{watched.key}: {warning}"]


@on_sqlite
def test_a_short_retry_after_is_waited_for(crawler, database, watched, hook):
    replies = [Reply(status=429, headers={"Retry-After": "0.1"}), Reply()]
    hook.reply = lambda _: replies.pop(0)
    seed(database, watched, [change(watched)])
    assert serve(crawler, database) == 1
    assert hook.requests[1].arrived - hook.requests[0].arrived >= 0.09


@on_sqlite
def test_a_webhook_that_hangs_is_waited_for_once_by_all_sites(crawler, database, new_site, hook, warnings, monkeypatch):
    monkeypatch.setattr(sending, "LAST_ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(sending, "_NOTING_SECONDS", 10)
    crawler.configure(watches=[{"name": "all", "webhook_url": hook.url}])
    shops, hook.reply = [new_site() for _ in range(3)], Reply(delay=60)
    for title in "AB":
        for shop in shops:
            shop.fill(1)
            shop["/p/0"] = page(title)
        (run := crawler.start(*shops, full=True)).wait()
    assert [result.error for result in run.results] == [None] * 3
    cause = "no answer in the 0.5 s that a crawl waits at its end"
    assert backlogs(crawler, database) == {shop.key: [("all", 1, cause)] for shop in shops}
    assert len(hook.requests) <= 1
    assert len(warnings) == 1


@on_sqlite
def test_a_long_retry_after_does_not_hold_up_a_crawl(crawler, database, watched, hook, monkeypatch):
    monkeypatch.setattr(sending, "LAST_ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(sending, "_MAX_RETRY_AFTER", 600)
    hook.reply = Reply(status=429, headers={"Retry-After": "600"})
    seed(database, watched, [change(watched)])
    watched["/p/0"] = lambda _: until(lambda: hook.requests) and page("Page 0")
    crawler.crawl(watched, full=True)
    assert (len(hook.requests), backlogs(crawler, database)) == (1, {watched.key: [("all", 1, "HTTP 429")]})


@on_sqlite
def test_a_message_that_is_refused_keeps_no_other_site_back(crawler, database, watched, new_site, hook):
    (other := new_site()).fill(1)
    crawler.crawl(other)
    hook.reply = lambda request: Reply(status=400 if watched.key.encode() in request.body else 200)
    for site in watched, other:
        seed(database, site, [change(site)])
    serve(crawler, database)
    assert [message["domain"] for message in hook.messages] == [other.key]


@on_sqlite
def test_a_slow_webhook_gets_a_backlog_that_takes_longer_than_one_wait(crawler, database, watched, hook, monkeypatch):
    monkeypatch.setattr(sending, "LAST_ANSWER_SECONDS", 1.5)
    monkeypatch.setattr(sending, "MAX_ROWS", 1)
    hook.reply = Reply(delay=0.2)
    seed(database, watched, [change(watched)] * 10)
    crawler.crawl(watched)
    assert hook.batches() == [[number] for number in range(1, 11)]


@on_sqlite
def test_a_stop_does_not_wait_for_the_webhook(crawler, database, watched, hook):
    hook.reply, watched["/p/0"] = Reply(delay=60), page("New")
    run = crawler.start(watched, full=True)
    until(lambda: hook.requests and run.results)
    run.stop()
    [cursor] = database.read(watches.behind)
    assert (cursor.error, cursor.claim) == (None, None)  # a wait would have ended in a failure


@on_sqlite
def test_a_long_crawl_sends_before_its_end(crawler, watched, hook, monkeypatch):
    monkeypatch.setattr(sending, "SEND_INTERVAL", 0.1)
    heard = threading.Event()
    hook.reply = lambda _: heard.set() or Reply()
    watched["/p/0"], watched["/p/1"] = page("Early"), lambda _: page("Late" if heard.wait(20) else "Never heard")
    crawler.crawl(watched, full=True)
    assert hook.batches("new") == [["Early"], ["Late"]]


def test_processes_take_turns(crawler, database, watched, hook, monkeypatch):
    monkeypatch.setattr(sending, "MAX_ROWS", 1)
    seed(database, watched, [change(watched)] * 8)
    for run in [crawler.start(watched) for _ in range(3)]:
        run.wait()
    assert hook.batches() == [[number] for number in range(1, 9)]
    assert {request.in_flight for request in hook.requests} == {1}


def test_a_claim_that_has_expired_is_taken_over_and_can_move_nothing(crawler, database, watched, hook):
    site_id = seed(database, watched, [change(watched)] * 2)
    cursor = database.write(watches.claim, site_id, "all", "frozen")
    assert serve(crawler, database) == 0
    age(database, "used_at", minutes=1)
    assert serve(crawler, database) == 2
    assert not database.write(watches.advance, cursor, "frozen", 1)
    assert database.read(watches.behind) == []


def test_a_crawl_renews_its_cursors_but_not_the_claim_of_another(crawler, database, watched, hook):
    age(database, "used_at", days=40)
    crawler.crawl(watched)
    site_id = seed(database, watched, [change(watched)])
    assert database.read(lambda c: c.scalars(select(ChangeRow.change_id).where(watches.is_delivered(c))).all()) == []

    database.write(watches.claim, site_id, "all", "frozen")
    age(database, "used_at", minutes=1)
    crawler.crawl(watched)
    assert hook.batches() == [[1]]


def test_retention_spares_a_change_until_it_is_delivered(crawler, database, watched, hook):
    def stored():
        return database.read(lambda connection: connection.scalars(select(ChangeRow.new)).all())

    crawler.configure(watches=[{"name": "all", "webhook_url": hook.url}], changes_retention=0)
    hook.reply, watched["/p/0"] = Reply(status=503), page("New")
    crawler.crawl(watched, full=True)
    prune_fetch_history(database, Config(settings=crawler.settings))
    assert stored() == ["New"]

    hook.reply = Reply()
    crawler.crawl(watched)
    prune_fetch_history(database, Config(settings=crawler.settings))
    assert (hook.batches("new"), stored()) == ([["New"]], [])


@on_sqlite
def test_the_service_does_not_prune_the_changes_that_another_config_keeps(crawler, database, site, tmp_path):
    def left_by_the_service(file):
        prune_fetch_history(database, Config(tmp_path / file, Settings(changes_retention=0)))
        return database.read(lambda connection: connection.scalars(select(ChangeRow.change_id)).all())

    site.fill(1)
    config = Config(tmp_path / "shops.yaml", crawler.settings.model_copy(update={"changes_retention": None}))
    request = CrawlRequest(targets={site.key: [site.origin]}, origin=Origin.OPERATOR)
    asyncio.run(Crawler(crawler.environment, database, lambda _: config).run(request, lambda _: None))
    seed(database, site, [change(site)])
    assert (left_by_the_service("lexicon.yaml"), left_by_the_service("shops.yaml")) == ([1], [])


@on_sqlite
def test_changes_that_were_pruned_before_their_delivery_are_warned_of(crawler, database, watched, hook, warnings):
    seed(database, watched, [change(watched)] * 3)
    database.write(lambda connection: connection.execute(delete(ChangeRow).where(ChangeRow.change_id < 3)))
    serve(crawler, database)
    assert hook.batches() == [[3]]
    assert warnings == [f"{watched.key}: 2 change(s) passed `changes_retention` before the watch 'all' could get them"]


@on_sqlite
def test_a_site_that_is_forgotten_starts_afresh(crawler, database, watched, hook):
    forget_site(database, watched.key, seed(database, watched, [change(watched)] * 3))
    assert backlogs(crawler, database) == {}
    crawler.crawl(watched)
    watched["/p/0"] = page("New")
    crawler.crawl(watched, full=True)
    assert hook.batches("new") == [["New"]]


@on_sqlite
def test_a_watch_that_is_removed_leaves_nothing_behind(crawler, database, site, hook, warnings, tmp_path):
    def crawl(file, *names):
        crawler.configure(watches=[{"name": name, "webhook_url": hook.url} for name in names])
        config = Config(tmp_path / file, crawler.settings)
        request = CrawlRequest(targets={site.key: [site.origin]}, origin=Origin.OPERATOR)
        asyncio.run(Crawler(crawler.environment, database, lambda _: config).run(request, lambda _: None))
        return [cursor.watch for cursor in database.read(watches.behind)]

    site.fill(1)
    crawl("lexicon.yaml", "old")
    seed(database, site, [change(site)])
    hook.reply = Reply(status=404)
    assert crawl("lexicon.yaml", "old") == crawl("other.yaml") == ["old"]
    assert backlogs(crawler, database) == {}  # as soon as the config lacks it
    assert crawl("lexicon.yaml", "new") == []
    assert "the watch 'old' is no longer set for this site, so its undelivered changes will not" in warnings[-1]
