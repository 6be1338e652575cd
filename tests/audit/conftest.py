import pytest

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.database import Database
from tests.support.audited_sites import Auditor


@pytest.fixture(scope="session")
def shared_sqlite(tmp_path_factory):
    """A new `Database` compiles each statement again, which takes longer than the crawl of a small site."""
    with Database.open(Environment(home=tmp_path_factory.mktemp("audits"))) as database:
        yield database


@pytest.fixture
def auditor(environment, site, request):
    database = request.getfixturevalue("database" if environment.database_url else "shared_sqlite")
    auditor = Auditor(environment, database, site)
    yield auditor
    database.write(sites.remove, auditor.site_id)
