"""Seed jobs, from the request to the rows."""

import os
from dataclasses import replace

import pytest
from sqlalchemy import select

from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.config.untrusted import MASK
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import Base
from tests.support.api import serving_api
from tests.support.articles import markup, paragraphs
from tests.support.crawler import on_sqlite
from tests.support.in_process import JobRun
from tests.support.listings import LISTING, STORY, asked, listing
from tests.support.site import Reply, page

SECRET = "hush/hush+1"
API = {"allow_private_networks": True, "allowed_env": ["SHOP_KEY"]}
STEPS = {"steps": [LISTING, STORY]}


@pytest.fixture
def api(environment, database):
    with serving_api(environment, database, **API) as client:
        yield client


@pytest.fixture
def finish(api, lexicon, environment, database, caplog):
    """Run the job in place of the sensor and its run."""
    caplog.set_level("INFO", ROOT.name)
    lexicon.configure(api=API)
    os.environ["SHOP_KEY"] = SECRET

    def finish(accepted):
        database.write(jobs.assign, [job_id := accepted["job_id"]], job_id)
        configured = replace(environment, config_file=lexicon.folder / "lexicon.yaml")
        with Database.open(environment) as own:
            JobRun(configured, own, job_id).join()
        return api.read(f"/api/jobs/{job_id}")

    return finish


def seed(api, site, path="/l", expect=202, **body):
    return api.call("POST", "/api/jobs/seed", {"seed_url": site.url(path), **body}, expect)


def website(api, site, config):
    return api.call("POST", "/api/websites", {"name": "shop", "base_url": site.url("/l"), "config": config}, 201)


def test_inline_steps(api, finish, lexicon, site):
    site["/l?n=2"] = listing(site, [1, 2])
    story = STORY | {"fields": {"job": "${metadata.job_id}", "for": "${metadata.team}"}}
    config = {"steps": [LISTING | {"url": "?n=${variables.n}"}, story]}
    job = finish(seed(api, site, config=config, variables={"n": 2}, metadata={"team": "search"}))
    assert (job["status"], job["job_type"], job["seed_url"]) == ("completed", "seed", site.url("/l"))
    assert [(step["name"], step["count"]) for step in job["result"][site.key]["steps"]] == [
        ("listing", 2),
        ("story", 2),
    ]
    assert dict(lexicon.rows(site)["/s/1"]["fields"]) == {"job": job["id"], "for": "search"}
    assert {"listing", "story"} <= {line["step_name"] for line in api.read(f"/api/jobs/{job['id']}/logs")["items"]}


@on_sqlite
def test_a_website_runs_its_steps_and_lends_them_without_its_headers(api, finish, lexicon, site, new_site):
    other = new_site()
    site["/l"], other["/m"] = listing(site, [1]), listing(other, [2])
    shop = website(api, site, STEPS | {"headers": {"X-Key": "k"}})
    finish(api.call("POST", f"/api/websites/{shop['id']}/trigger", expect=202))
    finish(seed(api, other, "/m", website_id=shop["id"]))
    assert (list(lexicon.rows(site)), list(lexicon.rows(other))) == (["/s/1"], ["/s/2"])
    assert [{request.headers["x-key"] for request in each.requests} for each in (site, other)] == [{"k"}, {None}]


@on_sqlite
def test_a_missing_seed_fails_the_job_at_once(api, finish, site):
    job = finish(seed(api, site, config=STEPS))
    assert (job["status"], job["retry_count"], job["dead_at"]) == ("failed", 0, None)
    assert "HTTP 404" in job["error_message"]


