import os
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.api import TOKEN, Client, serving_api
from tests.support.jobs import submit
from tests.support.servers import program

# The API gets a name, since Swagger UI can ask an online validator about any host but localhost.
LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP api.test 127.0.0.1, MAP * ~NOTFOUND"]
PAGE = Path(__file__).parents[2] / "docs" / "api.md"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_curl_examples_run(api):
    for name in ("curl", "jq"):
        program(name, name)
    script = "\n".join(re.findall(r"```bash\n(.*?)```", PAGE.read_text(), re.DOTALL))
    variables = os.environ | {"API": str(api.base_url), "TOKEN": TOKEN, "SITE": "https://example.test"}
    run = subprocess.run(["bash", "-euo", "pipefail", "-c", script], env=variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "submitted by LEXICON_API_TOKEN, for example.test\ncancelled\n" in run.stdout
    [website] = api.read("/api/websites")["items"]
    assert (website["version"], website["cron_schedule"]) == (3, "0 3 * * *")
    assert [job["status"] for job in api.read("/api/jobs")["items"]] == ["pending", "cancelled"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_docs_page_works_with_no_other_host(api, database, chromium):
    assert "//" not in api.get("/docs").text  # checked first, so that the browser is never sent elsewhere
    job_id, requested, statuses = submit(database), [], set()
    origin, paths = f"http://api.test:{api.port}", api.read("/openapi.json")["paths"]
    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY).new_page()
        tab.on("request", lambda request: requested.append(request.url))
        tab.on("response", lambda response: statuses.add(response.status))
        tab.goto(f"{origin}/docs")
        tab.get_by_role("button", name="Authorize", exact=True).click()
        tab.locator(".modal-ux input").fill(TOKEN)
        tab.locator(".modal-ux .authorize").click()
        tab.locator(".modal-ux .btn-done").click()
        shown = {each.get_attribute("data-path") for each in tab.locator(".opblock-summary-path").all()}
        tab.locator('.opblock-get [data-path="/api/jobs"]').click()
        tab.get_by_role("button", name="Try it out").click()
        tab.get_by_role("button", name="Execute").click()
        answer = tab.locator(".live-responses-table .highlight-code").inner_text()
    assert shown == paths.keys()
    assert job_id in answer
    assert statuses == {200}
    assert [url for url in requested if not url.startswith((f"{origin}/", "data:"))] == []


@pytest.mark.server
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_only_the_files_of_the_docs_page_need_no_token_and_are_not_throttled(environment, database):
    with serving_api(environment, database, requests_per_second=0.01) as api, Client(api.port, None) as stranger:
        files = re.findall(r'(?:src|href)="(/[^"]*)"', stranger.get("/docs").text)
        assert [stranger.get(file).status_code for file in files] == [200, 200, 200]
        stranger.call("POST", files[0], expect=429)
        stranger.call("GET", "/docs/static/other.js", expect=429)
