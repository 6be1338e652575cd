from pathlib import Path
from types import SimpleNamespace

import pytest

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import PLAN_FORMAT, CrawlOptions
from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, Origin, resolve_plan
from lexicon_pipelines.store.states import Outcome

WEBSITE = SimpleNamespace(id="shop", base_url="https://a.test/shop/", config={"priority": 9})
WORKFLOW = {"steps": [{"name": "page", "type": "scrape"}]}


def resolve(targets=("a.test",), last=None, outcome=Outcome.COMPLETED, websites=(), **request):
    known = KnownSite(last and SimpleNamespace(plan=last, outcome=outcome), websites)
    request = CrawlRequest(targets={"a.test": targets}, **request)
    return resolve_plan("a.test", request, known, Environment.read(), load_config)


def write(text, name="lexicon.yaml"):
    Path(name).write_text(text)
    return Path(name).absolute()


def test_a_request_that_names_no_origin_is_kept_to_public_addresses():
    assert resolve().public_only
    assert not resolve(origin=Origin.OPERATOR).public_only
    assert not resolve(origin=Origin.SCHEDULE).public_only
    write("api: {allow_private_networks: true}")
    assert not resolve().public_only


@pytest.mark.parametrize(
    ("request_keys", "expected"),
    [
        ({"origin": Origin.OPERATOR}, (("a.test/",), 2, False)),
        ({"origin": Origin.SCHEDULE}, ((WEBSITE.base_url,), 9, True)),
        ({"origin": Origin.API}, ((WEBSITE.base_url,), 9, True)),
        ({"origin": Origin.OPERATOR, "targets": ()}, ((WEBSITE.base_url,), 9, True)),
    ],
)
def test_a_website_wins_over_the_config_unless_the_operator_names_a_target(request_keys, expected):
    write("domains: {a.test: {priority: 2}}")
    plan = resolve(websites=[WEBSITE], **request_keys)
    assert (plan.targets, plan.settings.priority, plan.is_untrusted) == expected
    assert plan.public_only == plan.is_untrusted


def test_a_job_whose_website_is_gone_has_no_plan():
    with pytest.raises(ConfigError, match="its website has been deleted"):
        resolve(website_id="another", websites=[WEBSITE])


@pytest.mark.parametrize("override", ["nothing", "config_file", "workflow"])
def test_a_target_from_the_api_stays_guarded_when_the_operator_crawls_its_partition(override):
    request = {
        "nothing": {},
        "config_file": {"config_file": write("defaults: {priority: 1}", "other.yaml")},
        "workflow": {"options": CrawlOptions(workflow=WORKFLOW)},
    }[override]
    assert resolve((), last=resolve(), origin=Origin.OPERATOR, **request).public_only


def test_naming_the_site_in_a_config_lifts_the_guard():
    last, other = resolve(), write("domains: {a.test: {}}", "other.yaml")
    assert not resolve((), last=last, origin=Origin.OPERATOR, config_file=other).public_only
    write("domains: {a.test: {}}")
    assert not resolve((), last=last, origin=Origin.OPERATOR).public_only


def test_a_retry_keeps_the_one_off_options_and_a_refresh_drops_them():
    last = resolve(origin=Origin.OPERATOR, options=CrawlOptions(max_pages=3, include=("^/blog",)))
    assert resolve((), last=last, outcome=None).options == last.options
    assert resolve((), last=last).options == CrawlOptions(include=("^/blog",))


def test_a_stored_plan_stands_in_for_a_config_that_is_missing():
    rest = "workers: [{name: blog, url_patterns: ^/blog}], metadata_rules: {^/p: {price: b}}, history_retention: 5"
    file = write(f"{{domains: {{a.test: {{priority: 2}}}}, {rest}}}", "other.yaml")
    last = resolve(origin=Origin.OPERATOR, config_file=file)
    file.unlink()
    assert resolve((), last=last, outcome=None) == last


def test_the_stored_plan_of_a_missing_config_stays_guarded():
    file = write("defaults: {priority: 1}", "other.yaml")
    last = resolve(config_file=file)
    file.unlink()
    write("domains: {a.test: {}}")
    assert resolve((), last=last, outcome=None).public_only


def test_only_the_ids_that_a_step_reads_are_in_a_plan():
    steps = [{"name": "page", "type": "scrape", "fields": {"job": "${metadata.job_id}"}}]
    assert resolve(options=CrawlOptions(workflow=WORKFLOW), job_id="7").options.metadata == {}
    assert resolve(options=CrawlOptions(workflow={"steps": steps}), job_id="7").options.metadata == {"job_id": "7"}


