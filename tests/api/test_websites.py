from datetime import datetime

import pytest

from lexicon_pipelines.store import websites
from tests.support.jobs import DONE, NO_SITEMAP, attempt

SHOP = {"name": "Shop", "base_url": "https://shop.test", "cron_schedule": "30 3 * * *", "timezone": "Asia/Tokyo"}


def create(api, expect=201, **fields):
    return api.call("POST", "/api/websites", SHOP | fields, expect)


def test_creating_schedules_a_website_and_starts_nothing(api):
    website = create(api)
    assert datetime.fromisoformat(website["next_run_time"]).strftime("%H:%M%z") == "18:30+0000"
    assert (website["key"], website["version"], website["status"]) == ("shop.test", 1, "active")
    assert api.read(f"/api/websites/{website['id']}") == website
    assert api.read("/api/jobs")["total"] == 0
    assert "this name" in create(api, 409, base_url="other.test")
    assert "this base_url" in create(api, 409, name="Other", base_url="HTTPS://SHOP.test:443/")


def test_pausing_filters_and_statistics(api, database):
    shop, blog = create(api), create(api, name="100% Blog", base_url="blog.test")
    assert api.call("POST", f"/api/websites/{shop['id']}/pause")["next_run_time"] is None
    assert [each["id"] for each in api.read("/api/websites", status="paused")["items"]] == [shop["id"]]
    assert [each["id"] for each in api.read("/api/websites", search="%")["items"]] == [blog["id"]]
    for ending in (DONE, NO_SITEMAP):
        job = attempt(database, api.call("POST", f"/api/websites/{shop['id']}/trigger", expect=202)["job_id"], ending)
    assert (job.priority, job.job_type) == (10, "manual")
    resumed = api.call("POST", f"/api/websites/{shop['id']}/resume")
    assert resumed["next_run_time"] == shop["next_run_time"]
    assert resumed["statistics"]["success_rate"] == 0.5
    assert datetime.fromisoformat(resumed["statistics"]["last_crawl_at"]) == job.completed_at


def test_every_change_is_a_version_that_can_be_rolled_back(api):
    path = f"/api/websites/{create(api, config={'priority': 8})['id']}"
    updated = api.call("PUT", path, {"config": {"timeout": 5}, "cron_schedule": None, "recrawl": True})
    assert (updated["name"], updated["config"], updated["next_run_time"]) == ("Shop", {"timeout": 5}, None)
    assert api.read(f"/api/jobs/{updated['job_id']}")["website_id"] == updated["id"]
    assert api.call("PUT", path, {"name": "Shop"})["version"] == 2

    restored = api.call("POST", f"{path}/rollback", {"version": 1})
    assert (restored["version"], restored["config"], restored["cron_schedule"]) == (3, {"priority": 8}, "30 3 * * *")
    assert restored["next_run_time"]
    history = api.read(f"{path}/versions")["items"]
    assert [(each["version"], each["created_by"]) for each in history] == [(n, "LEXICON_API_TOKEN") for n in (1, 2, 3)]
    api.call("POST", f"{path}/rollback", {"version": 9}, 404)


def test_deleting_cancels_jobs_frees_the_name_and_keeps_the_history(api):
    path = f"/api/websites/{create(api)['id']}"
    job_id = api.call("POST", f"{path}/trigger", expect=202)["job_id"]
    assert api.call("DELETE", path)["status"] == "deleted"
    assert api.read(f"/api/jobs/{job_id}")["cancellation_reason"] == "its website was deleted"
    api.call("GET", path, expect=404)
    assert api.read("/api/websites") == {"items": [], "total": 0}
    assert api.read(f"{path}/versions")["total"] == 1
    create(api)


def test_data_that_another_website_shares_is_not_removed(api):
    path = f"/api/websites/{create(api)['id']}"
    create(api, name="Blog", base_url="https://shop.test/blog/")
    assert "shares the data" in api.call("DELETE", path, expect=409, delete_data=True)


