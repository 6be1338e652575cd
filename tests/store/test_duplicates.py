import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations
from unittest import mock

import pytest
from sqlalchemy import delete, func, select, update

from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.store import duplicates, prepared, results, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import LeaseRow, OriginalRow, PageRow
from tests.support.api import serving_api
from tests.support.articles import main_text, story
from tests.support.crawler import on_postgres
from tests.support.stored_sites import StoredSite

FROST, SEEDS = story("frost"), story("seeds")
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def a(database):
    return StoredSite(database, "a.test")


@pytest.fixture
def b(database):
    return StoredSite(database, "b.test")


def flipped(text, bits):
    return replace(text, fingerprint=text.fingerprint ^ bits)


def state(site):
    return site.rows(), site.database.read(sites.segment_versions, site.id)


def test_duplicates_name_the_first_page_in_any_site(a, b):
    a.crawl({"frost": FROST, "seeds": SEEDS, "print": story("frost", dateline="5 March 2024")})
    b.crawl({"near": flipped(FROST, 0b111), "far": flipped(SEEDS, 0b1111)})

    assert a.originals() == {"frost": None, "seeds": None, "print": a.url("frost")}
    assert b.originals() == {"near": a.url("frost"), "far": None}
    assert [row["similarity"] for site in (a, b) for row in site.rows().values()] == [None, None, 1, 61 / 64, None]


def test_short_texts_colliding_fingerprints_and_the_same_url_are_not_duplicates(a, b):
    short = story("note", words=49)
    a.crawl({"frost": FROST, "collision": replace(SEEDS, fingerprint=FROST.fingerprint), "one": short, "two": short})
    b.crawl({a.url("frost"): FROST})
    assert {*a.originals().values(), *b.originals().values()} == {None}
    assert a.rows()["two"]["text"] == short.text


def test_a_copy_finds_its_original_behind_a_collision(a):
    collision = replace(SEEDS, fingerprint=FROST.fingerprint)
    a.crawl({"frost": FROST, "seeds": collision, "copy": collision})
    assert a.originals() == {"frost": None, "seeds": None, "copy": a.url("seeds")}


def test_the_first_fetched_is_the_original_even_when_it_is_saved_last(a, b):
    a.crawl({"one": FROST, "two": FROST})
    b.crawl({"early": FROST}, at=LONG_AGO)
    assert a.originals() == {"one": b.url("early"), "two": b.url("early")}
    assert b.originals() == {"early": None}


def test_an_original_with_a_new_date_stays_the_original_and_its_copy_stays_untouched(a, b):
    a.crawl({"frost": FROST})
    b.crawl({"copy": FROST})
    before, copy_before = a.rows()["frost"], state(b)
    a.crawl({"frost": story("frost", dateline="6 March 2024")})

    assert a.originals() == {"frost": None}
    assert a.rows()["frost"]["changed_at"] > before["changed_at"]
    assert state(b) == copy_before


@pytest.mark.parametrize("new_text", [SEEDS, story("note", words=10), None], ids=["other", "short", "none"])
def test_when_an_original_changes_its_first_copy_takes_its_place(a, b, new_text):
    a.crawl({"frost": FROST})
    b.crawl({"one": FROST, "two": FROST, "other": story("other")})
    before, versions = state(b)
    a.crawl({"frost": new_text})

    assert a.rows()["frost"]["text"] == (new_text and new_text.text)
    assert b.originals() == {"one": None, "two": b.url("one"), "other": None}
    after, new_versions = state(b)
    assert after["one"]["similarity"] is None
    assert after["other"] == before["other"]
    assert after["one"]["changed_at"] > versions[0] < after["two"]["changed_at"] == new_versions[0]


def test_a_page_that_takes_on_the_text_of_a_younger_one_is_the_copy(a):
    a.crawl({"old": FROST, "young": SEEDS})
    a.crawl({"old": SEEDS})
    assert a.originals() == {"old": a.url("young"), "young": None}
    a.crawl({"old": FROST})
    assert a.originals() == {"old": None, "young": None}


def test_forgetting_a_site_finds_new_originals_for_its_duplicates(database, a, b):
    a.crawl({"frost": FROST, "copy": FROST})
    b.crawl({"one": FROST, "two": FROST})
    database.write(lambda connection: connection.execute(delete(LeaseRow)))
    forget_site(database, a.key, a.id)
    assert b.originals() == {"one": None, "two": b.url("one")}


def as_of_1_0(database):
    database.write(lambda connection: connection.execute(update(PageRow).values(word_count=None, added_columns=None)))


def test_texts_of_two_extractors_make_no_new_pair(database, a, b):
    a.crawl({"frost": FROST})
    as_of_1_0(database)
    b.crawl({"copy": FROST})
    assert b.originals() == {"copy": None}

    before = a.rows()
    a.crawl({"frost": FROST})
    assert b.originals() == {"copy": a.url("frost")}
    assert a.rows()["frost"]["changed_at"] == before["frost"]["changed_at"]


@pytest.mark.parametrize("order", [("frost", "one", "two"), ("two", "one", "frost"), ("one", "frost", "two")])
def test_originals_stay_originals_in_whatever_order_the_new_extractor_reads_the_pages(database, a, b, order):
    for site, text in ((a, FROST), (b, SEEDS)):
        site.crawl(dict.fromkeys(("frost", "one", "two"), text))
    as_of_1_0(database)
    before = {name: row["changed_at"] for name, row in a.rows().items()}

    for name in order:
        a.crawl({name: FROST})
        b.crawl({name: story("seeds", words=600)})

    for site in (a, b):
        assert site.originals() == {"frost": None, "one": site.url("frost"), "two": site.url("frost")}
    assert {name: row["changed_at"] for name, row in a.rows().items()} == before


