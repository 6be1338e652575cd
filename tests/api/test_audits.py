from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import jobs
from tests.support.api import serving_api
from tests.support.crawler import on_sqlite
from tests.support.in_process import JobRun
from tests.support.site import page

pytestmark = on_sqlite


def test_an_audit_has_a_crawl_of_its_own_and_leaves_the_website_as_it_was(lexicon, database, site, new_site):
    def run(*job_ids):
        database.write(jobs.assign, job_ids, job_ids[0])
        JobRun(Environment.read(), database, job_ids[0]).join()
        return [api.read(f"/api/jobs/{job_id}") for job_id in job_ids]

    def start(path, **body):
        return api.call("POST", path, {"domain": site.origin, **body}, expect=202)["job_id"]

    other = new_site()
    site.fill(1)
    site["/"] = page("Home", body=f'<a href="/p/0">a</a> <a href="{other.url("/gone")}">b</a>')
    lexicon.configure(api={"allow_private_networks": True})
    with serving_api(Environment.read(), database, allow_private_networks=True) as api:
        definition = {"name": "Shop", "base_url": site.origin, "cron_schedule": "@yearly"}
        website = api.call("POST", "/api/websites", definition | {"config": {"audit": {"ignore": "h1_missing"}}}, 201)
        run(start("/api/v3/sitemap/scan"))
        assert "has not been audited" in api.read(f"/api/audits/{site.key}/report", expect=404)

        plain, audit = run(start("/api/v3/sitemap/scan", crawl=True), start("/api/audits", check_external=True))
        found = audit["result"][site.key]
        assert (plain["status"], plain["result"][site.key]["audit"]) == ("completed", None)
        assert (audit["status"], audit["job_type"], found["findings"]["broken_link"]) == ("completed", "audit", 1)
        assert found["audit"]["errors"] == {"total": 1, "new": 0, "fixed": 0}
        assert not found["findings"].get("h1_missing")

        report = api.get(found["audit"]["report"])
        assert report.headers["content-type"] == "text/html; charset=utf-8"
        assert "Broken links" in report.text
        after = api.read(f"/api/websites/{website['id']}")
        assert after | {"statistics": None} == website | {"statistics": None}


def test_an_audit_takes_what_a_scan_takes(api, database):
    job_id = api.call("POST", "/api/audits", {"domain": "a.test", "crawl": False, "priority": 7}, expect=202)["job_id"]
    job = database.read(jobs.get, job_id)
    assert (job.fetches_pages, job.priority) == (True, 7)
    assert "private" in api.call("POST", "/api/audits", {"domain": "intranet.test"}, expect=422)
    assert "has not been crawled" in api.read("/api/audits/a.test/report", expect=404)
