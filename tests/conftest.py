import logging
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy.util import LRUCache

from lexicon_pipelines.base import logs
from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.runtime.machine import raise_open_file_limit
from lexicon_pipelines.store import database as store
from lexicon_pipelines.store.database import Database
from tests.support import servers
from tests.support.browser import chromium  # noqa: F401 - a fixture
from tests.support.crawler import crawler  # noqa: F401 - a fixture
from tests.support.installation import Installation
from tests.support.site import Site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

_SETTINGS = ("LEXICON_", "DAGSTER_HOME", "SITEMAP_SCHEDULER_", "MAX_URLS_PER_SITEMAP", "SENTRY_DSN")

_SERVER_FIXTURES = {"api", "chromium", "lexicon", "new_site", "postgres", "redis_server", "seaweedfs"}

# The tests that take half a minute or more, by a part of their ids, longest first.
_LONG = (
    "test_a_day_in_the_life_of_the_service",
    "test_an_operator_can_follow_sites_and_runs",
    "test_the_website_the_jobs_and_the_token_carry_on",
    "test_schemathesis_",
    "test_300_sites_",
    "test_dagsters_command_writes_the_same_rows",
    "test_no_row_is_lost_when_the_browser_",
    "test_the_service_runs_a_job_through_it",
    "test_dagsters_processes_do_not_outlive",
    "test_next_release.py",
)


class _SharedStatements(LRUCache):
    """Each in-process crawl has a new engine, and would spend a fifth of its time compiling the same SQL again."""

    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((key[0].name, *key[1:]), value)


def pytest_configure():
    store._ENGINE_OPTIONS["execution_options"] = {"compiled_cache": _SharedStatements(3000)}
    raise_open_file_limit()
    tune_gc()


@pytest.hookimpl(wrapper=True)  # around the selection by `-m` and `-k`
def pytest_collection_modifyitems(config, items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if names & {*_SERVER_FIXTURES, "postgresql", "redis"}:
            item.add_marker("server")
    yield
    if hasattr(config, "workerinput"):
        items[:] = _long_tests_first(items)


def _long_tests_first(items):
    """`--dist worksteal` gives each worker a stretch of the list, and an idle worker takes from the end of one.

    So one worker runs the long tests in turn. Each starts many processes, and together they would miss their deadlines.
    """
    long = list(dict.fromkeys(item for part in _LONG for item in items if part in item.nodeid))
    return long + [item for item in items if item not in long]


def pytest_collection_finish():
    tune_gc()  # or each full collection would search all modules and all tests


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _own_folder_and_variables(tmp_path, monkeypatch):
    """No test sees the developer's installation or proxy, or what another test has exported."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(_SETTINGS) or name.lower().endswith("_proxy"):
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    yield
    monkeypatch.undo()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def _own_logging():
    """A command or a sensor sets up the logger of its process."""
    level, propagate = ROOT.level, ROOT.propagate
    yield
    ROOT.handlers = [handler for handler in ROOT.handlers if not isinstance(handler, logs._Printer)]
    ROOT.setLevel(level)
    ROOT.propagate = propagate


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def new_site():
    sites = []

    def start(**options):
        sites.append(Site(**options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def postgres():
    """Shared by tests, each with a database of its own. A test that stops it starts it again."""
    server = servers.Postgres()
    yield server
    server.close()


@pytest.fixture
def redis_server():
    server = servers.Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    home = tmp_path_factory.mktemp("migrated")
    Database.open(Environment(home=home)).close()
    return home


@pytest.fixture(scope="session")
def migrated_postgres(postgres, tmp_path_factory):
    url = postgres.new_database()
    Database.open(Environment(home=tmp_path_factory.mktemp("migrated"), database_url=url)).close()
    return url


def _opens_the_store(request):
    """Such a test gets a copy of a migrated database, which is far quicker. Any other starts with none."""
    return not {"database", "crawler"}.isdisjoint(request.fixturenames)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres")
    url = server.new_database(request.getfixturevalue("migrated_postgres") if _opens_the_store(request) else None)
    yield url
    server.drop_database(url)


@pytest.fixture
def environment(tmp_path, database_url, request):
    home = tmp_path / ".lexicon"
    if not database_url and _opens_the_store(request):
        shutil.copytree(request.getfixturevalue("migrated_sqlite"), home, dirs_exist_ok=True)
    return Environment(home=home, database_url=database_url)


@pytest.fixture
def database(environment):
    with Database.open(environment) as opened:
        yield opened


@pytest.fixture
def lexicon(tmp_path):
    installation = Installation(tmp_path, forks=True)
    yield installation
    installation.close()


@pytest.fixture
def lexicon_on_each_database(lexicon, database_url):
    if database_url:
        lexicon.variables["LEXICON_DATABASE_URL"] = database_url
    return lexicon


@pytest.fixture
def warnings():
    lines = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: lines.append(record.getMessage())
    logging.getLogger("lexicon_pipelines").addHandler(handler)
    yield lines
    logging.getLogger("lexicon_pipelines").removeHandler(handler)
