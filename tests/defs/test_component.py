import json
import os

import dagster as dg
import pytest
import yaml
from dagster.components.testing import create_defs_folder_sandbox
from jsonschema import Draft202012Validator

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.component import LexiconComponent
from lexicon_pipelines.defs.instance import domains
from lexicon_pipelines.store import sitemap_queue
from lexicon_pipelines.store.database import Database
from tests.support.installation import PROGRAMS, QUICK
from tests.support.jobs import submit
from tests.support.site import Reply, page

TYPE = "lexicon_pipelines.LexiconComponent"
DOWNSTREAM = """
import dagster as dg
from lexicon_pipelines.definitions import LexiconResource, domains

@dg.asset(deps=["domain_segments"], partitions_def=domains)
def words(context: dg.AssetExecutionContext, lexicon: LexiconResource) -> None:
    with open("words.txt", "w") as file:
        print(*sorted(fields["word"] for fields in lexicon.read_pages(context.partition_key).fields), file=file)
"""


@pytest.fixture
def project():
    with create_defs_folder_sandbox() as sandbox:
        yield sandbox


def add(project, name="web", **attributes):
    contents = {"type": TYPE, "attributes": attributes} if attributes else None
    return project.scaffold_component(LexiconComponent, defs_path=name, defs_yaml_contents=contents) / "defs.yaml"


def definitions(project, **own):
    with project.build_all_defs() as built:
        return dg.Definitions.merge(built, dg.Definitions(**own))


def test_dg_adds_it_to_a_new_project_and_crawls(lexicon, site, tmp_path):
    site.sitemap(["/a", "/b", "/other"])
    for word in "ab":
        site[f"/{word}"] = page(word, body=f"<b>{word}{word}</b>")
    (tmp_path / "dg-settings.toml").write_text("[cli.telemetry]\nenabled = false\n")
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    root = tmp_path / "shop"
    lexicon.variables |= {
        "DG_CLI_CONFIG": str(tmp_path / "dg-settings.toml"),
        "DAGSTER_HOME": str(tmp_path),
        "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(root / "src"),
        "PATTERN": "^/[ab]$",
    }
    lexicon.run("project", "shop", "--no-uv-sync", program="create-dagster")
    lexicon.run("scaffold", "defs", TYPE, "web", program="dg", cwd=root)

    folder = root / "src/shop/defs"
    (folder / "words.py").write_text(DOWNSTREAM)
    (folder / "executor.py").write_text("import dagster as dg\ndefs = dg.Definitions(executor=dg.in_process_executor)")
    (folder / "web/sites.txt").write_text(site.origin)
    (folder / "web/mine.py").write_text("def word(page):\n    return {'word': page.html.split('b>')[1][:2]}\n")
    document = yaml.safe_load((folder / "web/defs.yaml").read_text())
    document["attributes"]["defaults"] |= QUICK | {"include": "{{ env.PATTERN }}", "extractors": ["mine:word"]}
    document["attributes"]["targets_file"] = "sites.txt"
    (folder / "web/defs.yaml").write_text(yaml.safe_dump(document))

    lexicon.run("launch", "--assets", "*", "--partition", site.key, program="dg", cwd=root)
    assert sorted(lexicon.rows(site, output=root / ".lexicon/output")) == ["/a", "/b"]
    assert (root / "words.txt").read_text() == "aa bb\n"


def test_the_scaffolded_file_is_valid_with_and_without_its_example(project):
    file = add(project)
    assert schema_errors(yaml.safe_dump(yaml.safe_load(file.read_text())["attributes"])) == []
    dg.Definitions.validate_loadable(definitions(project))
    file.write_text(file.read_text().replace("    # ", "    "))
    assert "example.com" in yaml.safe_load(file.read_text())["attributes"]["domains"]
    built = definitions(project)
    assert built.resources["lexicon"].config_file == str(file)
    assert {each.default_status.value for each in (*built.sensors, *built.schedules)} == {"RUNNING"}


def test_a_mistake_fails_the_load_by_its_name(project):
    add(project, defaults={"timout": 5})
    with pytest.raises(Exception, match="web") as raised:
        definitions(project)
    assert "defaults.timout: unknown key; did you mean timeout?" in str(raised.value.__cause__)


def schema_errors(text):
    validator = Draft202012Validator(LexiconComponent.get_model_cls().model_json_schema())  # as in `dg check yaml`
    return [(list(error.absolute_path), error.message) for error in validator.iter_errors(yaml.safe_load(text))]


