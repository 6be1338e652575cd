import random
import tempfile
from operator import itemgetter

import pytest

from lexicon_pipelines.base import sorting
from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.base.sorting import SortedRows, batched


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(sorting, "_ROWS_IN_A_RUN", 20)
    monkeypatch.setattr(sorting, "_ROWS_IN_A_BLOCK", 3)


@pytest.mark.parametrize("count", [0, 19, 21, 250])
def test_rows_come_sorted_and_equal_ones_keep_their_order(count):
    chance = random.Random(count)
    rows = [(chance.randrange(30), chance.random()) for _ in range(count)]
    expected = sorted(rows, key=itemgetter(0))
    with SortedRows(key=itemgetter(0)) as collected:
        for part in batched(rows, 7):
            collected.extend(part)
        assert len(collected) == count
        assert list(zip(collected, collected, strict=True)) == list(zip(expected, expected, strict=True))
    assert list(collected) == []


def test_only_many_rows_need_a_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with SortedRows() as collected:
        collected.extend([(1,)] * 19)
        with pytest.raises(SiteError, match="No such file or directory; set TMPDIR"):
            collected.extend([(1,)])
