from datetime import UTC, datetime

import pytest
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.exc import NoResultFound

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.store import prepared
from lexicon_pipelines.store.models import SiteRow
from tests.support.crawler import on_sqlite

MOMENT = datetime(2024, 3, 6, 4, 30, 0, 1, tzinfo=UTC)
ADD = insert(SiteRow)
GET = select(SiteRow).where(SiteRow.key == bindparam("key"), SiteRow.page_count < 5).limit(1)


def test_values_and_defaults_are_those_that_sqlalchemy_gives(database):
    values = {"clock": MOMENT, "coverage": {"é": [1, None]}}
    database.write(prepared.execute, ADD, {"key": "a.test", **values}, {"key": "b.test", **values})
    row = database.read(prepared.one, GET, {"key": "b.test"})
    assert row._asdict() == database.read(lambda connection: connection.execute(GET, {"key": "b.test"}).one())._asdict()
    assert (row.clock, row.coverage, row.page_count, row.stale_since) == (MOMENT, {"é": [1, None]}, 0, None)
    assert row.is_unchecked is False


def test_a_change_returns_its_number_of_rows(database):
    database.write(prepared.execute, ADD, {"key": "a.test", "clock": MOMENT})
    count = update(SiteRow).where(SiteRow.key == bindparam("site"))
    changed = [database.write(prepared.execute, count, {"site": key, "page_count": 1}) for key in ("a.test", "b.test")]
    assert changed == [1, 0]


def test_a_missing_row(database):
    assert database.read(prepared.scalar, GET, {"key": "a.test"}) is None
    with pytest.raises(NoResultFound):
        database.read(prepared.one, GET, {"key": "a.test"})


def test_an_error_of_the_driver_is_reported_like_any_other(database):
    with pytest.raises(StoreError, match=r"(?i)cannot use the database .*unique constraint"):
        database.write(prepared.execute, ADD, *[{"key": "a.test", "clock": MOMENT}] * 2)


@on_sqlite
def test_a_list_of_values_is_refused(database):
    with pytest.raises(AssertionError, match="depends on its parameters"):
        database.read(prepared.rows, select(SiteRow.id).where(SiteRow.key.in_(["a.test"])), {})