def test_secrets_are_masked_and_survive_a_round_trip(api, database):
    website = create(api, config={"headers": {"X-Key": "hunter2", "Authorization": "Bearer ${ENV.SHOP_KEY}"}})
    path = f"/api/websites/{website['id']}"
    assert website["config"] == {"headers": {"x-key": "********", "authorization": "Bearer ${ENV.SHOP_KEY}"}}
    updated = api.put(path, json={"config": website["config"] | {"priority": 1}})
    refused = api.put(path, json={"config": {"headers": {"X-Key": "hunter2\n!"}}})
    assert (updated.status_code, refused.status_code) == (200, 422)
    assert (
        "hunter2" not in updated.text + refused.text + api.get(f"{path}/versions").text + api.get("/api/websites").text
    )
    assert database.read(websites.get, website["id"]).config["headers"]["x-key"] == "hunter2"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_mistakes_are_named(api):
    mistakes = [
        ({"cron_schedule": "61 * * * *"}, "not a cron schedule"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"name": " "}, "blank"),
        ({"base_url": "ftp://shop.test"}, "not a target"),
        ({"config": {"schedule": {"cron": "@daily"}}}, "not both"),
        (
            {"config": {"rate_limit": {"concurent": 1}}},
            "config.rate_limit.concurent: unknown key; did you mean concurrent",
        ),
        ({"config": {"headers": {"X": "${ENV.LEXICON_DATABASE_URL}"}}}, "not in api.allowed_env"),
        ({"config": {"headers": {"X": "********"}}}, "the mask"),
        ({"config": {"include": r"(a+)\1"}}, "not an RE2 pattern"),
        ({"config": {"exclude": ["a"] * 101}}, "up to 100 patterns"),
        (
            {"config": {"metadata": {"x": "//*[re:test('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', '(a+)+b')]"}}},
            "regular exp",
        ),
        ({"config": {"metadata": {"x": ["//node()[" * 40 + "1" + "]" * 40]}}}, "5 deep"),
    ]
    for fields, cause in mistakes:
        assert cause in create(api, 422, **fields)


@pytest.mark.parametrize("spelling", ["shop.test/blog", "http://SHOP.test/blog/index.html"])
def test_a_base_url_is_taken_in_any_spelling(api, spelling):
    api.call("POST", "/api/websites", {"name": "a", "base_url": "https://shop.test/blog/"}, 201)
    assert "base_url" in api.call("POST", "/api/websites", {"name": "b", "base_url": spelling}, 409)
    api.call("POST", "/api/websites", {"name": "c", "base_url": "shop.test"}, 201)


def test_a_schedule_of_null_in_the_config_ends_the_schedule(api):
    made = api.call("POST", "/api/websites", {"name": "a", "base_url": "shop.test", "cron_schedule": "@daily"}, 201)
    assert api.call("PUT", f"/api/websites/{made['id']}", {"config": {"schedule": None}})["next_run_time"] is None


def test_a_rate_too_small_to_count_with_is_refused(api):
    body = {"name": "a", "base_url": "shop.test", "config": {"rate_limit": {"requests_per_minute": 1e-320}}}
    assert "requests_per_minute" in api.call("POST", "/api/websites", body, 422)


def test_a_website_takes_the_settings_of_content(api):
    config = {"chunks": {"max_chars": 800}, "markdown": True, "pdf": True, "content_selector": ["main"]}
    path = f"/api/websites/{create(api, config=config)['id']}"
    assert api.read(path)["config"] == config
    assert api.call("PUT", path, {"config": {"chunks": True}})["config"] == {"chunks": True}
    assert "config.chunks: expected true, false, or keys" in api.call("PUT", path, {"config": {"chunks": 800}}, 422)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_website_takes_the_settings_of_changes_and_products_but_no_watches(api):
    config = {"products": True, "structured_data": True, "ignore_changes": [r"^\d+ views"], "refresh": "adaptive"}
    path = f"/api/websites/{create(api, config=config)['id']}"
    assert api.read(path)["config"] == config
    mistakes = [
        ({"refresh": "often"}, "config.refresh: expected 'lastmod' or 'adaptive'"),
        ({"ignore_changes": [r"(a+)\1"]}, "not an RE2 pattern"),
        ({"watches": [{"name": "a", "webhook_url": "https://hook.test/hunter2"}]}, "only at the top of lexicon.yaml"),
        ({"extractors": ["my_rules:rating"]}, "only in lexicon.yaml, and not through the API"),
    ]
    for config, cause in mistakes:
        for error in (
            api.call("PUT", path, {"config": config}, 422),
            api.call("POST", "/api/jobs/seed", {"seed_url": "shop.test", "config": config}, 422),
        ):
            assert cause in error
            assert "hunter2" not in error


def test_a_config_takes_rules_with_a_type(api):
    config = {"metadata": {"price": {"selector": [".price"], "type": "number"}}}
    assert create(api, config=config)["config"] == config
    misspelt = {"metadata": {"price": {"selector": ".price", "tpye": "number"}}}
    assert "config.metadata.price.tpye: unknown key; did you mean type?" in create(api, 422, config=misspelt)
    costly = {"metadata": {"price": {"selector": ["//a[re:test(., 'x')]"], "type": "number"}}}
    assert "no regular expression" in create(api, 422, config=costly)