def test_the_schema_takes_templates_and_loose_forms():
    text = """
        workers:
        domains:
          a.example:
          b.example: {timeout: '{{ env.A }}', render: '{{ env.B }}', refresh: '{{ env.C }}', include: '^/a'}
          c.example: {headers: {Accept-Language: no}, retry: {classes: {403: retryable}}, schedule: null}
    """
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    ("block", "place", "word"),
    [
        ("{timout: 5}", [], "'timout' was unexpected"),
        ("{schedule: {cron: '* * * * *', zone: UTC}}", ["schedule"], "'zone' was unexpected"),
        ("{timeout: soon}", ["timeout"], "'soon'"),
        ("{refresh: often}", ["refresh"], "'often'"),
    ],
)
def test_the_schema_names_a_mistake_and_its_place(block, place, word):
    [(path, message)] = schema_errors(f"domains: {{a.example: {block}}}")
    assert path == ["domains", "a.example", *place]
    assert word in message


def test_a_second_component_is_refused(project):
    first, second = add(project, "a"), add(project, "b")
    with pytest.raises(Exception, match="Error") as raised:
        definitions(project)
    assert f"{first} and {second}: a Dagster project can have only one" in str(raised.value.__cause__)


def test_the_attributes_reach_sensors_jobs_and_metadata(project, dagster, site):
    site.fill(2)
    block = {"url": site.origin, "exclude": ["0$"], "schedule": {"cron": "0 3 * * *"}}
    add(project, defaults=QUICK, domains={site.key: block}, jobs={"retention": 0})
    dagster.definitions = built = definitions(project, loggers={"json": dg.json_console_logger})

    def tick(name):
        return built.resolve_sensor_def(name).evaluate_tick(
            dg.build_sensor_context(dagster.instance, definitions=built)
        )

    assert tick("configured_domains").dynamic_partitions_requests[0].partition_keys == [site.key]
    assert "03:00 UTC" in tick("due_schedules").skip_message

    with Database.open(Environment.read()) as database:
        submit(database, site.origin)
    [request] = tick("waiting_jobs").run_requests
    job = built.resolve_job_def("crawl_job")
    assert job.execute_in_process(request.run_config, dagster.instance, tags=request.tags).success
    assert list(built.resources["lexicon"].read_pages(site.key).url) == [site.url("/p/1")]
    assert "0 3 * * *" in dagster.metadata("page_metadata", site.key)["schedule"]

    quiet = {"loggers": {"console": {}}}
    pruned = built.resolve_job_def("retention").execute_in_process(quiet, dagster.instance)
    [output] = (each for each in pruned.events_for_node("remove_old_logs_and_jobs") if each.is_successful_output)
    assert output.step_output_data.metadata["jobs"].value == 1


def test_a_mistyped_partition_starts_no_asset_of_the_users(project, dagster):
    @dg.asset(partitions_def=domains)
    def own(): ...

    add(project, domains={"a.example": {}})
    job = definitions(project, assets=[own]).resolve_implicit_global_asset_job_def()
    options = {"instance": dagster.instance, "asset_selection": [own.key]}
    with pytest.raises(dg.DagsterUnknownPartitionError, match=r"b\.example"):
        job.execute_in_process(partition_key="b.example", **options)
    assert job.execute_in_process(partition_key="a.example", **options).success


def test_its_watches_are_sent_and_its_filters_hold_in_a_sweep(project, dagster, site, new_site, monkeypatch):
    hook = new_site()
    hook["/hook"] = Reply()
    monkeypatch.setenv("HOOK", hook.url("/hook"))
    site.fill(1)
    watches = [{"name": "titles", "webhook_url": "{{ env.HOOK }}"}]
    add(project, defaults=QUICK, domains={site.key: {"url": site.origin, "exclude": ["^/no"]}}, watches=watches)
    dagster.definitions = built = definitions(project)

    assert dagster.materialise(site.key).success
    site["/p/0"] = page("Edited")
    assert dagster.materialise(site.key).success
    [sent] = (json.loads(request.body) for request in hook.requests)
    assert [(each["old"], each["new"]) for each in sent["changes"]] == [("Page 0", "Edited")]

    site.sitemap(["/yes", "/no"], at="/more.xml")
    with Database.open(Environment.read()) as database:
        database.write(sitemap_queue.add, site.key, site.url("/more.xml"), 5)
    assert built.resolve_job_def("sitemap_sweep").execute_in_process(instance=dagster.instance).success
    assert set(built.resources["lexicon"].read_pages(site.key).url) == {site.url("/p/0"), site.url("/yes")}
