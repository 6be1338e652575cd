import json
import re
import signal

import yaml
from dagster import DagsterInstance, build_sensor_context

from lexicon_pipelines.defs.sensors import housekeeping
from tests.support.installation import PROJECT
from tests.support.site import Reply, page
from tests.support.waiting import until

GUIDE = (PROJECT / "docs" / "watches.md").read_text()


def example(language, site):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1].replace("shop.example", site.key)


def kettle(price):
    product = {"@type": "Product", "name": "Kettle", "sku": "K1", "offers": {"price": price, "priceCurrency": "EUR"}}
    return page("Kettle", head=f'<script type="application/ld+json">{json.dumps(product)}</script>')


def test_the_guide_leads_to_a_message_and_a_history_despite_a_kill_and_an_outage(lexicon, site, new_site, monkeypatch):
    hook = new_site()
    lexicon.configure(**yaml.safe_load(example("yaml", site)))
    monkeypatch.setenv("HOOK", hook.url("/s3cret"))
    site.sitemap(["/p/kettle"])
    site["/p/kettle"] = kettle("39.90")
    lexicon.run("crawl", site.origin)

    site["/p/kettle"], hook["/s3cret"] = kettle("34.90"), [Reply(delay=60), Reply(status=503)]
    killed = lexicon.start("crawl", site.origin)
    until(lambda: hook.requests)
    killed.signal(signal.SIGKILL)
    killed.wait(-signal.SIGKILL)
    assert lexicon.run("crawl", site.origin).stderr.count("did not get its changes (HTTP 503)") == 1
    [left] = lexicon.run("status", "--json").json["sites"][site.key]["watches"]
    assert left.pop("failing_since")
    assert left == {"name": "prices", "undelivered": 1, "error": "HTTP 503"}
    shown = lexicon.run("status").stdout
    assert re.search(r"the watch 'prices' has 1 undelivered change\(s\); failing since .*: HTTP 503", shown)

    hook["/s3cret"] = Reply()
    with DagsterInstance.ephemeral() as instance:
        context = build_sensor_context(instance)
        until(lambda: "Sent 1 change(s) to watches." in housekeeping(context).skip_message)
    assert {json.loads(request.body)["text"] + "\n" for request in hook.requests} == {example("text", site)}
    assert not [file for file in lexicon.folder.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]

    exec(example("python", site).partition("prices.plot(")[0], names := {})  # matplotlib is no dependency
    assert (list(names["prices"]), names["prices"].index.is_monotonic_increasing) == ([39.9, 34.9], True)
