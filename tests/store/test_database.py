import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import insert, literal, select, text

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import sites, statements
from lexicon_pipelines.store.database import Database, sqlite_file
from lexicon_pipelines.store.models import Message, SiteRow
from tests.support.crawler import on_postgres, on_sqlite
from tests.support.servers import free_port


def test_a_transaction_that_fails_leaves_nothing(database):
    def add_and_fail(connection):
        sites.ensure(connection, "example.com")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        database.write(add_and_fail)
    assert database.read(sites.ids_by_key) == {}


def test_a_long_transaction_blocks_no_other(database):
    has_begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        long = thread.submit(database.read, lambda _: has_begun.set() or may_end.wait(30))
        has_begun.wait()
        database.write(sites.ensure, "example.com")
        may_end.set()
        assert long.result() is True


def test_a_message_may_hold_what_databases_refuse(database):
    stored = database.read(lambda connection: connection.scalar(select(literal("a\0b\ud800c", Message))))
    assert stored == "a\ufffdb?c"


@on_sqlite
def test_a_write_waits_for_another_writer(environment, database):
    other = sqlite3.connect(sqlite_file(environment), check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(2.2, other.close).start()  # longer than SQLite itself waits
    assert database.write(sites.ensure, "example.com") == 1


@on_postgres
def test_a_transaction_that_a_restart_cuts_off_runs_again(database, postgres):
    tries = []

    def add(connection):
        tries.append(sites.ensure(connection, f"try-{len(tries) + 1}.example"))
        if len(tries) == 1:
            postgres.stop(crash=True)
            postgres.start()

    database.write(add)
    assert list(database.read(sites.ids_by_key)) == ["try-2.example"]


@on_postgres
def test_time_that_a_process_spent_frozen_does_not_use_up_its_retry_timeout(database, monkeypatch):
    tries = []

    def sleep_through_the_first_attempt(connection):
        tries.append(connection)
        if len(tries) == 1:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 100"))
            time.sleep(0.3)
            an_hour_later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600, sleep=time.sleep)
            monkeypatch.setattr("lexicon_pipelines.store.retrying.time", an_hour_later)
        return sites.ensure(connection, "example.com")

    assert database.write(sleep_through_the_first_attempt) == 1
    assert len(tries) == 2


@on_postgres
def test_a_database_that_stays_down_is_named(database, postgres):
    database.retry_timeout = 0.2
    postgres.stop()
    try:
        with pytest.raises(StoreError, match=rf"cannot use the database postgresql://.*:{postgres.port}/.*refused"):
            database.read(sites.ids_by_key)
    finally:
        postgres.start()


@on_postgres
def test_a_value_that_the_driver_refuses_is_not_taken_for_an_outage(database):
    database.retry_timeout = 1
    tries = []

    def add(connection):
        tries.append(connection)
        sites.ensure(connection, "nul\0.example")

    with pytest.raises(StoreError, match="NUL"):
        database.write(add)
    assert len(tries) == 1


@on_postgres
def test_a_process_may_start_during_a_restart(environment, postgres):
    postgres.stop()
    restart = threading.Timer(0.1, postgres.start)
    restart.start()
    try:
        with Database.open(environment) as database:
            assert database.read(sites.ids_by_key) == {}
    finally:
        restart.join()


def test_a_wrong_address_is_named_without_the_password(tmp_path, monkeypatch):
    monkeypatch.setattr("lexicon_pipelines.store.database._FIRST_RETRY_TIMEOUT", 0.1)
    url = f"postgresql://lexicon:secret@127.0.0.1:{free_port()}/crawls"
    with pytest.raises(StoreError, match=r"lexicon:\*\*\*@127.0.0.1.*refused") as raised:
        Database.open(Environment(home=tmp_path, database_url=url))
    assert "secret" not in str(raised.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "lexicon.db").write_text("These are my notes. " * 100)
    with pytest.raises(StoreError, match=r"lexicon\.db: file is not a database"):
        Database.open(Environment(home=tmp_path))


@pytest.mark.anyio
async def test_a_transaction_that_fails_among_others_is_undone_alone(database):
    def add(connection, key):
        sites.ensure(connection, key)
        if key == "7.test":
            raise LookupError(key)
        if key == "8.test":
            connection.execute(insert(SiteRow).values(key=key))
        return key

    keys = [f"{number}.test" for number in range(10)]
    answers = await asyncio.gather(*(database.awrite(add, key) for key in keys), return_exceptions=True)
    assert [type(answers.pop(7)) for _ in range(2)] == [LookupError, StoreError]
    assert answers == list(database.read(sites.ids_by_key)) == keys[:7] + keys[9:]


@pytest.mark.anyio
async def test_a_cancellation_waits_for_the_write(database):
    has_begun, may_end = threading.Event(), threading.Event()

    def add(connection):
        has_begun.set()
        may_end.wait(30)
        sites.ensure(connection, "example.com")

    writing = asyncio.create_task(database.awrite(add))
    await asyncio.to_thread(has_begun.wait)
    writing.cancel()
    await asyncio.sleep(0.01)
    assert not writing.done()
    may_end.set()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert list(database.read(sites.ids_by_key)) == ["example.com"]


def test_a_database_that_was_just_created_can_sort_on_disk(tmp_path):
    with Database.open(Environment(home=tmp_path)) as database:
        database.read(statements.sort_on_disk)
        assert database.read(lambda connection: connection.scalar(text("PRAGMA temp_store"))) == 1
