from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import OPTIONS_FORMAT, PLAN_FORMAT, CrawlOptions
from lexicon_pipelines.crawling.raw_pages import RAW_PAGE_FORMAT
from lexicon_pipelines.jobs.websites import DEFINITION_FORMAT
from lexicon_pipelines.sources.listings import POSITION_FORMAT
from lexicon_pipelines.store.crawls import SCOPE_FORMAT
from tests.support.plans import make_plan


@dataclass
class Hive:
    keeper: str
    frames: int = 10


HIVE_FORMAT = JsonFormat(Hive, {"owner": "keeper", "frames": "frames"}, version=2)


def test_a_value_is_stored_under_its_keys_and_not_its_attributes():
    assert HIVE_FORMAT.dump(Hive("Ann")) == {"format_version": 2, "owner": "Ann", "frames": 10}
    assert HIVE_FORMAT.load({"format_version": 2, "owner": "Ann", "frames": 8}) == Hive("Ann", 8)


def test_a_missing_key_gets_its_default():
    assert HIVE_FORMAT.load({"owner": "Ann"}) == Hive("Ann", 10)


def test_a_newer_version_is_refused_with_the_cause():
    with pytest.raises(StoreError, match="Hive of version 3, from a newer Lexicon"):
        HIVE_FORMAT.load({"format_version": 3, "owner": "Ann"})


def test_a_plan_with_more_keys_at_any_depth_is_the_same_plan():
    plan = make_plan("a.test", ["a.test/"], Config(), CrawlOptions(max_pages=3), Path.cwd())
    stored = PLAN_FORMAT.dump(plan)
    settings = stored["settings"]
    for block in (stored, stored["options"], settings, settings["retry"], stored["workers"][0]):
        block["added_later"] = True
    assert PLAN_FORMAT.load(stored).model_dump() == plan.model_dump()


@pytest.mark.parametrize(
    "stored", [PLAN_FORMAT, OPTIONS_FORMAT, SCOPE_FORMAT, POSITION_FORMAT, DEFINITION_FORMAT, RAW_PAGE_FORMAT]
)
def test_every_attribute_has_a_key(stored):
    attributes = getattr(stored.kind, "model_fields", None) or [each.name for each in fields(stored.kind)]
    assert sorted(stored.keys.values()) == sorted(attributes)
