import re

import httpx
import pytest
from click.testing import CliRunner

from lexicon_pipelines import demo as sample
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.demo import demo


def run(*arguments):
    return CliRunner().invoke(demo, list(map(str, arguments)), catch_exceptions=False).stderr


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("signal.pause", lambda: None)


def test_another_port_stands_in_for_the_usual_one_but_not_for_a_chosen_one(site, monkeypatch, no_waiting):
    monkeypatch.setattr(sample, "USUAL_PORT", site.port)
    said = run("--serve")
    port = re.search(r"at http://127.0.0.1:(\d+)", said)[1]
    assert f"port {site.port} is taken, so write {port} in its place" in said
    with pytest.raises(ConfigError, match=f"cannot serve on port {site.port}: Address already in use"):
        run("--serve", "--port", site.port)


def test_serving_names_the_proxy_variables_that_are_in_the_way(site, monkeypatch, no_waiting):
    assert "proxy" not in run("--serve", "--port", 0)
    monkeypatch.setenv("ALL_PROXY", site.origin)
    monkeypatch.setenv("http_proxy", site.origin)
    assert "run: unset ALL_PROXY http_proxy\n" in run("--serve", "--port", 0)


def test_an_update_goes_past_a_proxy_and_is_not_hidden_by_a_validator(site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.origin)
    later = {"If-Modified-Since": "Fri, 01 Jan 2100 00:00:00 GMT"}
    with sample.serving_sample_site(0) as served, httpx.Client(trust_env=False, headers=later) as client:
        assert client.post(served.origin).status_code == 405
        assert "14.50" in client.get(f"{served.origin}/shop/trowel.html").text
        run("--update", "--port", served.server_port)
        assert "12.90" in client.get(f"{served.origin}/shop/trowel.html").text
    assert site.requests == []


def test_an_update_says_when_something_else_has_the_port(site):
    with pytest.raises(ConfigError, match=f"the sample site is not on port {site.port}; start"):
        run("--update", "--port", site.port)


def test_only_one_mode_is_taken():
    with pytest.raises(ConfigError, match="only one of"):
        run("--serve", "--audit")