def test_values_from_env_are_neither_logged_nor_stored(api, finish, database, lexicon, site, caplog):
    escaped = "hush%2Fhush%2B1"
    site[f"/l/{escaped}"] = listing(site, [1], f"<a rel=next href='/l2?k={escaped}'>")
    site[f"/l2?k={escaped}"] = Reply(status=500)
    site["/s/1"] = lambda request: page(f"Hello {request.headers['x-key']}")
    steps = [LISTING | {"url": "/l/${ENV.SHOP_KEY}"}, STORY | {"headers": {"X-Key": "${ENV.SHOP_KEY}"}}]
    assert finish(seed(api, site, config={"steps": steps}))["status"] == "completed"
    assert asked(site)[:2] == [f"/l/{escaped}", f"/l2?k={escaped}"]
    assert lexicon.rows(site)["/s/1"]["title"] == "Hello *ENV.SHOP_KEY*"
    stored = database.read(
        lambda connection: [connection.execute(select(t)).all() for t in Base.metadata.sorted_tables]
    )
    assert "/l2?k=*ENV.SHOP_KEY*" in caplog.text
    assert "hush" not in str([tuple(row) for rows in stored for row in rows]) + caplog.text


@on_sqlite
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 422, "either website_id or config"),
        ({"config": {}}, 422, "needs `steps`"),
        ({"website_id": "none"}, 404, "no website"),
        ({"config": {"steps": [STORY | {"body": {"k": "${ENV.HOME}"}}]}}, 422, "not in api.allowed_env"),
        ({"config": {"steps": [STORY | {"when": "${ENV.HOME} > 'm'"}]}}, 422, "not in api.allowed_env"),
        ({"config": {"steps": [STORY | {"url": "${ENV.SHOP_KEY}/x"}]}}, 422, "cannot begin with ENV"),
        ({"config": {"steps": [STORY | {"url": "/${variables.x}"}]}}, 422, "needs ${variables.x}"),
        ({"config": {"steps": [STORY | {"selectors": {"a": "//a[re:test(., 'a')]"}}]}}, 422, "regular expression"),
    ],
)
def test_a_wrong_request_makes_no_job(api, site, body, status, cause):
    assert cause in seed(api, site, expect=status, **body)
    assert api.read("/api/jobs")["total"] == 0


@on_sqlite
def test_a_steps_headers_are_masked_and_survive_an_edit(api, finish, site):
    site["/l"] = listing(site, [])
    shop = website(api, site, {"steps": [LISTING | {"headers": {"X-Key": "k"}}]})
    assert shop["config"]["steps"][0]["headers"] == {"x-key": MASK}
    finish(api.call("PUT", f"/api/websites/{shop['id']}", {"config": shop["config"] | {"timeout": 9}, "recrawl": True}))
    assert site.requests[-1].headers["x-key"] == "k"


@on_sqlite
def test_a_website_has_products_and_changes_and_the_operators_watches(api, finish, lexicon, site, new_site):
    hook = new_site()
    hook["/hunter2"] = Reply(status=503)
    lexicon.configure(api=API, watches=[{"name": "all", "webhook_url": hook.url("/hunter2")}])
    config = {"products": True, "structured_data": True, "content": True, "ignore_changes": r"^\d+ people"}
    body = {"name": "shop", "base_url": site.origin, "config": config | {"refresh": "adaptive", "max_age": 0}}
    path = f"/api/websites/{api.call('POST', '/api/websites', body, 201)['id']}/trigger"
    site.sitemap(["/kettle"])
    data = '{"@type": "Product", "name": "Kettle", "offers": {"@type": "Offer", "price": 9.5, "priceCurrency": "EUR"}}'
    for title, readers in (("Old", 17), ("New", 23)):
        text = markup([*paragraphs("kettles"), f"{readers} people are reading this page right now."])
        site["/kettle"] = page(title, f'<script type="application/ld+json">{data}</script>', text)
        assert finish(api.call("POST", path, expect=202))["status"] == "completed"

    [row], [offer], [change] = (
        api.read(f"/api/sites/{site.key}/{table}")["items"] for table in ("pages", "products", "changes")
    )
    assert ("23 people" in row["text"], "Kettle" in row["structured_data"], offer["price"]) == (True, True, 9.5)
    assert (change["field"], change["old"], change["new"]) == ("title", "Old", "New")
    [watch] = api.read("/api/sites")["items"][0]["watches"]
    assert (watch["name"], watch["undelivered"], watch["error"]) == ("all", 1, "HTTP 503")
    assert "hunter2" not in api.get("/api/sites").text
