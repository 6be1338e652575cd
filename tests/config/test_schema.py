import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft7Validator

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli import lexicon
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.settings import Retry, Settings, SiteSettings, WorkerType

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "lexicon.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)


def test_the_file_is_what_the_command_prints():
    printed = CliRunner().invoke(lexicon, ["schema"], catch_exceptions=False).stdout
    assert json.loads(printed) == SCHEMA, "run: lexicon schema > lexicon.schema.json"
    Draft7Validator.check_schema(SCHEMA)


def test_every_key_has_a_description_and_a_default():
    blocks = [each.get("anyOf", [each])[0] for each in (SCHEMA, *SCHEMA["$defs"].values())]
    keys = [(block, name, key) for block in blocks for name, key in block.get("properties", {}).items()]
    assert len(keys) > 100
    assert [name for _, name, key in keys if not key.get("description")] == []
    assert [name for block, name, key in keys if "default" not in key and name not in block["required"]] == []


def examples():
    """Yield each config and workflow in the repository, as a config."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    texts = [(page, text) for page in pages for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    folders = "examples", "tests/releases", "lexicon_pipelines/demo"
    texts += [(file, file.read_text()) for folder in folders for file in (ROOT / folder).rglob("*.yaml")]
    for file, text in texts:
        for document in yaml.safe_load_all(text):
            if not isinstance(document, dict) or "runs-on" in text:  # GitHub Actions has `jobs` too
                continue
            if "attributes" in document:
                yield file, document["attributes"]
            elif document.keys() & Settings.model_fields:
                yield file, document
            elif document.keys() & SiteSettings.model_fields:
                yield file, {"defaults": document}


def test_it_accepts_every_example():
    found = list(examples())
    assert len(found) > 20
    assert [(file.name, error.message) for file, config in found for error in VALIDATOR.iter_errors(config)] == []


def verdicts(text):
    Path("lexicon.yaml").write_text(text)
    try:
        is_loaded = bool(load_config(Path("lexicon.yaml")))
    except ConfigError:
        is_loaded = False
    return is_loaded, VALIDATOR.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{defaults: , workers: , domains: , watches: , metadata_rules: , api: , run_retention: }",
        "domains: {a.test: , b.test: {}, staging: {url: 'http://b.test:81', schedule: }}",
        "defaults: {rate_limit: , headers: , include: , metadata: , audit: , steps: , content_selector: }",
        "defaults: {rate_limit: {requests_per_minute: null}, retry: {classes: {403: retryable}}}",
        "defaults: {timeout: '0.5', max_age: 1e6, priority: '7', max_linked_pages: 10_000, content: 'yes', pdf: 1}",
        "defaults: {include: ^/a, exclude: [404, b], headers: {X-Id: 7, X-Key: '${ENV.KEY}'}, extractors: 'a.b:c'}",
        "defaults: {metadata: {a: .a, b: [.a, .b], c: {selector: .c, type: number, all: true}}}",
        "{defaults: {chunks: true}, domains: {a.test: {chunks: {max_chars: 500}}}}",
        "defaults: {audit: {ignore: orphan}}",
        "defaults: {audit: {ignore: [orphan, {check: h1_missing, paths: ^/a}]}}",
        "defaults: {variables: {a: 1, b: , c: [x], d: {type: integer, default: 2}}}",
        "defaults: {steps: [{name: café, type: scrape, http_method: post, pagination: }]}",
        "watches: [{name: a, webhook_url: '${ENV.HOOK}', kinds: changed, domains: a.test}]",
    ],
)
def test_it_accepts_what_lexicon_does(text):
    assert verdicts(text) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "default: {}",
        "domains: {a.test: {priorty: 1}}",
        "defaults: {url: a.test}",
        "defaults: {rate_limit: 60}",
        "defaults: {rate_limit: {rpm: 60}}",
        "defaults: {rate_limit: {concurrent: 0}}",
        "defaults: {priority: 11}",
        "defaults: {timeout: 30s}",
        "defaults: {timeout: 0}",
        "defaults: {timeout: }",
        "defaults: {content: maybe}",
        "defaults: {chunks: }",
        "defaults: {chunks: {max_chars: 99}}",
        "defaults: {metadata: {a: {selector: .a, typ: url}}}",
        "defaults: {audit: {ignore: orfan}}",
        "defaults: {variables: {a: {defualt: 1}}}",
        "defaults: {steps: [{name: a}]}",
        "workers: [{name: a, batch_size: 10001}]",
    ],
)
def test_it_rejects_what_lexicon_does(text):
    assert verdicts(text) == (False, False)


@pytest.mark.parametrize(
    ("heading", "model"),
    [("Top-level keys", Settings), ("Site settings", SiteSettings), ("Retries", Retry), ("Workers", WorkerType)],
)
def test_the_manual_has_every_key_with_its_default(heading, model):
    section = (ROOT / "docs/config.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    actual = model.model_construct(name="required")
    documented = set()
    for row in table.splitlines()[2:]:
        names, cell = (cell.strip() for cell in row.split("|")[1:3])
        written = yaml.safe_load(re.sub(r" \(.*\)|[`,]", "", cell)) if cell else "nothing"
        for name in re.findall(r"`(.+?)`", names):
            block, _, entry = name.partition(".")
            default = getattr(getattr(actual, block), entry) if entry else getattr(actual, block)
            documented.add(block)
            if written == "nothing":  # a block with its own defaults, or an empty one
                assert hasattr(default, "model_dump") or default in (None, (), {}), name
            else:
                assert written == (list(default) if isinstance(default, tuple) else default), name
    assert documented == model.model_fields.keys()
