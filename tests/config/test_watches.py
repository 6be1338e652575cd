import pytest

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.watches import KINDS
from lexicon_pipelines.store.states import ChangeKind

WATCH = "name: a, webhook_url: 'https://chat.example/s3cret'"


def load(tmp_path, watches):
    (file := tmp_path / "lexicon.yaml").write_text(f"watches: {watches}")
    return load_config(file)


@pytest.mark.parametrize(
    ("watches", "problem"),
    [
        (f"[{{{WATCH}}}, {{{WATCH}}}]", "watches: two watches are named 'a'"),
        (f"[{{{WATCH}, kinds: [change]}}]", "watches[0].kinds[0]: unknown kind; did you mean changed?"),
        (f"[{{{WATCH}, fields: [price]}}]", "watches[0].fields[0]: unknown field; did you mean product.price?"),
        (f"[{{{WATCH}, fields: [stock]}}]", "and fields.NAME for a rule under `metadata`"),
        (f"[{{{WATCH}, fields: [title], kinds: [new]}}]", "watches[0]: only `changed` and `reextracted` have a field"),
        (f"[{{{WATCH}, domains: ['*.shop.example']}}]", "watches[0].domains[0]: not a target"),
        (f"[{{{WATCH}, paths: ['(']}}]", "watches[0].paths[0]: '(' is not a regular expression"),
        (f"[{{{WATCH}, field: [title]}}]", "watches[0].field: unknown key; did you mean fields?"),
        (f"{{{WATCH}}}", "watches: expected a list"),
        ("['https://chat.example/s3cret']", "expected keys and values, as in `- {name: prices, webhook_url:"),
        ("[{name: a, url: 'https://chat.example/s3cret'}]", "watches[0].url: unknown key; did you mean webhook_url?"),
        ("[{name: a, webhook_url:https://chat.example/s3cret}]", "watches[0].webhook_url…: unknown key"),
        ("[{name: a, webhook_url: chat.example/s3cret}]", "watches[0].webhook_url: expected an http or https URL"),
        ("[{name: ' ', webhook_url: '${ENV.HOOK}'}]", "watches[0].name: expected one line of text"),
    ],
)
def test_a_mistake_is_named_without_the_url(tmp_path, watches, problem):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, watches)
    assert problem in str(raised.value)
    assert "s3cret" not in str(raised.value)


def test_domains_are_written_as_targets_are(tmp_path):
    config = load(tmp_path, f"[{{{WATCH}, domains: ['https://WWW.Shop.example/', bücher.example, 'a.example:8080']}}]")
    keys = [
        "shop.example",
        "www.shop.example",
        "xn--bcher-kva.example",
        "a.example_8080",
        "a.example",
        "m.shop.example",
    ]
    assert [config.settings.watches[0].covers_site(key) for key in keys] == [True] * 4 + [False] * 2
    assert "s3cret" not in repr(config)


def test_a_watch_can_name_every_kind():
    assert set(KINDS) == set(ChangeKind)