class History:
    """Plans one site's crawls in turn, each from the stored plan of the one before."""

    def __init__(self, websites=()):
        self.known = KnownSite(None, websites)

    def plan(self, *targets, origin=Origin.OPERATOR, **request):
        request = CrawlRequest(targets={"a.test": targets}, origin=origin, **request)
        return resolve_plan("a.test", request, self.known, Environment.read(), load_config)

    def crawl(self, *targets, outcome=Outcome.COMPLETED, is_found=True, **request):
        plan = self.plan(*targets, **request)
        stored = SimpleNamespace(plan=PLAN_FORMAT.load(PLAN_FORMAT.dump(plan)), outcome=outcome, scope=is_found)
        self.known = KnownSite(stored, self.known.websites)
        return plan

    def launch(self, *targets, **request):
        return self.crawl(*targets, is_one_off=True, **request)

    def next_plan(self):
        return PLAN_FORMAT.dump(self.plan(is_one_off=True))


def site_from(source):
    history = History([WEBSITE] if source == "website" else ())
    asked = {"options": CrawlOptions(exclude=("^/tag",), max_pages=7), "output": Path("rows").absolute()}
    if source.startswith("config"):
        write("domains: {a.test: {url: 'http://a.test/news/', content: true}}")
    if "command" in source:
        own = write("defaults: {store_html: true}", "own.yaml")
        history.crawl(
            "a.test/blog/", config_file=own, outcome=None if "stopped" in source else Outcome.COMPLETED, **asked
        )
    elif source == "scan":
        history.crawl("a.test/", origin=Origin.API)
    elif source == "seed job":
        history.crawl("a.test/list", origin=Origin.API, options=CrawlOptions(workflow=WORKFLOW))
    elif source == "launchpad":
        history.launch("http://a.test/sitemap.xml")
    return history


@pytest.mark.parametrize("outcome", [Outcome.COMPLETED, Outcome.FAILED, None])
@pytest.mark.parametrize(
    "source",
    [
        "config",
        "config and command",
        "config and stopped command",
        "command",
        "stopped command",
        "website",
        "scan",
        "seed job",
        "launchpad",
    ],
)
def test_one_off_crawls_leave_the_usual_one_as_it_was(source, outcome):
    history = site_from(source)
    usual = history.next_plan()
    other = write("defaults: {render: true, content: false, store_html: false}", "other.yaml")
    options = CrawlOptions(include=("x",), since="2020-01-01", max_pages=1, full=True, warm=True, variables={"a": "b"})
    for targets, request in [
        ((), {"config_file": write("defaults: {priority: 3}", "third.yaml")}),
        ((), {"options": options}),
        ((), {"cleared": ["exclude"], "output": Path("elsewhere").absolute()}),
        ((), {"config_file": other}),
        ((), {"options": CrawlOptions(workflow=WORKFLOW | {"metadata": {"price": "b"}})}),
        (("http://a.test/other/",), {}),
        (("http://a.test/other/",), {"config_file": other, "options": options}),
    ]:
        plan = history.launch(*targets, outcome=outcome, **request)
        assert history.next_plan() == usual
        assert history.plan(*targets, is_one_off=True, **request).fingerprint == plan.fingerprint  # its retry
        assert not (plan.usual or {}).get("usual")


def test_a_new_site_takes_the_first_target_at_which_it_is_found():
    history, narrow = History(), {"options": CrawlOptions(include=("x",)), "output": Path("elsewhere").absolute()}
    history.launch(outcome=Outcome.FAILED, is_found=False)
    history.launch("http://a.test/typo.xml", outcome=Outcome.FAILED, is_found=False, **narrow)
    assert history.launch(outcome=Outcome.FAILED, is_found=False).targets == ("http://a.test/typo.xml",)
    history.launch("http://a.test/map.xml", outcome=None, **narrow)
    history.launch("http://a.test/blog/")
    plan = history.launch()
    assert (plan.targets, plan.options) == (("http://a.test/map.xml",), CrawlOptions())
    assert plan.output == Environment.read().output


@pytest.mark.parametrize("broken", ["domains: [", "defaults: {headers: {A: '${ENV.NOT_SET}'}}"])
def test_a_one_off_with_its_own_config_does_not_need_the_usual_one(broken):
    history, other = History(), write("defaults: {priority: 3}", "other.yaml")
    write(broken)
    for target in ("http://a.test/", "http://a.test/blog/"):
        assert history.launch(target, config_file=other).settings.priority == 3
    write("{}")
    plan = history.launch()
    assert (plan.targets, plan.config_file.name) == (("http://a.test/",), "lexicon.yaml")


def test_a_failed_command_that_is_executed_again_is_no_longer_retried():
    history, options = History(), CrawlOptions(include=("x",), full=True)
    history.crawl("a.test/", options=options, outcome=Outcome.FAILED)
    history.launch("a.test/", options=options)
    assert history.launch().options == CrawlOptions(include=("x",))


def test_what_a_one_off_extracted_by_the_usual_config_is_kept():
    history, file = History(), write("domains: {a.test: {content: true}}")
    history.launch(options=CrawlOptions(max_pages=5))
    file.unlink()
    assert history.crawl("a.test/").kept == {"content": str(file)}
