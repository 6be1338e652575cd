from textwrap import dedent, indent

import pytest

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.loading import load_config

TYPE = "type: lexicon_pipelines.LexiconComponent\n"
OTHER = "type: dagster.PythonScriptComponent\nattributes: {path: '{{ unknown }}'}\n"


def component(attributes):
    return f"{TYPE}attributes:\n{indent(dedent(attributes), '  ')}\n"


@pytest.fixture
def read(tmp_path):
    def save_and_load(text):
        (tmp_path / "defs").mkdir(exist_ok=True)
        (tmp_path / "defs/defs.yaml").write_text(text)
        return load_config(tmp_path / "defs/defs.yaml")

    return save_and_load


def test_the_attributes_mean_what_they_do_in_lexicon_yaml(read, load):
    text = """
        defaults:
          include: '^/a{2,3}/[{#]'
          headers: {Accept-Language: no, X-Id: 007, Authorization: 'Bearer ${ENV.TOKEN}'}
          retry: {classes: {403: retryable}}
          variables: {body: '{"a": {"b": 1}}'}
          steps: [{name: list, type: crawl, url: '/find?q=${variables.body}', selectors: {links: a}}]
        workers:
        domains:
          example.com:
    """
    config, plain = read(component(text)), load(text)
    assert (config.settings, config.sites) == (plain.settings, plain.sites)
    assert config.settings.defaults.headers["x-id"] == "007"
    assert read(dedent(text)).settings == plain.settings  # an ordinary config that has this name


def test_templates_are_filled_in(read, monkeypatch, tmp_path):
    monkeypatch.setenv("SITE", "example.com")
    monkeypatch.setenv("DEPTH", "2")
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "sites.txt").write_text("listed.example\n")
    text = """
        targets_file: '{{ context.project_root }}/sites.txt'
        domains:
          '{{ env.SITE }}':
            follow_links: '{{ env.DEPTH }}'
            timeout: "{{ env('UNSET', 7) }}"
            render: "{{ env.UNSET or 'true' }}"
            include: ["^/{{ env('DEPTH') }}/[{#]x{2}", "{{ '{{' }}"]
    """
    config = read(component(text))
    site = config.settings.for_site("example.com")
    assert list(config.sites) == ["example.com", "listed.example"]
    assert (site.follow_links, site.timeout, site.render, site.include) == (2, 7, True, ("^/2/[{#]x{2}", "{{"))


def test_a_secret_stays_a_reference(read, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    text = """
        defaults: {headers: {Authorization: 'Bearer {{ env.SECRET }}'}}
        jobs: {webhook_url: "{{ env('SECRET') }}"}
    """
    settings = read(component(text)).settings
    assert settings.defaults.headers == {"authorization": "Bearer ${ENV.SECRET}"}
    assert settings.jobs.webhook_url == "${ENV.SECRET}"


def test_other_components_may_share_the_file(read):
    assert list(read(f"{OTHER}---\n{component('domains: {a.example: }')}---\n").sites) == ["a.example"]


def test_aliases_do_not_multiply_the_work(read):
    lists = "".join(f"\n  - &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]" for n in range(1, 40))
    with pytest.raises(ConfigError, match="spare: unknown key"):
        read(component(f"spare:\n  - &a0 [x]{lists}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (component("defaults: {timout: 5}"), "defaults.timout: unknown key; did you mean timeout?"),
        (component("defaults: {timeout: '{{ env.UNSET }}'}"), "defaults.timeout: the environment variable UNSET is"),
        (component("defaults: {include: ['{{.*}}']}"), "defaults.include: unexpected '.'; a template here knows"),
        (component("targets_file: '{{ mine }}'"), "targets_file: 'mine' is undefined; a template here knows"),
        (component("domains: {a.example: , \"{{ 'a.example' }}\": }"), "domains.a.example is set twice"),
        (component("workers: &self [*self]"), "not valid YAML"),
        (f"{TYPE}domains: {{a.example: }}", "domains: unknown key; settings belong under `attributes`"),
        (f"{TYPE}---\n{TYPE}", "a Dagster project can have only one LexiconComponent"),
        (f"{OTHER}---\n{OTHER}", "no document has the type LexiconComponent"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(ConfigError) as raised:
        read(text)
    assert f"defs.yaml: {message}" in str(raised.value)