def test_checks_that_run_out_of_time_are_left_for_the_next_transaction(database, a, monkeypatch):
    a.crawl({"one": SEEDS, "two": SEEDS, "three": FROST})
    monkeypatch.setattr(duplicates, "_MAX_TRANSACTION_SECONDS", -1)
    a.save({"one": FROST, "four": SEEDS}, at=datetime.now(UTC))
    assert database.write(duplicates.check_some)
    duplicates.check_all(database)
    assert a.originals() == {"one": a.url("three"), "two": None, "three": None, "four": a.url("two")}


def test_a_repeated_save_changes_nothing(database, a):
    arguments = a.fetch({"frost": FROST, "copy": FROST})[:2]
    database.write(results.save, *arguments, [])
    duplicates.check_all(database)
    before = state(a)
    database.write(results.save, *arguments, [])
    duplicates.check_all(database)
    assert state(a) == before


def test_many_copies_take_one_place_in_the_index_and_several_transactions(database, a, monkeypatch):
    monkeypatch.setattr(duplicates, "_MAX_CHECKS_PER_TRANSACTION", 10)
    a.save(dict.fromkeys(map(str, range(30)), FROST))
    assert database.write(duplicates.check_some)
    duplicates.check_all(database)
    assert list(a.originals().values()) == [None, *[a.url("0")] * 29]
    assert database.read(lambda connection: connection.scalar(select(func.count()).select_from(OriginalRow))) == 1


def test_after_any_changes_each_copy_names_the_page_that_has_had_its_text_longest(database, a, b):
    chance, texts = random.Random(7), [FROST, SEEDS, main_text("Too short."), None]
    held = {}
    for minute in range(40):
        site, name, text = chance.choice([a, b]), chance.choice("xyz"), chance.choice(texts)
        site.save({name: text}, at=LONG_AGO + timedelta(minutes=minute))
        if held.get(site.url(name), "nothing") != text:
            held.pop(site.url(name), None)
            held[site.url(name)] = text
        if chance.random() < 0.4:
            duplicates.check_all(database)
            first = {text: url for url, text in reversed(held.items()) if text in (FROST, SEEDS)}
            expected = {url: None if first.get(text) == url else first.get(text) for url, text in held.items()}
            assert {each.url(name): link for each in (a, b) for name, link in each.originals().items()} == expected


@on_postgres
def test_processes_that_save_and_check_duplicates_at_once_agree_without_deadlock(environment, a, b, monkeypatch):
    # Or a deadlock would only be tried again.
    monkeypatch.setattr("lexicon_pipelines.store.database.is_transient", lambda _: False)
    together = threading.Barrier(2, timeout=30)

    def work(key):
        with Database.open(environment) as own:
            site = StoredSite(own, key)
            for round_number in range(6):
                arguments = site.fetch({str(page): story(f"{round_number} {page}", 60) for page in range(5)})
                together.wait()
                own.write(results.save, *arguments)
                duplicates.check_all(own)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, [a.key, b.key]))
    ours, theirs = a.originals(), b.originals()
    for name in map(str, range(5)):
        assert (ours[name], theirs[name]) in [(None, a.url(name)), (b.url(name), None)]


def test_the_api_returns_the_original_of_a_duplicate(environment, database, a, b):
    a.crawl({"frost": FROST})
    b.crawl({"copy": story("frost", dateline="Yesterday")})
    with serving_api(environment, database) as api:
        original, copy = (api.read("/api/pages", url=url) for url in (a.url("frost"), b.url("copy")))
    assert original.pop("original") is None
    assert (original["domain"], original["text"]) == (a.key, FROST.text)
    assert (copy["duplicate_of"], copy["similarity"], copy["original"]) == (a.url("frost"), 1, original)


FINGERPRINT = random.Random(1).getrandbits(64) | 1 << 63


def test_exactly_the_fingerprints_within_three_bits_are_found(database):
    site = StoredSite(database, "a.test")
    site.crawl({"page": None})
    page_id = database.read(lambda connection: connection.scalar(select(PageRow.id)))
    database.write(duplicates.add_originals, {page_id: FINGERPRINT})

    for count in range(5):
        for bits in combinations((0, 9, 20, 31, 32, 41, 52, 63), count):
            found = database.read(duplicates.near_originals, FINGERPRINT ^ sum(1 << bit for bit in bits))
            assert found == ([page_id] if count <= 3 else []), bits


def test_a_look_up_goes_through_the_index_of_each_band(database):
    def plan(connection):
        duplicates.prefer_indexes(connection)
        with mock.patch.object(prepared, "raw", wraps=prepared.raw) as raw:
            duplicates.near_originals(connection, FINGERPRINT)
        [((_, statement, values), _)] = raw.call_args_list
        explain = "EXPLAIN QUERY PLAN" if connection.dialect.name == "sqlite" else "EXPLAIN"
        return str(prepared.raw(connection, f"{explain} {statement}", values))

    steps = database.read(plan)
    assert "upper_band_ix" in steps
    assert "lower_band_ix" in steps
    assert "SCAN" not in steps
    assert "Seq Scan" not in steps
